"""Finds the column that names the people, or other individuals, of whom a table has several rows each."""

import re
from collections.abc import Collection
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.sources.splits.likeness import TELLING, is_sorted_by, likeness, likeness_by
from ans_tune.sources.splits.time_column import holds_dates
from ans_tune.tables import cells
from ans_tune.tables.column_names import TIME_NAME, words_of
from ans_tune.tables.table import Table


class Named(IntEnum):
    """What a column's name says of its values. The higher, the less the rows have to show."""

    NOTHING = 0
    CODES = 1
    """`plot_id` and `session` may be plain categories."""
    PEOPLE = 2
    """`guest_num` may be a count, and `client` a kind of program."""
    SUBJECTS = 3
    """`subject` may be a school's, but not if it is numbered."""
    IDENTIFIED = 4
    """As in `patient_id` and `session_id`."""


_NOUNS = {
    Named.SUBJECTS: "patient subject subj usubj participant respondent volunteer mrn",
    Named.PEOPLE: "pat pt person individual customer cust client user member employee emp worker student pupil learner "
    "child player athlete speaker author writer reviewer driver donor borrower applicant candidate subscriber "
    "visitor guest buyer shopper passenger cardholder policyholder household email",
    Named.CODES: "family account session device machine engine vehicle animal mouse specimen sample recording visit "
    "encounter admission case lesion scan video document conversation trip",
    # New rows come from the same list of these, which no table can show. So the column is a feature like any other.
    None: "store shop branch outlet product item sku brand category type class kind status level plan tier "
    "segment channel department dept region country state city district zone area zip postal location station "
    "route model campaign currency language payment method source reason gender weather season day week month year",
}
_KIND_OF = {noun: kind for kind, nouns in _NOUNS.items() for noun in nouns.split()}
_IDS = ("id", "uuid", "guid", "uid", "pid", "identifier")
_COUNTS = ("no", "nr", "nbr", "num", "number", "#")
_ENDINGS = (*_IDS, *_COUNTS, "code", "key", "name", "hash", "ref", "email")
_FRACTION = re.compile(r"-?\d*(,\d{1,2}|\.(?!0$)\d+)")
_FEW, _SEVERAL, _MANY, _LARGEST_FIRST_COUNT = 5, 10, 30, 20
_LEAST_SHARE_REPEATED, _LARGEST_SHARE = 0.02, 0.25
# The rows of a suburb or a make of car are somewhat alike too.
_TELLING_WITHOUT_A_NAME = 0.6
_MOST_WITH_ONE_PROPERTY = 3
_COLUMNS_COMPARED, _COLUMNS_AT_EACH_END, _LEAST_SAMPLED = 20, 25, 4000


class SubjectColumn(NamedTuple):
    """`groups` has an entry for each row of the table. `likeness` is that of the targets within a group.

    A column that `may_be_measured`, such as each person's income, stays a feature.
    """

    name: str
    holds_out: bool
    named: Named
    likeness: float
    groups: NDArray[np.intp]
    different: int
    may_be_measured: bool


class _Sample:
    """Shuffled rows, so many that some hundreds of pairs share a subject even if each has only two rows."""

    def __init__(self, table: Table, rows: NDArray[np.intp], labels: NDArray[Any]) -> None:
        size = min(len(rows), max(_LEAST_SAMPLED, int(30 * len(rows) ** 0.5)))
        chosen = np.random.RandomState(0).permutation(len(rows))[:size]
        self.table, self.rows, self.labels = table, rows[chosen], labels[chosen]

    def words(self, name: str) -> pd.Series:
        return cells.words(self.table.cells[name].iloc[self.rows])

    @cached_property
    def compared(self) -> dict[str, NDArray[Any]]:
        """The first columns that vary, as numbers or as codes."""
        found = {}
        for name in self.table.cells.columns[:_COLUMNS_COMPARED]:
            codes, different = pd.factorize(self.words(name))
            values = _as_numbers(different)
            if len(different) > 1:
                found[name] = codes if np.isnan(values).mean() > 0.5 else values[codes]
        return found


