"""Finds the column that names the people, or other individuals, of whom a table has several rows each."""

import re
from collections.abc import Collection
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.tables import cells
from ans_tune.tables.column_names import words_of
from ans_tune.tables.table import Table


class Named(IntEnum):
    """What a column's values name. The higher, the surer it is that new rows will bring new values."""

    LISTED = 0
    CODES = 1
    IDENTIFIERS = 2
    INDIVIDUALS = 3
    PEOPLE = 4


_NOUNS = {
    Named.PEOPLE: "patient pat pt subject subj usubj participant respondent volunteer person individual customer cust "
    "client user member employee emp worker student pupil learner child player athlete speaker author writer "
    "reviewer driver donor borrower applicant candidate subscriber visitor guest buyer shopper passenger "
    "cardholder policyholder household family account mrn email",
    Named.INDIVIDUALS: "session device machine engine vehicle animal mouse specimen sample recording visit encounter "
    "admission case lesion scan video document conversation trip group",
    # New rows come from the same list of these, so the column is a feature like any other.
    Named.LISTED: "store shop branch outlet product item sku brand category type class kind status level plan tier "
    "segment channel department dept region country state city district zone area zip postal location station "
    "route model campaign currency language payment method source reason gender weather season day week month year",
}
_KIND_OF = {noun: kind for kind, nouns in _NOUNS.items() for noun in nouns.split()}
_IDS = ("id", "uuid", "guid", "uid", "pid")
_ENDINGS = (*_IDS, "no", "nr", "nbr", "num", "number", "#", "code", "key", "name", "hash")
_FILLERS = ("unique", "anon", "ref")
# What every cell must hold under such a name alone, since `subject` may be a school's and `email` a count.
_CELLS_OF = dict.fromkeys(("subject", "pt", "pat", "account", *_NOUNS[Named.INDIVIDUALS].split()), r"\D*\d+")
_CELLS_OF |= dict.fromkeys(("family", "household", "child", "guest", "passenger", "visitor"), r"\D+\d+")
_CELLS_OF |= {"email": r".+@.+", "name": r"\D+"}
_SERIAL = re.compile(r"[A-Za-z]{1,12}[-_ ]?\d{2,}")
_LEAST_IDENTIFIED, _LEAST_NAMED, _MANY = 5, 10, 30
_LEAST_SHARE_REPEATED, _LARGEST_SHARE, _TELLING_LIKENESS, _COLUMNS_COMPARED = 0.02, 0.25, 0.3, 20


class SubjectColumn(NamedTuple):
    """`groups` has an entry for each row of the table. `likeness` is that of the targets within a group."""

    name: str
    holds_out: bool
    named: Named
    likeness: float
    groups: NDArray[np.intp]
    different: int


def repeated_subject(
    table: Table, rows: NDArray[np.intp], labels: NDArray[Any], spoken_for: Collection[str]
) -> SubjectColumn | None:
    """The likeliest, by the `rows`, whose targets are the `labels`."""
    found = []
    for name, own in table.cells.items():
        if name in spoken_for or not (told := _what_it_names(name, own)):
            continue
        named, is_identifier = told
        if (codes := _codes(name, own, rows, is_identifier=is_identifier)) is None:
            continue
        sizes = np.unique(codes[rows][codes[rows] >= 0], return_counts=True)[1]
        are_people = is_identifier and named == Named.PEOPLE
        if len(sizes) < (2 if are_people else _LEAST_NAMED) or sizes[
            sizes > 1
        ].sum() < _LEAST_SHARE_REPEATED * len(rows):
            continue
        groups = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
        order = np.argsort(groups[rows], kind="stable")
        pairs = np.diff(groups[rows][order]) == 0
        alike, holds_out = likeness(labels[order], pairs), named >= Named.INDIVIDUALS
        if len(sizes) < _LEAST_IDENTIFIED:  # Too few to hold out, but they may give the target away.
            if goes_with(labels, groups[rows], ordered=False):
                found.append(SubjectColumn(name, False, named, alike, groups, len(sizes)))
            continue
        # Other things are held out if a model could score by remembering them. A code may be a mere category,
        # unless its rows are alike in the other columns too.
        if named in (Named.CODES, Named.IDENTIFIERS) and len(sizes) >= _MANY and alike >= _TELLING_LIKENESS:
            holds_out = named == Named.IDENTIFIERS or _are_alike(table, name, rows[order], pairs)
        if holds_out or is_identifier or named > Named.CODES:
            found.append(SubjectColumn(name, holds_out, named, alike, groups, len(sizes)))
    return max(found, key=lambda one: (one.holds_out, one.named, one.likeness), default=None)


