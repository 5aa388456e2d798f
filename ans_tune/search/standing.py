"""How well each trial has done, on one scale, whether it is complete, stopped at a rung, or has failed.

Scores of different epochs cannot be compared, and a failure has none. So the scale is one of ranks.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ans_tune.records import Trial
from ans_tune.search.ranking import ranked
from ans_tune.search.rungs import Rung
from ans_tune.spec.constraints import excess
from ans_tune.spec.study import StudySpec

# So many of the best trials count, and as many of the latest. A draw thus costs the same in any study.
REMEMBERED = 200


def standings(
    spec: StudySpec, trials: Sequence[Trial], rungs: Mapping[int, Rung]
) -> tuple[list[Trial], NDArray[np.float64]]:
    """The trials that have a result, and the normal scores of their ranks. More is better.

    The first column is by the study's rule for the best. With several objectives, one for each follows.
    """
    from scipy.special import ndtri

    complete = ranked(trials, spec.selection)
    by_objective = [
        sorted(
            complete, key=lambda trial: (excess(spec.constraints, trial.metrics), sign * trial.metrics[name])
        )
        for name, sign in spec.signs.items()
    ]
    finals = [complete, *by_objective] if len(by_objective) > 1 else [complete]
    best = [trial for order in finals for trial in order[: REMEMBERED // len(finals)]]
    names = spec.search_space.dimensions.keys()
    known = {
        trial.number: trial
        for trial in (*best, *trials[-REMEMBERED:])
        if trial.params.keys() <= names
        and (trial.state in ("COMPLETE", "FAIL") or any(trial.number in r.metrics for r in rungs.values()))
    }
    sound = [number for number, trial in known.items() if trial.state != "FAIL"]
    order = sound
    for _, rung in sorted(rungs.items()):
        order = _reordered(order, rung.ranked([number for number in sound if number in rung.metrics]))
    scores = ndtri(1 - (np.arange(len(known)) + 0.5) / max(len(known), 1))
    columns = []
    for final in finals:
        score_of = dict(zip(_reordered(order, (trial.number for trial in final)), scores, strict=False))
        failure = scores[len(sound) :].mean() if len(known) > len(sound) else 0
        columns.append([score_of.get(number, failure) for number in known])
    return list(known.values()), np.array(columns, float).T


def breaks_constraints(spec: StudySpec, trial: Trial, rungs: Mapping[int, Rung]) -> float | None:
    """By how much a trial breaks the constraints, or is set to. None if it has not reported enough to tell."""
    if trial.state == "COMPLETE":
        return excess(spec.constraints, trial.metrics)
    reached = [rung for _, rung in sorted(rungs.items()) if trial.number in rung.metrics]
    if not reached or trial.state == "FAIL":
        return None
    beyond = reached[-1].outlook.excess(trial.number)
    return beyond if beyond or spec.constraints.keys() <= reached[-1].metrics[trial.number].keys() else None


def _reordered(order: list[int], best_first: Iterable[int]) -> list[int]:
    """The trials that went on share out their own places anew.

    Going on thus earns nothing by itself: a trial may have gone on only as the best of a weak method.
    """
    present = set(order)
    movers = [number for number in best_first if number in present]
    moving, next_best = set(movers), iter(movers)
    return [next(next_best) if number in moving else number for number in order]
