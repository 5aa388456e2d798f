"""The ways to hold rows out: at random, in whole units, or the latest. A split's inputs are row numbers here."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import InputError, TooFewForFoldsError
from ans_tune.sources.dataset import Split

_QUANTILES = 10
# Units with more than this share of the rows are placed one by one. The others even out by their number.
_LARGE_UNIT = 1 / 500
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class AtRandom:
    """Stratified by class, or by tenths of a real target."""

    random: np.random.RandomState

    def carve(self, split: Split, share: float) -> tuple[Split, Split]:
        """A share of the rows, and the rest."""
        chosen = self._picks(split, share)
        chosen[_last_of_their_class(split, chosen)] = False
        return _parted(split, chosen)

    def limited(self, split: Split, rows: int) -> Split:
        return _parted(split, self._picks(split, rows / split.rows))[0]

    def folds(self, split: Split, count: int) -> NDArray[np.int64]:
        _require(split.rows, count, "rows")
        folds = np.empty(split.rows, np.int64)
        folds[self._by_stratum(_strata(split))] = np.arange(split.rows) % count
        return folds

    def _by_stratum(self, strata: NDArray[Any]) -> NDArray[np.intp]:
        shuffled = self.random.permutation(len(strata))
        return shuffled[np.argsort(strata[shuffled], kind="stable")]

    def _picks(self, split: Split, share: float) -> NDArray[np.bool_]:
        by_class, count = self._by_stratum(_strata(split)), round(share * split.rows)
        # Evenly spaced picks along the rows, sorted by class, give each class its share to within one row.
        chosen = np.zeros(split.rows, bool)
        chosen[by_class[(2 * np.arange(count) + 1) * split.rows // max(1, 2 * count)]] = True
        return chosen


@dataclass(frozen=True)
class Nested(AtRandom):
    """A larger limit only adds rows, so those that an encoder has read under a smaller one are of use again."""

    def limited(self, split: Split, rows: int) -> Split:
        strata = _strata(split)
        order = AtRandom(np.random.RandomState(self.random.randint(2**31)))._by_stratum(strata)
        in_order = strata[order]
        places = (np.arange(split.rows) - np.searchsorted(in_order, in_order)) / np.bincount(strata)[in_order]
        return split.take(np.sort(order[np.argsort(places, kind="stable")[:rows]]))


@dataclass(frozen=True)
class InUnits(AtRandom):
    """Rows of one of the `units` stay together. `noun` is what these are to the user."""

    units: NDArray[np.intp]
    noun: str

    def carve(self, split: Split, share: float) -> tuple[Split, Split]:
        chosen, units = self._dealt(split, np.array([1 - share, share])) == 1, self.units[split.inputs]
        return _parted(split, chosen & ~np.isin(units, units[_last_of_their_class(split, chosen)]))

    def folds(self, split: Split, count: int) -> NDArray[np.int64]:
        _require(len(np.unique(self.units[split.inputs])), count, self.noun)
        return self._dealt(split, np.full(count, 1 / count))

    def _dealt(self, split: Split, shares: NDArray[np.float64]) -> NDArray[np.int64]:
        """Each row's part. The parts come near their `shares` of the rows, and of each stratum."""
        if not shares.all() or not split.rows:
            return np.zeros(split.rows, np.int64)
        strata = _strata(split)
        _, first, units, sizes = np.unique(
            self.units[split.inputs], return_index=True, return_inverse=True, return_counts=True
        )
        totals = np.maximum(np.bincount(strata), 1)
        parts, filled = np.zeros(len(sizes), np.int64), np.zeros((len(shares), len(totals)))
        # Each part is given a first unit by hand, since a few small ones could all fall into one.
        by_size, large = self._by_stratum(-sizes), max((sizes > _LARGE_UNIT * split.rows).sum(), len(shares))
        members, ends = np.argsort(units, kind="stable"), sizes.cumsum()
        for unit in by_size[:large]:
            own = np.bincount(strata[members[ends[unit] - sizes[unit] : ends[unit]]], minlength=len(totals))
            fullness = (filled / totals) @ own / sizes[unit] + filled.sum(1) / split.rows
            parts[unit] = (fullness / shares).argmin() if filled.any(1).all() else filled.any(1).argmin()
            filled[parts[unit]] += own
        if len(small := by_size[large:]):
            small = small[np.argsort(strata[first[small]], kind="stable")]
            room = np.maximum(shares * split.rows - filled.sum(1), 0).cumsum()
            # These steps spread every run of units evenly over the parts.
            parts[small] = np.searchsorted(
                room / room[-1], np.arange(len(small)) * _GOLDEN_RATIO % 1, "right"
            )
        return parts[units]


