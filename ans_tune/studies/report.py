"""Gathers all that a study's report shows."""

from dataclasses import replace
from pathlib import Path

from ans_tune.errors import InputError
from ans_tune.records import Study
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.store.database import Database
from ans_tune.store.fills import read_with_fills
from ans_tune.store.models import read_model
from ans_tune.store.reading import StoredStudy, get_entry
from ans_tune.store.verdicts import read_confirmation
from ans_tune.studies.status import read_status
from ans_tune.workloads.plugins import code_of


def read_figures(database: Database, name: str, model: str | None = None) -> StudyFigures:
    """Whoever can write to a store can make it name any code, so only the caller's `model` is ever imported."""
    entry = get_entry(database, name)
    if model is not None:
        entry = _with_callers_model(entry, model)
    study = read_with_fills(database, entry)
    figures = replace(stored_figures(database, entry, study), status=read_status(database, name, study))
    if figures.model or not entry.spec.workload.makes_model or not (best := figures.findings.best):
        return figures
    if not set(needed := code_of(entry.spec, best.params)) <= set((model or "").split(",")):
        obstacle = (
            f"It needs the code of {' and '.join(needed)}, and reading a study runs none. If you trust that code, "
            f"run the report from its folder with --model {','.join(needed)}."
        )
        return replace(figures, obstacle=obstacle)
    from ans_tune.exporting.inspecting import inspect_trial

    try:
        return replace(figures, inspection=inspect_trial(database, entry, best))
    except InputError as error:
        return replace(figures, obstacle=f"It needs the trial's weights, network and data. {error}")


def stored_figures(database: Database, entry: StoredStudy, study: Study) -> StudyFigures:
    """What the store alone can show."""
    confirmation = read_confirmation(database, entry, study)
    return StudyFigures(study, confirmation, model=read_model(database, entry))


def _with_callers_model(entry: StoredStudy, model: str) -> StoredStudy:
    """The stored folder is not searched either: it could hold other code under the same name."""
    if not set(model.split(",")) <= {entry.spec.model, *entry.spec.own_code}:
        raise InputError(
            f"The model of '{entry.spec.name}' is {','.join(entry.spec.own_code) or entry.spec.model}, not {model}. "
            "Correct --model, or leave it out."
        )
    return replace(entry, spec=entry.spec.model_copy(update={"model_folder": str(Path.cwd())}))
