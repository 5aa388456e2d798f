"""The contenders. Each searches a task, and leaves a `Run`."""

import contextlib
import math
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import optuna

from ans_tune.jobs import Metrics, Params
from ans_tune.records import PriorStudy, Study
from ans_tune.search.prior import lessons_of
from ans_tune.search.unit_cube import UnitCube
from ans_tune.spec.reader import read_study
from ans_tune.spec.space import Choice

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from rig.stand_ins import pretend, pretend_in_turn, simulate

WORKERS = 2
RELEASED_PRUNING = {"rule": "forecast", "scheduler": "halving"}


class OutOfEpochsError(Exception):
    pass


@dataclass
class Run:
    """`losses` are on validation rows, one for each epoch trained. `complete` holds the epochs spent by then too."""

    task: object
    most_epochs: float = math.inf
    losses: list[float] = field(default_factory=list)
    complete: list[tuple[int, Params, Metrics]] = field(default_factory=list)
    study: Study | None = None

    def train(self, params: Params, epoch: int) -> Metrics | None:
        if len(self.losses) >= self.most_epochs:
            raise OutOfEpochsError
        metrics = self.task.metrics(params, epoch)
        self.losses.append(self.task.loss(metrics) if metrics else math.inf)
        if metrics and epoch == self.task.study["epochs"]:
            self.complete.append((len(self.losses), params, metrics))
        return metrics


def ours(run: Run, seed: int, trials: int, prior: PriorStudy | None = None, **keys: object) -> Run:
    """The product's coordinator, with workers that look their epochs up."""
    spec = read_study(run.task.study | {"name": "search", "seed": seed} | keys)
    run.study = Study(spec, trials, run.task.data, [], prior=[prior] if prior else [])
    trials_so_far = run.study.trials

    def work(job):
        if job.waits:
            return pretend_in_turn(job, run.train, lambda number: trials_so_far[number].state == "PRUNED")
        return pretend(job, run.train)

    with contextlib.suppress(OutOfEpochsError):
        simulate(run.study, WORKERS, work)
    return run


def optunas(run: Run, seed: int, pruner: str) -> Run:
    """TPE, one trial at a time. Its pruners take one objective, so it minimises the task's loss."""
    spec = read_study(run.task.study | {"name": "search"})

    def objective(trial: optuna.Trial) -> float:
        def pick(name, dimension):
            if not isinstance(dimension, Choice):
                suggest = trial.suggest_int if dimension.is_integer else trial.suggest_float
                return suggest(name, dimension.low, dimension.high, log=dimension.log)
            if isinstance(dimension.values[0], str):
                return trial.suggest_categorical(name, dimension.values)
            # As a position in the list, so that TPE knows their order.
            return dimension.values[trial.suggest_int(name, 0, len(dimension.values) - 1)]

        params = spec.search_space.draw(pick)
        for epoch in range(1, spec.epochs + 1):
            if not run.train(params, epoch):
                return math.inf
            trial.report(run.losses[-1], epoch)
            if epoch < spec.epochs and trial.should_prune():
                raise optuna.TrialPruned
        return run.losses[-1]

    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    pruners = {
        "median": optuna.pruners.MedianPruner(),
        "hyperband": optuna.pruners.HyperbandPruner(3, spec.epochs),
    }
    sampler = optuna.samplers.TPESampler(seed=seed)
    with contextlib.suppress(OutOfEpochsError):
        optuna.create_study(study_name=str(seed), sampler=sampler, pruner=pruners[pruner]).optimize(objective)
    return run


def prior_from(source: Run) -> PriorStudy:
    """What `--start-from` takes from that study."""
    spec, task = source.study.spec, source.task
    trials = [
        replace(
            trial,
            curve=[
                {"epoch": epoch} | task.metrics(trial.params, epoch)
                for epoch in spec.rungs
                if epoch <= trial.epochs
            ],
        )
        for trial in source.study.trials
    ]
    return lessons_of(replace(source.study, trials=trials), task.name, spec)


def unrelated(prior: PriorStudy, source: Run, seed: int) -> PriorStudy:
    """As sure of itself, but of something else: each setting's range is turned round its ends by a random share."""
    cube, random = UnitCube(source.study.spec.search_space), np.random.default_rng(seed)
    points = cube.points(prior.settings)
    points = np.where(np.isnan(points), random.random(points.shape), points)
    return replace(
        prior, settings=[cube.params(point) for point in (points + random.random(points.shape[1])) % 1]
    )
