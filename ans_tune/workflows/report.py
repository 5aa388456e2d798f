"""Gathers all that a study's report shows."""

from dataclasses import replace

from ans_tune.errors import InputError
from ans_tune.ledger.database import Database
from ans_tune.ledger.reading import get_entry, read_confirmations, read_study
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.search.confirmation import recall
from ans_tune.search.ranking import best_trial


def read_figures(database: Database, name: str) -> StudyFigures:
    entry = get_entry(database, name)
    study = read_study(database, entry)
    figures = StudyFigures(study, recall(study, read_confirmations(database, entry)))
    if not (best := best_trial(study.trials, study.spec.select)):
        return figures
    from ans_tune.workflows.inspecting import inspect_trial

    try:
        return replace(figures, inspection=inspect_trial(database, entry, best))
    except InputError as error:
        return replace(figures, obstacle=str(error))
