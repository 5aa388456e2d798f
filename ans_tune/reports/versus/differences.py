"""Every pair of methods in every score, with its interval and its verdict."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ans_tune.jobs import Metrics
from ans_tune.scoring.paired import (
    Family,
    PairedRun,
    Spread,
    error_rates,
    half_width,
    more_repeats,
    spread_of,
)
from ans_tune.versus_records import Experiment, MethodResults, Rows

Verdict = Literal["better", "worse", "equivalent", "undecided"]
CALIBRATED = "_scaled"


@dataclass(frozen=True)
class Difference:
    """The mean of `method`'s score less `against`'s over so many `repeats`, and the ends of its interval.

    All of a comparison's intervals hold together with 95% confidence. The ends are None with fewer than two repeats.
    If it is undecided, `repeats_needed` more would settle a difference of this size, or is None if none would.
    """

    method: str
    against: str
    metric: str
    mean: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    repeats: int
    repeats_needed: int | None


def differences_of(experiment: Experiment) -> list[Difference]:
    """Pair by pair, with those against the baseline first."""
    methods = sorted(experiment.methods, key=lambda one: one.name != experiment.against)
    pairs = [(method, against) for against, method in itertools.combinations(methods, 2)]
    rates = error_rates(len(experiment.metrics))
    by_metric = [
        list(_in_metric(experiment, pairs, metric, rate))
        for metric, rate in zip(experiment.metrics, rates, strict=True)
    ]
    return [one for of_pair in zip(*by_metric, strict=True) for one in of_pair]


def overlap_of(rows: Rows | None) -> float:
    """Where the test rows are given, the repeats still draw their validation rows from one pool."""
    if rows is None:
        return 0.0
    pool = pool_of(rows)
    return rows.validation / (pool - rows.validation) if rows.same_test else rows.test / pool


def pool_of(rows: Rows) -> int:
    """The rows from which a repeat's training and validation rows are drawn."""
    return rows.pool or rows.train + rows.validation


def margin_for(experiment: Experiment, metric: str) -> float | None:
    return experiment.margins.get(metric, experiment.margins.get(metric.removesuffix(CALIBRATED)))


def gain(experiment: Experiment, metric: str, difference: float) -> float:
    """Positive if the difference is for the better."""
    return difference if experiment.metrics[metric].better == "higher" else -difference


def score_in(scores: Metrics, metric: str) -> float | None:
    """A user's code may leave a score out, or report one that is no finite number."""
    value = scores.get(metric)
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def mean_score(method: MethodResults, metric: str) -> float | None:
    """Each repeat counts once, however many of its runs finished."""
    repeats = defaultdict(list)
    for run in method.runs:
        if (score := score_in(run.scores, metric)) is not None:
            repeats[run.repeat].append(score)
    return statistics.fmean(map(statistics.fmean, repeats.values())) if repeats else None


def _in_metric(
    experiment: Experiment, pairs: list[tuple[MethodResults, MethodResults]], metric: str, rate: float
) -> Iterator[Difference]:
    same_test = bool(experiment.rows and experiment.rows.same_test)
    spreads = {
        (method.name, against.name): spread_of(repeats, same_test=same_test)
        for method, against in pairs
        if (repeats := _paired(method, against, metric))
    }
    variances = {pair: one.variance for pair, one in spreads.items() if one.variance is not None}
    heard = {name for pair in variances for name in pair}
    family = Family(
        len(heard), rate, statistics.fmean(variances.values() or [0]), overlap_of(experiment.rows)
    )
    for names in ((method.name, against.name) for method, against in pairs):
        if names in spreads:
            yield _judged(experiment, names, metric, spreads[names], family)
        else:
            yield Difference(*names, metric, None, None, None, "undecided", 0, None)


def _paired(method: MethodResults, against: MethodResults, metric: str) -> list[list[PairedRun]]:
    """A method that meets itself on other seeds has no seed in common with it, and is paired in order."""
    repeats = []
    for repeat in sorted({run.repeat for run in method.runs}):
        own, other = (
            {r.seed: r for r in one.runs if r.repeat == repeat and score_in(r.scores, metric) is not None}
            for one in (method, against)
        )
        runs = [(own[seed], other[seed]) for seed in own if seed in other]
        paired = [
            PairedRun(
                a.scores[metric] - b.scores[metric],
                [
                    x[metric] - y[metric]
                    for x, y in zip(a.without_parts, b.without_parts, strict=False)
                    if score_in(x, metric) is not None and score_in(y, metric) is not None
                ],
            )
            for a, b in runs or zip(own.values(), other.values(), strict=False)
        ]
        if paired:
            repeats.append(paired)
    return repeats


def _judged(
    experiment: Experiment, names: tuple[str, str], metric: str, spread: Spread, family: Family
) -> Difference:
    mean, width, margin = spread.mean, half_width(spread, family), margin_for(experiment, metric)
    if width is None:
        return Difference(*names, metric, mean, None, None, "undecided", spread.repeats, None)
    verdict: Verdict = "undecided"
    needed = None
    if margin is not None and abs(mean) + width <= margin:
        verdict = "equivalent"
    elif abs(mean) > width:
        verdict = "better" if gain(experiment, metric, mean) > 0 else "worse"
    else:
        needed = more_repeats(spread, family, max(abs(mean), (margin or 0) - abs(mean)))
    return Difference(*names, metric, mean, mean - width, mean + width, verdict, spread.repeats, needed)