@dataclass(frozen=True)
class NestedInUnits(Nested, InUnits):
    """Limited as the one, and held out as the other."""


@dataclass(frozen=True)
class Latest:
    """For splits that are sorted by `ranks`. Rows of one rank stay together."""

    ranks: NDArray[Any]
    noun: str

    def carve(self, split: Split, share: float) -> tuple[Split, Split]:
        if not share:
            return _parted(split, np.zeros(split.rows, bool))
        starts = self._starts(split)
        if not len(starts):
            raise InputError(
                f"Too few {self.noun} are left to hold the latest out. Order by a finer column, or hold less out."
            )
        return _parted(
            split, np.arange(split.rows) >= starts[np.abs(starts - (1 - share) * split.rows).argmin()]
        )

    def limited(self, split: Split, rows: int) -> Split:
        return split.take(np.arange(split.rows - rows, split.rows))

    def folds(self, split: Split, count: int) -> NDArray[np.int64]:
        starts, cuts = self._starts(split), [0]
        _require(len(starts) + 1, count, self.noun)
        for left in range(count, 1, -1):
            possible = starts[: len(starts) - left + 2]
            possible = possible[possible > cuts[-1]]
            cuts.append(possible[np.abs(possible - cuts[-1] - (split.rows - cuts[-1]) / left).argmin()])
        return np.searchsorted(cuts[1:], np.arange(split.rows), "right").astype(np.int64)

    def _starts(self, split: Split) -> NDArray[np.intp]:
        """Where each rank but the first begins."""
        ranks = self.ranks[split.inputs]
        return np.flatnonzero(ranks[1:] != ranks[:-1]) + 1


Division = AtRandom | Latest


def group_ranks(groups: NDArray[np.intp], times: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each row, its group's place when the groups are sorted by their first time, and then their last."""
    first, last = np.full(groups.max() + 1, np.inf), np.full(groups.max() + 1, -np.inf)
    np.minimum.at(first, groups, times)
    np.maximum.at(last, groups, times)
    return np.argsort(np.lexsort((last, first)))[groups]


def _require(found: int, folds: int, noun: str) -> None:
    if found < 2:
        raise TooFewForFoldsError(
            f"Holding rows out takes at least 2 {noun}, and the data leave {found} to train on. Use more data or, if "
            "--group or --order-by names a column, a finer one.",
            found,
        )
    if found < folds:
        raise TooFewForFoldsError(
            f"{folds} folds need at least {folds} {noun}, and the data leave {found} beside the test rows. Use more "
            "data, or lower `data.folds`.",
            found,
        )


def _strata(split: Split) -> NDArray[Any]:
    labels = split.labels
    if labels.dtype.kind == "f":
        return np.searchsorted(np.sort(labels), labels) * _QUANTILES // max(1, split.rows)
    return labels


def _last_of_their_class(split: Split, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
    """A row of each class that has none beside the `chosen`."""
    if split.labels.dtype.kind == "f":
        return np.arange(0)
    classes, first_rows = np.unique(split.labels, return_index=True)
    return first_rows[~np.isin(classes, split.labels[~chosen])]


def _parted(split: Split, chosen: NDArray[np.bool_]) -> tuple[Split, Split]:
    return split.take(np.flatnonzero(chosen)), split.take(np.flatnonzero(~chosen))
