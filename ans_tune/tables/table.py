"""A table in memory, whether it came from a file or from Python."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ans_tune.errors import InputError, suggest
from ans_tune.tables.cells import in_one_form, is_numeric, words
from ans_tune.tables.number_marks import decimal_marks
from ans_tune.tables.reading_version import READING, ReadingRules, rules_of
from ans_tune.tables.spelling import usual_form

_SAMPLE_ROWS, _FIRST_ROWS = 10_000, 50
_OF_TIME = ("date", "time", "period")
_SEVERAL_VALUES = (list, tuple, set, dict, np.ndarray, bytes, complex, pd.Interval)


@dataclass(frozen=True)
class Table:
    """`cells` are trimmed text, or typed if the file was. `separator` tells what a comma in a number means.

    The columns that are `typed_as_text` were so by their writer's choice. The `counters` were found, by the
    targets, to tell only the order of the rows.
    """

    cells: pd.DataFrame
    label: str
    separator: str = ""
    reading: int = READING
    notes: tuple[str, ...] = ()
    typed_as_text: frozenset[str] = frozenset()
    ordered_by: str | None = None
    counters: frozenset[str] = frozenset()

    @property
    def rules(self) -> ReadingRules:
        return rules_of(self.reading)

    def names_in(self, own: pd.Series) -> pd.Series:
        """The cells as the names of classes, categories or groups."""
        return in_one_form(words(own)) if self.rules.spellings else words(own)

    @cached_property
    def decimal_marks(self) -> set[str]:
        sample = self.cells.head(_SAMPLE_ROWS).select_dtypes("str")
        return decimal_marks(pd.concat([own for _, own in sample.items()])) if sample.size else set()

    def find(self, name: str) -> str | None:
        """The column of this name or, failing that, the only one that differs from it just in case or form."""
        if name in self.cells:
            return name
        close = among(list(self.cells), [name])
        return close[0] if len(close) == 1 else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(
                f"{self.label} has no column '{name}'. {suggest(name, self.cells.columns[:200])}"
            )
        return found


def table_of(
    frame: pd.DataFrame,
    label: str,
    separator: str = "",
    wanted: Collection[str] | None = None,
    reading: int = READING,
) -> Table:
    """Only the `wanted` columns need be fit for use. With a `separator`, the cells are trimmed text already."""
    names = [str(name).strip() or f"column {index}" for index, name in enumerate(frame.columns, 1)]
    if twice := among([name for name, count in Counter(names).items() if count > 1], wanted):
        raise InputError(f"{label} has two columns named '{twice[0]}'. Rename one.")
    if frame.empty:
        raise InputError(f"{label} has no rows.")
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    if len(set(names)) < len(names):
        frame = frame.loc[:, ~frame.columns.duplicated()]
    if separator:
        return Table(frame, label, separator, reading)
    rules = rules_of(reading)
    usable = {name: _usable(frame[name], label, rules) for name in among(names, wanted)}
    if rules.spellings:
        usable |= {name: words(own) for name, own in usable.items() if _are_no_categories(own)}
    texts = frozenset(_typed_as_text(frame) if wanted is None and rules.spellings else ())
    return Table(pd.DataFrame(usable, copy=False), label, separator, reading, typed_as_text=texts)


def exact_frame(data: Any) -> pd.DataFrame:
    """Of rows or columns. pandas makes floats of whole numbers beside a gap, which would merge large ones."""
    frame = pd.DataFrame(data)
    floats = frame.select_dtypes("float64")
    if len(large := floats.columns[(floats.abs() >= 2**53).any()]):
        frame[large] = pd.DataFrame(data, dtype=object)[large]
    return frame


def among(names: list[str], wanted: Collection[str] | None) -> list[str]:
    folded = set(map(_folded, wanted or ()))
    return [name for name in names if wanted is None or _folded(name) in folded]


def unfit_column(name: object, label: object) -> InputError:
    return InputError(
        f"The column '{name}' of {label} holds lists, records or bytes, or pairs such as intervals and complex "
        "numbers. Split it or remove it."
    )


def _folded(name: str) -> str:
    return usual_form(name).strip().casefold()


def _typed_as_text(frame: pd.DataFrame) -> list[str]:
    """Where no column is typed as numbers, though several hold them or one holds fractions, nobody chose the types."""
    texts = [name for name, own in frame.items() if pd.api.types.infer_dtype(own) == "string"]
    if any(is_numeric(own) for _, own in frame.items()):
        return texts
    first = [words(frame[name].head(_FIRST_ROWS)) for name in texts]
    of_numbers = sum(own[own != ""].str.fullmatch(r"-?\d+").mean() > 0.5 for own in first)
    return [] if of_numbers > 1 or any(own.str.fullmatch(r"-?\d+[.,]\d+").any() for own in first) else texts


def _usable(own: pd.Series, label: str, rules: ReadingRules) -> pd.Series:
    """Numbers, booleans, timestamps and categories keep their type. The rest become text, as in a CSV file."""
    if rules.typed_files and isinstance(own.dtype, pd.CategoricalDtype):
        categories = own.cat.categories
        own = own.astype(categories.dtype) if categories.inferred_type.startswith(_OF_TIME) else own
    if own.dtype.kind in "iufbM" or isinstance(own.dtype, pd.CategoricalDtype):
        return own
    if rules.typed_files and own.dtype.kind != "m" and not isinstance(own.dtype, pd.StringDtype):
        values = own.astype(object)
        kind = pd.api.types.infer_dtype(values.dropna())
        if kind == "period":
            own = values.map(lambda period: period.start_time, na_action="ignore")
        elif kind != "string" and any(isinstance(value, _SEVERAL_VALUES) for value in values):
            raise unfit_column(own.name, label)
    return own.astype("str").fillna("").str.strip()


def _are_no_categories(own: pd.Series) -> bool:
    """Typed as categories and mostly unique, cells are of use only as numbers or as free text."""
    if not isinstance(own.dtype, pd.CategoricalDtype):
        return False
    counts = own.value_counts()
    return bool(2 * (counts == 1).sum() > counts.sum())