class _Evidence:
    """What the sampled rows that share a value have in common."""

    def __init__(self, sample: _Sample, name: str, codes: NDArray[np.intp], different: pd.Index) -> None:
        self.sample, self._name, self._codes = sample, name, codes
        order = np.argsort(codes, kind="stable")
        pairs = (np.diff(codes[order]) == 0) & (codes[order][1:] >= 0)
        self._pairs, self.different = (order[:-1][pairs], order[1:][pairs]), different
        self.of_targets = likeness(sample.labels, *self._pairs)

    @cached_property
    def numbers(self) -> NDArray[np.float64] | None:
        values = _as_numbers(self.different)
        return None if np.isnan(values).any() else values

    @cached_property
    def _next_pairs(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each row with one of the next higher number."""
        rows = np.flatnonzero((self._codes >= 0) & (self.numbers is not None))
        if self.numbers is None:
            return rows, rows
        values = self.numbers[self._codes[rows]]
        rows, values = rows[np.argsort(values, kind="stable")], np.sort(values)
        start, end = values.searchsorted(values), values.searchsorted(values, "right")
        places = np.flatnonzero(end < len(rows))
        start, end = start[places], end[places]
        return rows[places], rows[end + (places - start) % (values.searchsorted(values[end], "right") - end)]

    def of_next_number(self, values: NDArray[Any]) -> float:
        """Rows with nearly the same count or measure are nearly as alike as those with the same. Not so with a name."""
        return max(likeness(values, *self._next_pairs), 0)

    def may_be_measured(self) -> bool:
        """Numbers that were handed out class by class are not."""
        return self.numbers is not None and not is_sorted_by(self.sample.labels, self.numbers[self._codes])

    def is_property_of(self, other: str) -> bool:
        """As its floor space is of a store, which it then stands for."""
        codes, different = pd.factorize(self.sample.words(other))
        together = pd.unique(codes * (len(self.different) + 1) + self._codes)
        return len(together) == len(different) <= _MOST_WITH_ONE_PROPERTY * len(self.different)

    def of_other_columns(self, least_columns: int) -> float:
        others = [own for name, own in self.sample.compared.items() if name != self._name]
        first, second = self._pairs
        differences = sum((own[first] != own[second]) & (own[first] == own[first]) for own in others)
        # Copies of a row share every value, and stay together anyway.
        if len(others) < least_columns or np.mean(differences > 0) < 0.5:
            return 0.0
        return float(np.median([likeness(own, first, second) - self.of_next_number(own) for own in others]))


def repeated_subject(
    table: Table, rows: NDArray[np.intp], labels: NDArray[Any], spoken_for: Collection[str]
) -> SubjectColumn | None:
    """The likeliest, by the `rows`, whose targets are the `labels`."""
    sample, found, names = _Sample(table, rows, labels), [], list(table.cells)
    at_the_ends = {*names[:_COLUMNS_AT_EACH_END], *names[-_COLUMNS_AT_EACH_END:]}
    kinds = {name: None if name in spoken_for else _what_it_names(name) for name in names}
    returning = [name for name, named in kinds.items() if named is None and name in at_the_ends]
    for name, named in kinds.items():
        if named is None or not (named or name in at_the_ends) or table.cells[name].dtype.kind in "bM":
            continue
        if _holds_fractions(table.cells[name].iloc[sample.rows[:_MANY]]):
            continue
        codes, different = _codes(sample.words(name), named)
        sizes = np.bincount(codes + 1)[1:]
        if len(different) < (2 if named >= Named.SUBJECTS else _FEW if named else _MANY) or not sizes.any():
            continue
        # Of counts and categories, a few are by far the commonest.
        if named < Named.SUBJECTS and sizes.max() > _LARGEST_SHARE * sizes.sum():
            continue
        if sizes[sizes > 1].sum() < _LEAST_SHARE_REPEATED * len(codes) ** 2 / len(rows):
            continue
        evidence = _Evidence(sample, name, codes, different)
        holds_out = len(different) >= _FEW  # Fewer cannot be held out, but may give the target away.
        if not (holds_out or evidence.of_targets >= TELLING) or not _are_subjects(name, named, evidence):
            continue
        if named >= Named.PEOPLE or not (
            holds_dates(sample.words(name), table) or any(map(evidence.is_property_of, returning))
        ):
            found.append(
                (holds_out, named, evidence.of_targets, name, not named and evidence.may_be_measured())
            )
    # Any other identifier that repeats is pointed out.
    for name in (name for name in names if not found and name not in spoken_for):
        if (
            set(words_of(name)[-1:]) & set(_IDS)
            and _SEVERAL <= sample.words(name).nunique() <= len(sample.rows) / 2
        ):
            found.append((False, Named.NOTHING, 0.0, name, False))
    if not found:
        return None
    holds_out, named, _, name, may_be_measured = max(found, key=lambda one: one[:3])
    codes, _ = _codes(cells.words(table.cells[name]), named)
    groups = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    alike, count = likeness_by(labels, groups[rows], ordered=False), len(np.setdiff1d(codes[rows], [-1]))
    return SubjectColumn(name, holds_out, named, alike, groups, count, may_be_measured)


def _are_subjects(name: str, named: Named, evidence: _Evidence) -> bool:
    different = evidence.different
    if named == Named.IDENTIFIED:
        return True
    if named >= Named.PEOPLE:
        numbers, are_numbered = evidence.numbers, different.str.contains(r"\d").all()
        if named == Named.SUBJECTS:
            is_plain = are_numbered or (name.casefold() != "subject" and len(different) >= _MANY)
        elif numbers is None or numbers.min() > _LARGEST_FIRST_COUNT:
            is_plain = len(different) >= (_SEVERAL if are_numbered else _MANY)
        else:
            trend = evidence.of_next_number(evidence.sample.labels)
            may_count = words_of(name)[-1].endswith(_COUNTS) or trend >= TELLING
            is_plain = len(different) >= _MANY and (not may_count or evidence.of_targets - trend >= TELLING)
        if is_plain:
            return True
    if evidence.of_targets < TELLING or len(different) < (_FEW if named >= Named.PEOPLE else _SEVERAL):
        return False
    # A model could tell these rows by their other columns, and so score by remembering them.
    if named >= Named.PEOPLE or (named and len(different) >= _MANY):
        return evidence.of_other_columns(1) >= TELLING
    return evidence.of_other_columns(2) >= _TELLING_WITHOUT_A_NAME


def _what_it_names(name: str) -> Named | None:
    """None for what new rows will draw from again, and for times."""
    words = words_of(name) or [name]
    if words[-1] not in _KIND_OF:
        # As in `patientid` and `username`.
        stems = ([words[-1].removesuffix(end), end] for end in _ENDINGS)
        words[-1:] = next((parts for parts in stems if parts[0] in _KIND_OF), words[-1:])
    *before, last = words[::-1] if len(words) == 2 and words[0] == "id" else words
    before = [word for word in before if word not in ("unique", "anon", "ref")]
    noun = _KIND_OF.get(before[-1] if before and last in _ENDINGS else last, Named.NOTHING)
    if noun is None:
        return None
    if last in _IDS and (noun or not before):
        return Named.IDENTIFIED
    if noun and (not before or last in _ENDINGS):
        return noun
    if any(
        _KIND_OF.get(one) in (Named.PEOPLE, Named.SUBJECTS) and other in _IDS
        for one, other in pairwise(words)
    ):
        return Named.PEOPLE  # As in `patient_id_x`, though `user_id_count` is a count.
    if last in _IDS or (set(words) & {*_IDS, *_ENDINGS} and any(map(_KIND_OF.get, words))):
        return Named.CODES
    return None if TIME_NAME.fullmatch(name) else Named.NOTHING


def _codes(text: pd.Series, named: Named) -> tuple[NDArray[np.intp], pd.Index]:
    """Each cell's place among the different ones, and -1 for a row of nobody."""
    codes, different = pd.factorize(text)
    is_known = ~cells.blank(pd.Series(different))
    # Among many, one that has most rows stands for the unknown ones, as 0 or "guest" does.
    if named >= Named.SUBJECTS and len(different) >= _MANY:
        sizes = np.bincount(codes) * is_known
        is_known &= 2 * sizes <= sizes.sum()
    # pandas writes 17850.0 beside an empty cell.
    places, names = pd.factorize(different.str.removesuffix(".0").where(is_known))
    return places[codes], names


def _holds_fractions(own: pd.Series) -> bool:
    return 2 * sum(bool(_FRACTION.fullmatch(cell)) for cell in cells.words(own).tolist()) > len(own)


def _as_numbers(different: pd.Index) -> NDArray[np.float64]:
    return np.asarray(pd.to_numeric(different, errors="coerce").to_numpy(np.float64, na_value=np.nan))
