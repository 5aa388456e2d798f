"""The cells of one column of a `Table`, as words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as arrow
from numpy.typing import NDArray

from ans_tune.tables.spelling import usual_form

WIDE_DIGIT = "[\uff10-\uff19]"
_NO_NUMBER = ["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"]


def words(cells: pd.Series) -> pd.Series:
    """The cells as text, with '' for an empty one. 3.0 is 3, which pandas makes of it beside an empty cell."""
    if isinstance(cells.dtype, pd.StringDtype):
        return cells
    if isinstance(cells.dtype, pd.CategoricalDtype):
        # Each by itself, since pandas would spell a category differently beside an empty cell.
        names = pd.array([*(str(one).strip() for one in cells.cat.categories), ""], "str")
        return pd.Series(names.take(cells.cat.codes.to_numpy()), cells.index, name=cells.name)
    text = cells.astype("str").fillna("").str.strip()
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(cells) else text


def in_one_form(text: pd.Series) -> pd.Series:
    """Words that differ only in Unicode form or width get one spelling: the usual one, or else the first."""
    if arrow.all(arrow.string_is_ascii(as_arrow(text))).as_py():
        return text
    places, different = pd.factorize(text)
    forms, chosen = list(map(usual_form, different)), dict[str, str]()
    for word, form in zip(different, forms, strict=True):
        if word == form or form not in chosen:
            chosen[form] = word
    return pd.Series(
        pd.array([chosen[form] for form in forms], "str").take(places), text.index, name=text.name
    )


def counts(text: pd.Series) -> pd.Series:
    """From the commonest word. Of equally common ones, that which comes first."""
    return text.value_counts(sort=False).sort_values(ascending=False, kind="stable")


def blank(cells: pd.Series) -> NDArray[np.bool_]:
    """Which cells are empty, or hold a usual stand-in for a missing number."""
    if is_numeric(cells):
        return ~np.isfinite(cells.to_numpy(np.float64, na_value=np.nan))
    text = arrow.utf8_lower(as_arrow(words(cells)))
    return np.asarray(arrow.is_in(text, pyarrow.array(_NO_NUMBER)))


def strays(cells: pd.Series, values: NDArray[np.float64]) -> list[str]:
    """The cells that hold something, though it could not be read as one of the `values`."""
    if is_numeric(cells) or not (unread := np.isnan(values)).any():
        return []
    rest = cells.iloc[np.flatnonzero(unread)]
    return [] if (empty := blank(rest)).all() else words(rest[~empty]).tolist()


def are_codes(cells: pd.Series) -> bool:
    """Whether cells that look like numbers are names: categories by their type, or digits behind a zero."""
    if is_numeric(cells) or isinstance(cells.dtype, pd.CategoricalDtype):
        return not is_numeric(cells)
    text = as_arrow(words(cells))
    digits = text.filter(arrow.ascii_is_decimal(text))
    return bool(len(digits) and arrow.any(arrow.match_substring_regex(digits, "^0.")).as_py())


def may_be_values(cells: pd.Series, *, wide: bool) -> bool:
    """Without a digit, a column has neither numbers nor dates. `wide` counts the full-width ones of East Asia."""
    digit = f"[0-9]|{WIDE_DIGIT}" if wide else "[0-9]"
    return is_numeric(cells) or (not are_codes(cells) and bool(words(cells).str.contains(digit).any()))


def holds(text: pd.Series | pyarrow.ChunkedArray, character: str) -> bool:
    """Whether some cell does."""
    whole = as_arrow(text) if isinstance(text, pd.Series) else text
    return any(character.encode() in content.tobytes() for content in _contents(whole))


def trimmed(text: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    # Read with a sign, the bytes of every kind of space are no greater than that of the usual one.
    has_spaces = any(content.min(initial=127) <= ord(" ") for content in _contents(text))
    return arrow.utf8_trim_whitespace(text) if has_spaces else text


def _contents(text: pyarrow.ChunkedArray) -> Iterator[NDArray[np.int8]]:
    """The cells' bytes, end to end. One pass over them is far quicker than one for each cell."""
    for chunk in filter(len, text.chunks):
        _, offsets, content = chunk.buffers()
        ends = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset)
        yield np.frombuffer(content or b"", np.int8)[ends[0] : ends[-1]]


def as_arrow(text: pd.Series) -> pyarrow.ChunkedArray:
    cells = pyarrow.array(text.array, pyarrow.large_string())
    return cells if isinstance(cells, pyarrow.ChunkedArray) else pyarrow.chunked_array([cells])


def is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"
