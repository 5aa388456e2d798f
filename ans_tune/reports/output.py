"""Files that users ask for: checked paths, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ans_tune.errors import InputError
from ans_tune.jobs import Metrics, Params
from ans_tune.output_files import written_aside
from ans_tune.records import Trial

_FORMULA_STARTS = ("=", "+", "-", "@")
_SIGNED_NUMBER = re.compile(r"[-+][\d.,]*([eE][-+]?\d+)?%?")


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """A table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Numbers are written in full, and None as an empty field.
    """
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerows(
        [one if type(one) is float else kept_as_text(one) for one in row] for row in (header, *rows)
    )
    return table.getvalue()


def trial_rows(
    trials: Iterable[Trial], entries: Callable[[Trial], list[Metrics]], reserved: Iterable[str] = ()
) -> list[tuple[Metrics, Params]]:
    """The columns of each entry, and of its trial's settings. A setting named as another column is params.NAME."""
    rows = [
        ({"number": t.number, "state": t.state} | entry, t.params) for t in trials for entry in entries(t)
    ]
    taken = {*reserved, *(name for own, _ in rows for name in own)}
    return [
        (own, {f"params.{name}" if name in taken else name: value for name, value in params.items()})
        for own, params in rows
    ]


def checked_suffix(path: str | os.PathLike[str], allowed: Sequence[str]) -> str:
    """The path's suffix in lower case. Refusing the others also keeps a slip from overwriting a store."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        raise InputError(f"Cannot write {os.fspath(path)}: the name must end in {' or '.join(allowed)}.")
    return suffix


def write_text(path: str | os.PathLike[str], text: str) -> Path:
    with written_aside(path) as aside:
        # A file name that is not UTF-8 may stand in the text, as a data path or in a failure's reason.
        aside.write_text(text, encoding="utf-8", errors="replace")
    return Path(path).expanduser()


def kept_as_text(field: object) -> object:
    if not isinstance(field, str):
        return field
    # Before Python 3.13 a lone carriage return is not quoted, and would start a new row.
    text = field.replace("\r\n", "\n").replace("\r", "\n")
    return (
        f"'{text}"
        if text.lstrip().startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(text)
        else text
    )
