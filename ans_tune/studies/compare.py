"""Reads the studies that `compare` sets side by side."""

from collections.abc import Sequence

from ans_tune.errors import InputError
from ans_tune.reports.findings.comparison import compare
from ans_tune.reports.pages.comparison import Comparison
from ans_tune.store.database import Database
from ans_tune.store.models import read_model
from ans_tune.store.reading import get_entry
from ans_tune.studies.status import read_status_and_study

_MOST_STUDIES = 50


def compare_studies(database: Database, names: Sequence[str]) -> Comparison:
    distinct = list(dict.fromkeys(names))
    if not 2 <= len(distinct) <= _MOST_STUDIES:
        raise InputError(f"Name from 2 to {_MOST_STUDIES} different studies. `ans-tune status` lists them.")
    found = [read_status_and_study(database, name) for name in distinct]
    models = {one.name: read_model(database, get_entry(database, one.name)) for one, study in found if study}
    return Comparison(**vars(compare(found, {name: model.facts for name, model in models.items() if model})))
