"""Asks a study to try a user's setting next."""

from collections.abc import Mapping
from typing import Any

from ans_tune.errors import InputError
from ans_tune.records import Enqueued
from ans_tune.spec.versus.refusal import refuse_a_comparison
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry, read_study
from ans_tune.store.requests import add_request
from ans_tune.studies.completion import complete_point
from ans_tune.studies.status import read_status


def enqueue_setting(database: Database, name: str, settings: Mapping[str, Any]) -> Enqueued:
    entry = get_entry(database, name)
    refuse_a_comparison(entry.spec)
    if not settings:
        raise InputError("Say what to try, as in --set lr=0.01.")
    study = read_study(database, entry, ())
    params = complete_point(study, {str(key).removeprefix("space."): one for key, one in settings.items()})
    if twin := next((trial for trial in study.trials if trial.params == params), None):
        raise InputError(
            f"Trial {twin.number} of '{name}' has just these settings, and is {twin.state}. A study tries each "
            "setting once, so change one of them."
        )
    database.write(lambda connection: add_request(connection, entry, params))
    return Enqueued(params, get_entry(database, name).budget > entry.budget, read_status(database, name))
