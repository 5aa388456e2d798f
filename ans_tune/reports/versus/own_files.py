"""Which files of a folder a comparison wrote. It replaces or removes no others, and none that was edited since."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ans_tune.errors import InputError
from ans_tune.output_files import locked_folder, written_aside

REPORT, RUNS, DIFFERENCES, TABLE = _ALWAYS = ("report.html", "runs.csv", "differences.csv", "table.tex")
_RECORD, _VERSION = ".ans-tune-versus.json", 1


def check_folder(folder: Path, comparison: str) -> None:
    """Before anything trains, when the figures' names are not yet known."""
    nearest = next(one for one in (folder, *folder.absolute().parents) if os.path.lexists(one))
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write the folder {folder}: {nearest} is no folder that can be written to.")
    if nearest == folder:
        _refuse_others(folder, _ALWAYS, _unchanged(folder, comparison))


def replace_files(folder: Path, comparison: str, files: Mapping[str, bytes]) -> None:
    """Its earlier files that are not among these go, so that no outdated figure stands beside the new ones."""
    check_folder(folder, comparison)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked_folder(folder):
            old, new = _unchanged(folder, comparison), {name: _checksum(one) for name, one in files.items()}
            _refuse_others(folder, files, old)
            # At every step the record has each file that is there, so that the next call can mend a kill.
            _record(folder, comparison, [*old.items(), *new.items()])
            for name, content in files.items():
                with written_aside(folder / name) as aside:
                    aside.write_bytes(content)
            for name in old.keys() - new.keys():
                (folder / name).unlink()
            _record(folder, comparison, new.items())
    except OSError as error:
        raise InputError(f"Cannot write the folder {folder}: {error.strerror}. Give another path.") from None


def _unchanged(folder: Path, comparison: str) -> dict[str, str]:
    """By name, the checksums of the files that are as they were written."""
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        # The record is a user's file, and must not lead out of the folder.
        present = {path.name for path in folder.iterdir() if path.is_file()}
        files = {
            name: checksum
            for name, checksum in record["files"]
            if name in present and _checksum((folder / name).read_bytes()) == checksum
        }
        owner = record["comparison"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}
    if files and owner != comparison:
        raise InputError(
            f"{folder} holds the files of another comparison, named {owner!r:.80}. Move them, or give -o "
            "another folder."
        )
    return files


def _refuse_others(folder: Path, names: Iterable[str], own: Mapping[str, str]) -> None:
    for name in names:
        if name not in own and os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} would be overwritten, and is not as this comparison wrote it. Move it, or give "
                "-o another folder. Nothing that was trained is lost."
            )


def _record(folder: Path, comparison: str, files: Iterable[tuple[str, str]]) -> None:
    with written_aside(folder / _RECORD) as aside:
        aside.write_text(json.dumps({"version": _VERSION, "comparison": comparison, "files": list(files)}))


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
