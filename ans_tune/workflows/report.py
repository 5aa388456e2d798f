"""Gathers all that a study's report shows."""

from dataclasses import replace

from ans_tune.errors import InputError
from ans_tune.ledger.database import Database
from ans_tune.ledger.reading import get_entry, read_confirmations, read_study
from ans_tune.reports.gallery import Gallery
from ans_tune.search.confirmation import recall
from ans_tune.search.ranking import best_trial


def read_gallery(database: Database, name: str) -> Gallery:
    entry = get_entry(database, name)
    study = read_study(database, entry)
    gallery = Gallery(study, recall(study, read_confirmations(database, entry)))
    if not (best := best_trial(study.trials, study.spec.select)):
        return gallery
    from ans_tune.workflows.inspecting import inspect_trial

    try:
        return replace(gallery, inspection=inspect_trial(database, entry, best))
    except InputError as error:
        return replace(gallery, obstacle=str(error))
