"""What an API process does for the pages. Each call takes and gives plain JSON."""

import json
from pathlib import Path
from typing import Any

_ADDED_BY = {"interval": ("lower", "upper", "set"), "abstain": ("abstain",), "unfamiliar": ("unfamiliar",)}


def columns(path: str, target: str | None) -> dict[str, Any]:
    from ans_tune.server.queue.column_preview import describe_columns

    return describe_columns(Path(path), target)


def predictions(folder: str, data: str, model: list[str], keep: str | None, **options: Any) -> dict[str, Any]:
    """The policy has allowed the code that `model` names. The first `kept` columns are the file's own."""
    from ans_tune.inference.model import as_csv, load

    loaded, notes = load(folder, model=model), list[str]()
    added = [name for option, names in _ADDED_BY.items() if options.get(option) for name in names]
    kept = _to_keep(Path(data), loaded.description["interface"], keep, ["prediction", "std", *added])
    frame = loaded.predict(data, keep=kept, on_note=notes.append, **options)
    return {"csv": as_csv(frame), "notes": notes, "kept": list(frame.columns).index("prediction")}


def _to_keep(data: Path, interface: dict[str, Any], keep: str | None, answers: list[str]) -> list[str]:
    """By default those that the model does not read, which is how a user tells the rows apart."""
    from ans_tune.sources.reading import is_table
    from ans_tune.tables.files.table_file import read_table

    if not (read := [column["name"] for column in interface["columns"]]) or not is_table(data):
        return [keep] if keep else []
    table = read_table(data, read, reading=interface["reading"])
    if keep:
        return [keep] if table.find(keep) else [name.strip() for name in keep.split(",") if name.strip()]
    taken = {*map(table.find, read), *answers, *(f"p_{name}" for name in interface["classes"])}
    return [name for name in table.cells if name not in taken]


def evaluation(folder: str, data: str, **options: Any) -> dict[str, Any]:
    from ans_tune.inference.model import evaluate

    found = evaluate(folder, data, **options)
    passages = [
        (passage.title, [part if isinstance(part, str) else part._asdict() for part in passage.parts])
        for passage in found.passages()
    ]
    document = json.dumps(found.to_dict(), indent=1)
    return {"headline": found.headline, "notes": found.notes, "passages": passages, "document": document}


def report(name: str, storage: str, role: str) -> str:
    from ans_tune.server.pages.backend import StoreBackend
    from ans_tune.server.redaction import Redactor
    from ans_tune.store.database import Database

    with Database(storage) as database:
        return StoreBackend(database).report(name, Redactor(role))


PAGE_CALLS: dict[str, Any] = {
    "report": report,
    "columns": columns,
    "evaluation": evaluation,
    "predictions": predictions,
}
