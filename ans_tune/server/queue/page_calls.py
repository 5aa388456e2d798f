"""What an API process does for the pages. Each call takes and gives plain JSON."""

from dataclasses import asdict
from pathlib import Path
from typing import Any


def columns(path: str) -> dict[str, Any]:
    from ans_tune.server.queue.column_preview import describe_columns

    return describe_columns(Path(path))


def plan(study: dict[str, Any], trains_here: bool) -> dict[str, Any]:
    from ans_tune.spec.reader import read_study
    from ans_tune.workloads.planning import check_study

    found = check_study(read_study(study), None, trains_here=trains_here)
    return asdict(found) | {"data": str(found.data)}


def predictions(
    name: str, folder: str, data: str, code: list[str], storage: str | None, unreadable: Any
) -> dict[str, Any]:
    """With a `storage`, the study's best trial is exported to the folder first. The policy has allowed the `code`."""
    from ans_tune.api.models import export
    from ans_tune.inference.model import as_csv, predict

    if storage:
        export(name, folder, storage=storage)
    notes: list[str] = []
    return {
        "csv": as_csv(predict(folder, data, model=code, unreadable=unreadable, on_note=notes.append)),
        "notes": notes,
    }


def report(name: str, storage: str, role: str) -> str:
    from ans_tune.server.pages.backend import StoreBackend
    from ans_tune.server.redaction import Redactor
    from ans_tune.store.database import Database

    with Database(storage) as database:
        return StoreBackend(database).report(name, Redactor(role))


PAGE_CALLS: dict[str, Any] = {"report": report, "columns": columns, "plan": plan, "predictions": predictions}
