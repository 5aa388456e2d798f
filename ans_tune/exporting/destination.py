"""Whether a study may be exported to a folder, which is asked before any training."""

from pathlib import Path

from ans_tune.inference.destination import CARD, ONNX, STUDY_FILE, WEIGHTS, Export, check_destination
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy, read_study


def check_export(
    database: Database,
    entry: StoredStudy | None,
    folder: Path,
    *,
    onnx: bool,
    replace: bool,
    files: tuple[str, ...] = (WEIGHTS, CARD, STUDY_FILE),
) -> None:
    """`entry` is None for a study that is yet to begin. `files` default to those of `auto`."""

    def may_replace(export: Export) -> bool:
        if replace or not entry:
            return replace
        is_same = export.is_of(entry.spec.name, entry.uid)
        return is_same and (bool(export.study_id) or _has_trials_of(database, entry, export))

    check_destination(folder, onnx=onnx, may_replace=may_replace, files=[*files, *[ONNX] * onnx])


def _has_trials_of(database: Database, entry: StoredStudy, export: Export) -> bool:
    """An early export has only its study's name, which a study in another store may have too."""
    drawn = {trial.number: trial.params for trial in read_study(database, entry, ()).trials}
    document = export.document
    if document.get("rows", {}).get("validation") not in (None, entry.data.validation_rows):
        return False
    return all(
        (params := drawn.get(member.get("trial"))) is not None
        and all(member.get("settings", member.get("params", {})).get(name) == params[name] for name in params)
        for member in document.get("members", [document])
    )
