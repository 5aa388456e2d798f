"""A study's model, which is the one that its status describes: what `auto` shipped, or else its best trial."""

import io
import json
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from ans_tune.errors import InputError
from ans_tune.exporting.shipped import holds_shipped
from ans_tune.inference.card import write_card
from ans_tune.inference.description import Description
from ans_tune.inference.destination import CARD, DESCRIPTION, STUDY_FILE
from ans_tune.inference.upgrade import upgraded
from ans_tune.output_files import locked_folder
from ans_tune.spec.writer import study_text
from ans_tune.store.database import Database
from ans_tune.store.models import read_model
from ans_tune.store.reading import StoredStudy


def write_model(
    database: Database, entry: StoredStudy, shipped: Path, folder: Path, export: Callable[[Path], object]
) -> None:
    """To a new `folder`, under the study's present name. `shipped` is where `auto` keeps its own."""
    if not read_model(database, entry):
        export(folder)
        return
    if not (shipped / DESCRIPTION).is_file():
        raise _gone(entry)
    with locked_folder(shipped):  # An extension may be about to replace it.
        shutil.copytree(shipped, folder, symlinks=True, ignore=shutil.ignore_patterns(".*"))
    if not holds_shipped(database, entry, folder):
        raise _gone(entry)
    description = Description.model_validate(upgraded(json.loads((folder / DESCRIPTION).read_bytes())))
    if description.study != entry.spec.name:
        description = description.model_copy(update={"study": entry.spec.name})
        (folder / DESCRIPTION).write_text(json.dumps(description.model_dump(), indent=1) + "\n")
        (folder / CARD).write_text(write_card(description), encoding="utf-8", errors="replace")
    if (folder / STUDY_FILE).exists():  # Its paths lead from the server's folder of the model.
        (folder / STUDY_FILE).write_text(study_text(entry.spec), encoding="utf-8", errors="replace")


def zipped(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
        # A link in a trial's folder may lead to any file of the server's.
        for file in sorted(one for one in folder.rglob("*") if not one.is_symlink()):
            archive.write(file, file.relative_to(folder))
    return content.getvalue()


def _gone(entry: StoredStudy) -> InputError:
    return InputError(
        f"The model of '{entry.spec.name}' has been removed, or is being replaced. `ans-tune resume --time` makes "
        "it again."
    )
