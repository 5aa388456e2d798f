"""The plan for images and arrays: networks are trained from nothing, and sized by estimates."""

import contextlib
import math
from dataclasses import dataclass, replace
from typing import Any

from ans_tune.automl.network_portfolio import log_range
from ans_tune.automl.plan import AutoPlan, SearchBudget, loss_of
from ans_tune.catalog.methods import METHODS
from ans_tune.driver.deadline import Deadline
from ans_tune.driver.hosting import RunOptions
from ans_tune.search.packing import Packer
from ans_tune.sources.dataset import DataSummary
from ans_tune.sources.source import Source
from ans_tune.spec.study import StudySpec
from ans_tune.workloads.built_in import StudyInputs

# For workers to come up, and for Ray to stop and torch to be imported here.
START_SECONDS, STOP_SECONDS = 7, 4
_SHARE_FOR_SCORING = 0.04
_FEW_ROWS, _MANY_ROWS = 5000, 20_000
_MOST_VALIDATION_ROWS = 20_000
_SMALLEST_IMAGE_FOR_CNN = 16
# How many cores a GPU stands for: a cautious guess, since too low a one only means more and shorter trials.
_CORES_TO_A_GPU = {"mlp": 4, "cnn": 40}


class ImagePlan(AutoPlan):
    only_networks, weighs_members = True, False

    def overhead(self, data: DataSummary, seconds: float) -> float:
        return START_SECONDS + STOP_SECONDS + _SHARE_FOR_SCORING * seconds

    def study_keys(self, inputs: StudyInputs, source: Source, budget: SearchBudget) -> dict[str, Any]:
        data, rows = inputs.data, min(source.rows, inputs.spec.data.limit or source.rows)
        known = rows, tuple(data.shape), data.classes, frozenset(source.splits)
        return plan_study(PlanningFacts(*known, budget.seconds, budget.workers, budget.on_gpu))

    def searching(
        self, inputs: StudyInputs, budget: SearchBudget, options: RunOptions, end: float, seconds: float
    ) -> contextlib.AbstractContextManager[RunOptions]:
        deadline = Deadline(end - STOP_SECONDS - _SHARE_FOR_SCORING * seconds)
        return contextlib.nullcontext(replace(options, deadline=deadline))


@dataclass(frozen=True)
class PlanningFacts:
    """`rows` are yet to be split, but for the splits that are `given`. Each of `workers` has `seconds`."""

    rows: int
    shape: tuple[int, ...]
    classes: int
    given: frozenset[str]
    seconds: float
    workers: int
    on_gpu: bool

    @property
    def model(self) -> str:
        return "cnn" if len(self.shape) == 3 and min(self.shape[1:]) >= _SMALLEST_IMAGE_FOR_CNN else "mlp"

    @property
    def worker_seconds(self) -> float:
        """One worker's time, in seconds of a core."""
        return self.seconds * (_CORES_TO_A_GPU[self.model] if self.on_gpu else 1)


def held_out_shares(rows: int) -> dict[str, float]:
    """Of few rows, the choice of settings gets more than the test does."""
    if rows <= _FEW_ROWS:
        return {"validation": 0.25, "test": 0.1}
    share = round(min(0.1 if rows > _MANY_ROWS else 0.15, _MOST_VALIDATION_ROWS / rows), 5)
    return {"validation": share, "test": share}


def plan_study(facts: PlanningFacts) -> dict[str, Any]:
    """The keys of a study file, but for its name and the source of its data."""
    shares = held_out_shares(facts.rows)
    taken = [share for split, share in shares.items() if split not in facts.given]
    rows = round(facts.rows * math.prod(1 - share for share in taken))
    space, epochs, seconds = (_for_cnn if facts.model == "cnn" else _for_mlp)(facts, rows)
    # Where even the shortest training would take too long, it takes a part of the rows.
    affordable = min(1.0, 0.4 * facts.worker_seconds / seconds)
    limit = {"limit": max(500, round(rows * affordable))} if affordable < 1 else {}
    full_trials = facts.workers * facts.worker_seconds / (seconds * affordable)
    prunes = full_trials >= 12 and epochs >= 6
    return {
        "data": shares | limit,
        "model": facts.model,
        # More than the time allows: the clock ends the search, and `resume` can go on with it.
        "trials": min(10_000, max(4, round(4 * full_trials))),
        "epochs": epochs,
        "pruning": {"first_epoch": math.ceil(epochs / 3), "factor": 3} if prunes else False,
        "select": {"minimize": loss_of(facts.classes)},
        "space": space,
    }


def _for_mlp(facts: PlanningFacts, rows: int) -> tuple[dict[str, Any], int, float]:
    """The space, the epochs, and the seconds of a typical trial. Each method has one shape."""
    fixed: dict[str, Any] = {
        "batch_size": 2 ** min(max(round(math.log2(rows / 6)), 4), 8),
        "width": 64,
        "layers": 2 if facts.classes else 3,
    }
    a_trial = facts.workers * facts.worker_seconds / 40
    for width in (128, 256):
        if rows >= 8 * width and 40 * _epoch_seconds(facts, rows, fixed | {"width": width}) <= a_trial:
            fixed["width"] = width
    seconds = _epoch_seconds(facts, rows, fixed)
    epochs = min(max(round(a_trial / seconds), 6), 300)
    space = fixed | {
        "method": list(METHODS),
        "lr": log_range(3e-4, 3e-2),
        "weight_decay": log_range(1e-3, 3 if rows < 5000 else 0.3),
        "dropout.rate": log_range(0.02, 0.5),
        "ans.alpha": log_range(0.01, 2),
        "depth.alpha": log_range(4, 40),
        "depth.truncation": 3,
    }
    return space, epochs, epochs * seconds


def _for_cnn(facts: PlanningFacts, rows: int) -> tuple[dict[str, Any], int, float]:
    layers = max(2, min(5, round(math.log2(min(facts.shape[1:]) / 4))))
    fixed: dict[str, Any] = {"batch_size": 64 if rows > 2000 else 32, "width": 16, "layers": layers}
    a_trial = facts.worker_seconds / 2.5
    for width, least_epochs in ((32, 4), (64, 20), (128, 40)):
        if least_epochs * _epoch_seconds(facts, rows, fixed | {"width": width}) <= a_trial:
            fixed["width"] = width
    seconds = _epoch_seconds(facts, rows, fixed)
    epochs = min(max(round(a_trial / seconds), 2), 60)
    # The depth process keeps its maps large, and so costs several times as much.
    affords_depth = epochs * seconds * 10 < facts.workers * facts.worker_seconds
    space = fixed | {
        "method": [name for name in METHODS if name != "depth" or affords_depth],
        "lr": log_range(2e-3, 8e-3),
        "weight_decay": log_range(1e-3, 0.1),
        "dropout.rate": log_range(0.02, 0.3),
        "ans.alpha": log_range(0.01, 1),
    }
    space |= {"depth.alpha": log_range(4, 40), "depth.truncation": 4} if affords_depth else {}
    # Crops pay only in long runs. Flips would turn a digit or a letter into another.
    return space | ({"augment": [False, "crop"]} if epochs >= 20 else {}), epochs, epochs * seconds


def _epoch_seconds(facts: PlanningFacts, rows: int, fixed: dict[str, Any]) -> float:
    spec = StudySpec.model_validate({"name": "plan", "data": "digits", "model": facts.model, "space": fixed})
    data = DataSummary(list(facts.shape), facts.classes, rows, 0, 0, "")
    return Packer(spec, data, 1, on_gpu=False).epoch_seconds(spec.search_space.settings(fixed))