def likeness(values: NDArray[Any], pairs: NDArray[np.bool_]) -> float:
    """Of the `pairs` among neighbours: 1 if their numbers or codes are equal, and about 0 if no closer than any two."""
    if values.dtype.kind == "f":
        ranks = pd.Series(values).rank(na_option="top").to_numpy()
        apart, usually = np.diff(ranks) ** 2, 2 * ranks.var()
    else:
        apart, usually = np.diff(values) != 0, 1 - ((np.bincount(values) / len(values)) ** 2).sum()
    return float(1 - apart[pairs].mean() / usually) if usually and pairs.any() else 0.0


def goes_with(labels: NDArray[Any], keys: NDArray[Any], *, ordered: bool) -> bool:
    """Whether rows of one key, or of neighbouring `ordered` keys, have like targets, however the file is sorted."""
    order = np.lexsort((np.random.RandomState(0).permutation(len(keys)), keys))
    return likeness(labels[order], (keys[order][1:] == keys[order][:-1]) | ordered) >= _TELLING_LIKENESS


def _are_alike(table: Table, but: str, rows: NDArray[np.intp], pairs: NDArray[np.bool_]) -> bool:
    found = []
    for name in table.cells.columns.drop(but)[:_COLUMNS_COMPARED]:
        text = cells.words(table.cells[name].iloc[rows])
        values = pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        found.append(likeness(pd.factorize(text)[0] if np.isnan(values).mean() > 0.5 else values, pairs))
    return len(found) > 1 and bool(np.median(found) >= _TELLING_LIKENESS)


def _what_it_names(name: str, own: pd.Series) -> tuple[Named, bool] | None:
    """And whether its name says that it is an identifier, as `patient_id` does and `patient` does not."""
    words = ["id" if word == "identifier" else word for word in words_of(name) if word not in _FILLERS]
    if own.dtype.kind in "bM" or not words:
        return None
    if words[-1] not in _KIND_OF:
        # As in `patientid` and `username`.
        stems = ([words[-1].removesuffix(end), end] for end in _ENDINGS)
        words[-1:] = next((parts for parts in stems if parts[0] in _KIND_OF), words[-1:])
    *before, last = words[::-1] if len(words) == 2 and words[0] == "id" else words
    noun = _KIND_OF.get(before[-1] if before else last)
    if last in _IDS:
        return (Named.IDENTIFIERS if noun is None else noun) if before else Named.INDIVIDUALS, True
    if noun == Named.PEOPLE and (not before or last in (*_ENDINGS, "email")):
        return noun, bool(before)
    # `visit` and `visit_number` may count one person's visits.
    is_named = words == ["name"] or (noun == Named.INDIVIDUALS and (not before or last in _ENDINGS))
    is_serial = not cells.is_numeric(own) and _SERIAL.fullmatch(str(own.iloc[0]))
    if is_serial and noun == Named.INDIVIDUALS and is_named:
        return noun, False
    is_listed = Named.LISTED in map(_KIND_OF.get, words)
    return (Named.CODES, False) if is_named or (is_serial and not is_listed) else None


def _codes(
    name: str, own: pd.Series, rows: NDArray[np.intp], *, is_identifier: bool
) -> NDArray[np.intp] | None:
    """-1 for a row of nobody. None for amounts, and for counts, of which a few are by far the commonest."""
    codes, found = pd.factorize(cells.words(own).where(~cells.blank(own)))
    different, sizes = pd.Series(found), np.bincount(codes[rows] + 1, minlength=2)[1:]
    if not len(different) or different.str.fullmatch(r"-?\d*[.,]\d{1,2}|-?\d*\.\d+").mean() > 0.5:
        return None
    if is_identifier:
        # Among many, one that has most rows stands for the unknown ones, as 0 or "guest" does.
        is_stand_in = len(different) >= _MANY and 2 * sizes.max() > sizes.sum()
        return np.where(is_stand_in & (codes == sizes.argmax()), -1, codes)
    fits = different.str.fullmatch(_CELLS_OF.get(name.strip().casefold(), ".*")).all()
    return codes if fits and sizes.max() <= _LARGEST_SHARE * sizes.sum() else None
