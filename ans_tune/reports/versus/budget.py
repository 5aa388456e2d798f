"""The validation score that a search of each size can expect (Dodge et al. 2019)."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ans_tune.catalog.metrics import metric_named
from ans_tune.jobs import Metrics
from ans_tune.reports.versus.differences import score_in
from ans_tune.versus_records import MethodResults


def criterion(scores: Metrics, chosen_by: Mapping[str, int]) -> float | None:
    """What chooses the winner, signed so that its first score keeps its own direction."""
    terms = [
        sign * score for name, sign in chosen_by.items() if (score := score_in(scores, name)) is not None
    ]
    return _direction(chosen_by) * sum(terms) if len(terms) == len(chosen_by) else None


def criterion_words(chosen_by: Mapping[str, int]) -> str:
    first = _direction(chosen_by)
    terms = (
        f"{'+' if sign == first else '−'} {metric_named(name).words}" for name, sign in chosen_by.items()
    )
    return " ".join(terms).removeprefix("+ ")


def higher_is_better(chosen_by: Mapping[str, int]) -> bool:
    return _direction(chosen_by) < 0


def expected_best(method: MethodResults, chosen_by: Mapping[str, int]) -> list[float]:
    """For searches of 1, 2, … settings: the mean over the repeats."""
    repeats = defaultdict(list)
    for one in method.tried:
        repeats[one.repeat].append(criterion(one.scores, chosen_by))
    curves = []
    for scores in repeats.values():
        if ranked := sorted((one for one in scores if one is not None), reverse=higher_is_better(chosen_by)):
            curves.append([best_of(ranked, len(scores), size) for size in range(1, len(scores) + 1)])
    return [statistics.fmean(of_size) for of_size in zip(*curves, strict=False)]


def best_of(ranked: Sequence[float], tried: int, size: int) -> float:
    """The mean best over all subsets of `size` of the `tried` settings, but for those in which every one failed.

    `ranked` are the scores of those that did not fail, the best first. Subsets drawn with replacement would
    underrate large searches.
    """
    wins = [math.comb(tried - 1 - place, size - 1) for place in range(len(ranked))]
    total = sum(wins)
    return sum(count / total * score for count, score in zip(wins, ranked, strict=True))


def _direction(chosen_by: Mapping[str, int]) -> int:
    return next(iter(chosen_by.values()))
