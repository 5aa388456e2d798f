"""Decides which rows train, validate and test, and in which fold each is held out."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import named
from ans_tune.sources.dataset import Split
from ans_tune.sources.source import Source
from ans_tune.sources.splits.division import (
    AtRandom,
    Division,
    InUnits,
    Latest,
    Nested,
    NestedInUnits,
    group_ranks,
)
from ans_tune.sources.splits.duplicates import copies_among, copies_among_arrays

if TYPE_CHECKING:
    from ans_tune.tables.roles import Roles

TELLING_OVERLAP = 0.2
HELD_OUT_OF_A_LIMIT, _FEWEST_HELD_OUT = 0.15, 100


@dataclass(frozen=True)
class Assignment:
    """The inputs of the `splits` are row numbers: in the table, or else in the given split that they come from.

    `weights` and `units` are as a `Dataset` has them.
    """

    splits: dict[str, Split]
    folds: NDArray[np.int64] | None
    weights: dict[str, NDArray[np.float64]]
    notes: list[str]
    units: dict[str, NDArray[Any]]


def assign_rows(
    source: Source,
    roles: "Roles | None",
    *,
    validation: float,
    test: float,
    limit: int | None,
    folds: int | None,
    seed: int,
    encodes_images: bool = False,
) -> Assignment:
    """Where a study `encodes_images`, every row costs alike, so `limit` also cuts the test rows."""
    splits = {
        part: split if roles else Split(np.arange(split.rows), split.labels)
        for part, split in source.splits.items()
    }
    weights, times = (roles.weights, roles.times) if roles else (None, None)
    # RandomState's stream is frozen across NumPy releases, so a stored study keeps its split.
    division, notes = _division(source, roles, np.random.RandomState(seed))
    if encodes_images and isinstance(division, InUnits):
        division = NestedInUnits(division.random, division.units, division.noun)
    elif encodes_images:
        division = Nested(np.random.RandomState(seed))
    if weights is not None:
        if weightless := sum((weights[split.inputs] == 0).sum() for split in splits.values()):
            notes.append(f"Rows of weight 0 are left out: {weightless:,}.")
        splits = {part: split.take(np.flatnonzero(weights[split.inputs])) for part, split in splits.items()}
    if isinstance(division, Latest):
        splits = {part: _sorted(split, division.ranks) for part, split in splits.items()}

    if "test" not in splits:
        splits["test"], splits["train"] = division.carve(splits["train"], test)
    for part, most in limits_of(limit, encodes_images=encodes_images).items():
        if part in splits and splits[part].rows > most:
            splits[part] = division.limited(splits[part], most)
    if folds:
        splits["validation"] = splits["train"]
    elif "validation" not in splits:
        splits["validation"], splits["train"] = division.carve(splits["train"], validation)
    if times is not None:
        notes += _overlap(splits, times, bool(folds)) + _late_classes(splits, source)
    if source.origin.rules.related_rows and (parts := of_one_class(splits)):
        notes.append(
            f"The {' and the '.join(parts)} rows are all of one class, so their scores say nothing of the others. "
            "Hold more rows out, or use `data.folds`."
        )
    return Assignment(
        splits,
        division.folds(splits["train"], folds) if folds else None,
        {} if weights is None else {part: _of_mean_one(weights[one.inputs]) for part, one in splits.items()},
        notes,
        _units(division, splits, source),
    )


def of_one_class(splits: dict[str, Split]) -> list[str]:
    """The names of such held-out splits."""
    held_out = {part: splits[part].labels for part in ("validation", "test")}
    return [part for part, own in held_out.items() if own.dtype.kind != "f" and len(own) and not np.ptp(own)]


def limits_of(limit: int | None, *, encodes_images: bool) -> dict[str, int]:
    """The most rows of each split."""
    if not limit or not encodes_images:
        return dict.fromkeys(("train", "validation"), limit) if limit else {}
    held_out = max(round(HELD_OUT_OF_A_LIMIT * limit), _FEWEST_HELD_OUT)
    return {"train": limit, "validation": held_out, "test": held_out}


def _division(
    source: Source, roles: "Roles | None", random: np.random.RandomState
) -> tuple[Division, list[str]]:
    """Copies of a row have its time and its group, so those keep them together already."""
    if roles and roles.times is not None:
        if roles.groups is None:
            return Latest(roles.times, "different times"), []
        return Latest(group_ranks(roles.groups, roles.times), "groups"), []
    if roles and roles.groups is not None:
        return InUnits(random, roles.groups, "groups"), []
    originals = _originals(source, roles) if source.origin.rules.row_copies else None
    if originals is None:
        return AtRandom(random), []
    copies = len(originals) - len(np.unique(originals))
    note = f"Rows that repeat another's inputs stay on its side of every split that is not given: {copies:,}."
    return InUnits(random, originals, "different rows"), [note]


def _originals(source: Source, roles: "Roles | None") -> NDArray[np.intp] | None:
    if roles:
        from ans_tune.tables.identifiers import compared_columns

        return copies_among(compared_columns(roles.table), len(roles.table.cells))
    inputs = source.splits["train"].inputs
    return copies_among_arrays(inputs) if inputs.ndim == 2 or source.origin.rules.related_rows else None


def _units(division: Division, splits: dict[str, Split], source: Source) -> dict[str, NDArray[Any]]:
    """Of arrays, copies are known only among the rows that were given for training."""
    if not isinstance(division, Latest | InUnits):
        return {}
    units = division.ranks if isinstance(division, Latest) else division.units
    known = (part for part in splits if source.table or part == "train" or part not in source.splits)
    return {part: units[splits[part].inputs] for part in known}


def _sorted(split: Split, ranks: NDArray[Any]) -> Split:
    return split.take(np.argsort(ranks[split.inputs], kind="stable"))


def _of_mean_one(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    if not len(weights):
        return weights
    shares = weights / weights.max()
    return shares * (len(shares) / math.fsum(shares))


def _overlap(splits: dict[str, Split], times: NDArray[np.float64], has_folds: bool) -> list[str]:
    """Groups that last long, or a given split, can undo the order."""
    part = "test" if splits["test"].rows or has_folds else "validation"
    held_out, last = times[splits[part].inputs], times[splits["train"].inputs].max(initial=-np.inf)
    if not len(held_out) or (share := (held_out < last).mean()) < TELLING_OVERLAP:
        return []
    return [
        f"{share:.0%} of the {part} rows are earlier than the latest training row, since groups or given splits "
        "overlap in time. To score later rows of the same groups, order the rows and leave the group out."
    ]


def _late_classes(splits: dict[str, Split], source: Source) -> list[str]:
    names = source.origin.class_names
    late = np.setdiff1d(source.splits["train"].labels, splits["train"].labels) if names else np.arange(0)
    if not len(late):
        return []
    return [
        f"Only held-out rows have these classes, and count as errors: {named(str(names[one]) for one in late)}. With "
        "`data.folds` and `data.test: 0`, the model learns from all rows."
    ]
