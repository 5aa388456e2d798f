"""The experiments. Each gives a row of figures for one task, contender and seed."""

import functools
import math
from collections.abc import Callable

import numpy as np
from searches import RELEASED_PRUNING, Run, optunas, ours, prior_from, unrelated
from tasks import EPOCHS, LcbenchTask, RecordedTask

Figures = dict[str, float]
Experiment = Callable[[object, object, int], Figures]
"""It takes a task, a related task and a seed."""

TRAININGS = (5, 10, 20, 40)
TRIALS = 60
# About what 60 trials took under the release's pruning, and half of it.
EPOCH_BUDGETS = (216, 432)
# More than the largest budget in epochs has room for.
ENDLESS = 700


def lcbench_regrets(search: Callable[[Run, int], Run], task: LcbenchTask, _: object, seed: int) -> Figures:
    epochs = task.study["epochs"]
    losses = search(Run(task, TRAININGS[-1] * epochs), seed).losses
    return {f"{count} trainings": task.regret(min(losses[: count * epochs])) for count in TRAININGS}


def lcbench_start(kind: str, task: LcbenchTask, related: LcbenchTask, seed: int) -> Figures:
    epochs = 20 * task.study["epochs"]
    prior = None
    if kind != "cold":
        source = _source(related, seed, ENDLESS, epochs)
        prior = prior_from(source) if kind == "related" else unrelated(prior_from(source), source, seed)
    losses = ours(Run(task, 1.2 * epochs), seed, ENDLESS, prior).losses
    shares = {"a third": 1 / 3, "a half": 1 / 2, "all": 1, "a fifth more": 1.2}
    return {name: task.regret(min(losses[: int(share * epochs)])) for name, share in shares.items()}


def chosen_by_us(trials: int, keys: dict, task: RecordedTask, _: object, seed: int) -> Figures:
    return _scored(ours(Run(task), seed, trials, **keys))


def chosen_by_optuna(epochs: int, pruner: str, task: RecordedTask, _: object, seed: int) -> Figures:
    return _scored(optunas(Run(task, epochs), seed, pruner))


def recorded_start(kind: str, trials: int, task: RecordedTask, related: RecordedTask, seed: int) -> Figures:
    source = _source(related, seed, TRIALS, math.inf)
    prior = prior_from(source) if kind == "related" else unrelated(prior_from(source), source, seed)
    return _scored(ours(Run(task), seed, trials, prior))


@functools.lru_cache(1)
def _source(task: object, seed: int, trials: int, epochs: float) -> Run:
    return ours(Run(task, epochs), seed + 1, trials)


def _scored(run: Run) -> Figures:
    """The best trial and the front are chosen on the validation rows, and scored on the test rows."""
    task = run.task
    tests, test_points = task.loss(task.tests), np.column_stack(task.objectives(task.tests))
    rows = np.array([task.row_of(params) for _, params, _ in run.complete])
    loss = tests[rows[np.argmin([task.loss(metrics) for *_, metrics in run.complete])]]
    points = np.array([task.objectives(metrics) for *_, metrics in run.complete])
    dominated = ((points[:, None] <= points).all(2) & (points[:, None] < points).any(2)).any(0)
    return {
        "epochs": len(run.losses),
        "loss": float(loss),
        "regret": float((loss - tests.min()) / (np.median(tests) - tests.min())),
        "hypervolume": hypervolume(test_points[rows[~dominated]], np.median(test_points, 0)),
    }


def hypervolume(points: np.ndarray, reference: np.ndarray) -> float:
    area, ceiling = 0.0, reference[1]
    for first, second in sorted(points.tolist()):
        if first < reference[0] and second < ceiling:
            area += (reference[0] - first) * (ceiling - second)
            ceiling = second
    return float(area)


def _lcbench(search: Callable[..., Run], /, **keys: object) -> Experiment:
    return functools.partial(lcbench_regrets, functools.partial(search, **keys))


def _ours(trials: int, **keys: object) -> Experiment:
    return functools.partial(chosen_by_us, trials, keys)


UNPRUNED = f"random, unpruned, {TRIALS} trials"
EXPERIMENTS: dict[str, dict[str, Experiment]] = {
    "lcbench": {
        "default": _lcbench(ours, trials=ENDLESS),
        "promotion": _lcbench(ours, trials=ENDLESS, pruning={"scheduler": "promotion"}),
        "tpe, the release's pruning": _lcbench(
            ours, trials=ENDLESS, search="tpe", pruning=RELEASED_PRUNING | {"wait": False}
        ),
        "random, unpruned": _lcbench(ours, trials=TRAININGS[-1], search="random", pruning=False, pack=1),
        "Optuna, Hyperband": _lcbench(optunas, pruner="hyperband"),
        "Optuna, median": _lcbench(optunas, pruner="median"),
    },
    "lcbench-warm": {
        kind: functools.partial(lcbench_start, kind) for kind in ("cold", "related", "unrelated")
    },
    "recorded": {
        UNPRUNED: _ours(TRIALS, search="random", pruning=False),
        **{f"default, {trials} trials": _ours(trials) for trials in (22, 50, TRIALS)},
        f"random, {TRIALS} trials": _ours(TRIALS, search="random"),
        **{
            f"random, the release's pruning, {trials} trials": _ours(
                trials, search="random", pruning=RELEASED_PRUNING
            )
            for trials in (30, TRIALS)
        },
        **{
            f"random, unpruned, {epochs // EPOCHS} trials": _ours(
                epochs // EPOCHS, search="random", pruning=False
            )
            for epochs in EPOCH_BUDGETS
        },
        **{
            f"Optuna, {pruner}, {epochs} epochs": functools.partial(chosen_by_optuna, epochs, pruner)
            for pruner in ("hyperband", "median")
            for epochs in EPOCH_BUDGETS
        },
        "from a related study, 14 trials": functools.partial(recorded_start, "related", 14),
        f"from an unrelated study, {TRIALS} trials": functools.partial(recorded_start, "unrelated", TRIALS),
    },
}
