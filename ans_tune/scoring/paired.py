"""The interval of a paired difference between two methods. docs/versus-intervals.md has the formula."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ans_tune.scoring.margins import PARTS

ERROR_RATE = 0.05
MOST_REPEATS = 1000
# Without a cap, one erratic method would blur all other pairs. A cap at Bonferroni's own level would be a second
# chance to be too narrow, so it is set at a stricter one.
_CAP_STRICTNESS = 4


class PairedRun(NamedTuple):
    """One method's score less the other's on one seed: on all test rows, and without each part of them."""

    whole: float
    without_parts: Sequence[float]


@dataclass(frozen=True)
class Spread:
    """The `mean` of the repeats' differences, and their `variance`, which needs two repeats.

    `noise` is how much the seeds or the test rows alone make a repeat vary. `shared` is the variance that comes from
    test rows which all repeats have in common, and which they therefore cannot show. It is None if it is unknown.
    """

    repeats: int
    mean: float
    variance: float | None
    noise: float
    shared: float | None


@dataclass(frozen=True)
class Family:
    """What the pairs of so many `methods` have in common in one score.

    `error_rate` is that score's share of 5%, and `variance` the mean of the pairs' variances. `overlap` is Nadeau
    and Bengio's term: the rows that a repeat holds out anew, over the rest.
    """

    methods: int
    error_rate: float
    variance: float
    overlap: float


def error_rates(scores: int) -> list[float]:
    """The first score has half, since the verdict rests on it. The others share the rest."""
    return [ERROR_RATE] if scores == 1 else [ERROR_RATE / 2, *[ERROR_RATE / 2 / (scores - 1)] * (scores - 1)]


def spread_of(repeats: Sequence[Sequence[PairedRun]], *, same_test: bool) -> Spread:
    """Each of the `repeats` has at least one run."""
    wholes = [[run.whole for run in runs] for runs in repeats]
    means = [statistics.fmean(own) for own in wholes]
    seeds = [float(np.var(own, ddof=1)) / len(own) for own in wholes if len(own) > 1]
    noise = statistics.fmean(seeds) if seeds else 0.0
    shared = None if same_test else 0.0
    if all(len(run.without_parts) == PARTS for runs in repeats for run in runs):
        parts = np.array([np.mean([run.without_parts for run in runs], 0) for runs in repeats])
        if same_test:
            shared = (PARTS - 1) * float(parts.mean(0).var())
        else:
            noise = max(noise, (PARTS - 1) * float(parts.var(1).mean()))
    variance = float(np.var(means, ddof=1)) if len(means) > 1 else None
    return Spread(len(means), statistics.fmean(means), variance, noise, shared)


def half_width(spread: Spread, family: Family, repeats: int | None = None) -> float | None:
    """With `repeats`, what it would be after so many, if every variance stayed as it is."""
    if spread.variance is None or spread.shared is None:
        return None
    repeats = repeats or spread.repeats
    deviation, freedom = math.sqrt(spread.variance), repeats - 1
    rate = family.error_rate / math.comb(family.methods, 2)
    # Three repeats give a pair two degrees of freedom, which cannot bear a correction for all pairs. The pooled
    # variance has more. It holds only if the methods vary alike, so the pair's own interval is the least allowed.
    alone = _student(freedom, family.error_rate) * deviation
    pooled = _student((family.methods - 1) * freedom, rate) * max(deviation, math.sqrt(family.variance))
    cap = _student(freedom, rate / _CAP_STRICTNESS) * deviation
    # A few repeats can agree by chance more closely than their noise allows.
    least = _student(math.inf, rate) * math.sqrt(spread.noise)
    between = max(alone, min(pooled, cap), least) * math.sqrt(1 / repeats + family.overlap)
    return math.hypot(between, _student(PARTS - 1, rate) * math.sqrt(spread.shared))


def more_repeats(spread: Spread, family: Family, wanted: float) -> int | None:
    """How many more would bring the half-width below `wanted`, or None if no number within reason would."""

    def suffice(repeats: int) -> bool:
        width = half_width(spread, family, repeats)
        return width is not None and width < wanted

    totals = range(spread.repeats + 1, MOST_REPEATS + 1)
    place = bisect_left(totals, True, key=suffice)
    return place + 1 if place < len(totals) else None


@cache
def _student(freedom: float, rate: float) -> float:
    """The two-sided critical value."""
    from scipy.special import ndtri, stdtrit

    return float(ndtri(1 - rate / 2) if math.isinf(freedom) else stdtrit(freedom, 1 - rate / 2))
