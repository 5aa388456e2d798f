"""Where a model may be written. It is checked before a search, and so without torch."""

import contextlib
import importlib.util
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.inference.upgrade import upgraded
from ans_tune.output_files import locked_folder

DESCRIPTION, WEIGHTS, CARD, ONNX = "model.json", "weights.safetensors", "README.md", "model.onnx"
STUDY_FILE, ENCODER = "study.yaml", "encoder.safetensors"
TRIAL_FILE, TRIAL_FORMAT = "trial.json", "ans-tune trial"
_FORMATS = {DESCRIPTION: "ans-tune model", TRIAL_FILE: TRIAL_FORMAT}
_SCRATCH = ".unfinished-export-"


class Export(NamedTuple):
    """A model, or the state of a function's trial, in a folder. Early ones have no `study_id`."""

    study: str
    study_id: str
    files: frozenset[str]
    document: dict[str, Any]

    def is_of(self, study: str, study_id: str) -> bool:
        return self.study_id == study_id if self.study_id and study_id else self.study == study


def check_destination(
    folder: Path,
    *,
    onnx: bool,
    may_replace: Callable[[Export], bool] = lambda _: True,
    files: Iterable[str] = (),
) -> None:
    """A new folder, an empty one or an earlier export. Any other may hold files that must not be replaced.

    `files` are those that will be written, as far as they are known.
    """
    if onnx and not importlib.util.find_spec("onnxscript"):
        raise InputError("ONNX needs an extra: pip install 'ans-tune[onnx]'.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.R_OK | os.W_OK):
        raise InputError(
            f"Cannot write the model to {folder}: {nearest} is no folder that may be written to."
        )
    if nearest != folder:
        return
    exports = exports_in(folder)
    if not exports and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(
            f"{folder} holds other files. Give -o a new folder, an empty one or an earlier export."
        )
    _require_room(folder, exports, may_replace, files)


@contextlib.contextmanager
def replacing(folder: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yields a scratch folder. Its files are put in place together, so a failure leaves an earlier export whole.

    That export must be of the same study, unless `replace`. All of its files go, and no others.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked_folder(folder), _scratch_in(folder) as name:
            yield (scratch := Path(name))
            old, new = exports_in(folder), exports_in(scratch)
            names = {file.name for file in scratch.iterdir()}

            def may_replace(export: Export) -> bool:
                return replace or any(export.is_of(one.study, one.study_id) for one in new)

            _require_room(folder, old, may_replace, names)
            outdated = {file for export in old for file in export.files} - names
            # At every step a description lists each file that is there, so that the next export can mend a kill.
            for file in outdated - _FORMATS.keys():
                _remove(folder / file, scratch)
            for file in sorted(names, key=lambda file: file not in _FORMATS):
                if (scratch / file).is_dir() or (folder / file).is_dir():
                    _remove(folder / file, scratch)
                (scratch / file).replace(folder / file)
            for file in outdated:
                (folder / file).unlink(missing_ok=True)
    except OSError as error:
        raise AnsTuneError(f"Cannot write the model to {folder}: {error.strerror}.") from None


def _remove(path: Path, scratch: Path) -> None:
    """A file or a folder. It goes with the scratch folder."""
    with contextlib.suppress(FileNotFoundError):
        path.rename(Path(tempfile.mkdtemp(dir=scratch), path.name))


def _require_room(
    folder: Path, exports: list[Export], may_replace: Callable[[Export], bool], files: Iterable[str]
) -> None:
    for export in exports:
        if not may_replace(export):
            whose = f"another study, named {export.study!r:.80}" if export.study else "an unknown study"
            raise InputError(
                f"{folder} holds the export of {whose}. Give -o another folder, or --replace to replace it."
            )
    for file in sorted(files):
        if os.path.lexists(folder / file) and not any(file in export.files for export in exports):
            raise InputError(
                f"{folder / file} is no part of the export there, and would be overwritten. Move it, or give -o "
                "another folder."
            )


def _scratch_in(folder: Path) -> "tempfile.TemporaryDirectory[str]":
    for leftover in folder.glob(f"{_SCRATCH}*"):  # Of an export that was killed.
        shutil.rmtree(leftover, ignore_errors=True)
    return tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder)


def exports_in(folder: Path) -> list[Export]:
    """There may be one of each kind."""
    found = []
    for name, mark in _FORMATS.items():
        try:
            content = (folder / name).read_bytes() if (folder / name).is_file() else b""
        except OSError as error:
            raise InputError(f"Cannot read {folder / name}: {error.strerror}.") from None
        if f'"{mark}"'.encode() not in content:
            continue
        try:
            document = upgraded(json.loads(content)) if name == DESCRIPTION else json.loads(content)
            # The list is a user's file, and must not lead out of the folder.
            files = {file for file in document["files"] if file in os.listdir(folder)}  # noqa: PTH208
            study, study_id = str(document["study"]), str(document.get("study_id", ""))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):  # It is damaged.
            document, study, study_id = {}, "", ""
            files = {WEIGHTS, CARD, ONNX, ENCODER} if name == DESCRIPTION else set()
        found.append(Export(study, study_id, frozenset({name, *files}), document))
    return found
