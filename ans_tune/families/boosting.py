"""LightGBM. The folds' boosters grow in step, and all stop at the round with the least held-out loss."""

import math
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from ans_tune.families.problem import Clock, Fit, Fold, Problem
from ans_tune.families.tree_tensors import of_booster

_ROUNDS_A_LOOK = 5
# In rounds × learning rate: how long the loss may fail to fall, and about how far a fit has to go.
_PATIENCE, _USUAL_WAY = 2.0, 25.0
_HIGHEST_HURRIED_RATE = 0.25
_SECONDS_TO_REPORT = 0.3


def fit(problem: Problem, settings: dict[str, Any], clock: Clock) -> Fit:
    """With too little time for its learning rate, it takes a higher one."""
    parameters, rate = _parameters(problem, settings), settings["boosting.rate"]
    binned = _binned(problem, parameters)
    boosters = [_booster(problem, fold, binned, parameters) for fold in problem.folds]
    held_out = np.zeros((len(problem.validation.targets), problem.classes or 1))
    best = (math.inf, 0, held_out)
    # `to_store` are the seconds that it takes to turn a round's trees into tensors.
    rounds, left, to_store = 0, clock.left(), 0.0
    while True:
        steps = min(_ROUNDS_A_LOOK if rounds else 1, settings["boosting.rounds"] - rounds)
        for booster, fold in zip(boosters, problem.folds, strict=True):
            for _ in range(steps):
                booster.update()
            own = _held_out_predictions(booster).reshape(len(fold.held_out), -1)
            held_out[fold.held_out] = np.hstack([1 - own, own]) if problem.classes == 2 else own
        rounds += steps
        if (loss := problem.loss(held_out)) < best[0] or not best[1]:
            best = (loss, rounds, held_out.copy())
        growing = left - (left := clock.left())
        if rounds == 1 + _ROUNDS_A_LOOK:
            of_booster(boosters[0])
            to_store = (left - (left := clock.left())) * len(boosters) / rounds
        a_round = max(growing / steps + to_store, 1e-9)
        affordable = (
            (left - _SECONDS_TO_REPORT - to_store * rounds) / a_round if math.isfinite(left) else math.inf
        )
        is_stuck = rounds - best[1] >= max(_PATIENCE / rate, 2 * _ROUNDS_A_LOOK)
        if is_stuck or rounds >= settings["boosting.rounds"] or affordable < _ROUNDS_A_LOOK:
            break
        if rounds == 1 + _ROUNDS_A_LOOK and rate < (
            hurried := min(_USUAL_WAY / affordable, _HIGHEST_HURRIED_RATE)
        ):
            rate = hurried
            for booster in boosters:
                booster.reset_parameter({"learning_rate": rate})
    starts = map(problem.constant, problem.folds)
    return Fit(
        [of_booster(one, best[1], start) for one, start in zip(boosters, starts, strict=True)], best[2]
    )


def _parameters(problem: Problem, settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "objective": {0: "l2", 2: "binary"}.get(problem.classes, "multiclass"),
        "num_class": problem.logits,
        "learning_rate": settings["boosting.rate"],
        "num_leaves": settings["boosting.leaves"],
        "min_data_in_leaf": settings["boosting.leaf_rows"],
        "feature_fraction": settings["boosting.columns"],
        "bagging_fraction": settings["boosting.rows"],
        "bagging_freq": int(settings["boosting.rows"] < 1),
        "lambda_l2": settings["boosting.l2"],
        "extra_trees": settings["boosting.random_cuts"],
        # A rare class has tiny curvature, and an unbounded step on it would wreck the fit.
        "max_delta_step": 5.0 if problem.classes else 0.0,
        "min_data_in_bin": 1,
        "min_data_per_group": 20,
        "seed": settings["seed"] % 2**31,
        "metric": "None",
        "use_missing": False,
        "feature_pre_filter": False,
        # Left to itself, LightGBM times both layouts, and a study would not repeat.
        "force_row_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }


def _binned(problem: Problem, parameters: dict[str, Any]) -> tuple[lightgbm.Dataset, lightgbm.Dataset]:
    """The training and the validation rows, binned once for all folds."""

    def of(rows: Any, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        weights = rows.weights if problem.dataset.weights else None
        return lightgbm.Dataset(
            rows.inputs,
            rows.targets,
            reference,
            weights,
            categorical_feature=[*problem.codes],
            params=parameters,
        ).construct()

    train = of(problem.train)
    return train, train if problem.validation is problem.train else of(problem.validation, train)


def _booster(
    problem: Problem, fold: Fold, binned: tuple[lightgbm.Dataset, ...], parameters: dict[str, Any]
) -> lightgbm.Booster:
    seen, held_out = (
        whole.subset(rows.tolist()).construct() for whole, rows in zip(binned, fold, strict=True)
    )
    for part, rows in zip((seen, held_out), fold, strict=True):
        part.set_init_score(np.repeat(problem.constant(fold), len(rows)))
    booster = lightgbm.Booster(parameters, seen)
    return booster.add_valid(held_out, "held out")


def _held_out_predictions(booster: lightgbm.Booster) -> NDArray[np.float64]:
    """LightGBM keeps them up to date, and shows them only to a metric."""
    seen = []

    def metric(scores: NDArray[np.float64], _: object) -> tuple[str, float, bool]:
        seen.append(scores)
        return "", 0.0, False

    booster.eval_valid(metric)
    return seen[0]
