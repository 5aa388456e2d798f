"""Where a model may be written. It is checked before a search, and so without torch."""

import contextlib
import fcntl
import importlib.util
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ans_tune.errors import AnsTuneError, InputError

DESCRIPTION, WEIGHTS, CARD, ONNX = "model.json", "weights.safetensors", "README.md", "model.onnx"
STUDY_FILE, ENCODER = "study.yaml", "encoder.safetensors"
TRIAL_FILE, TRIAL_FORMAT = "trial.json", "ans-tune trial"
_SCRATCH = ".unfinished-export-"


def check_destination(folder: Path, *, onnx: bool) -> None:
    """A new folder, an empty one or an earlier export. Any other may hold files that must not be replaced."""
    if onnx and not importlib.util.find_spec("onnxscript"):
        raise InputError("ONNX needs an extra: pip install 'ans-tune[onnx]'.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.R_OK | os.W_OK):
        raise InputError(
            f"Cannot write the model to {folder}: {nearest} is no folder that may be written to."
        )
    if (
        nearest == folder
        and any(not path.name.startswith(".") for path in folder.iterdir())
        and not _is_export(folder)
    ):
        raise InputError(
            f"{folder} holds other files. Give -o a new folder, an empty one or an earlier export."
        )


@contextlib.contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yields a scratch folder. Its files are put in place together, so a failure leaves an earlier export whole."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _alone_in(folder), tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
            yield Path(scratch)
            for outdated in (ONNX, STUDY_FILE, ENCODER):
                (folder / outdated).unlink(missing_ok=True)
            for file in sorted(Path(scratch).iterdir()):
                file.replace(folder / file.name)
    except OSError as error:
        raise AnsTuneError(f"Cannot write the model to {folder}: {error.strerror}.") from None


@contextlib.contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Waits for any other export to this folder, then removes what a killed one has left."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Not every network file system locks a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        for leftover in folder.glob(f"{_SCRATCH}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
    finally:
        os.close(descriptor)


def _is_export(folder: Path) -> bool:
    marks = {folder / DESCRIPTION: b'"ans-tune model"', folder / TRIAL_FILE: f'"{TRIAL_FORMAT}"'.encode()}
    return any(file.is_file() and mark in file.read_bytes() for file, mark in marks.items())
