"""How `auto` spends its time on an encoder, given a measured speed: which one, at what size, on how many rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ans_tune.automl.image_plan import ImagePlan
from ans_tune.automl.network_portfolio import log_range
from ans_tune.automl.plan import SearchBudget, loss_of
from ans_tune.catalog.methods import METHODS
from ans_tune.sources.source import Source
from ans_tune.workloads.built_in import StudyInputs

SHARE_FOR_ENCODING = 0.68
"""Of the time that is left. Heads need little."""
# The first is a last resort. The second costs twice as much, but gains more than twice the rows would.
_SIDES = (112, 154, 168, 196, 224)
# Attention costs a transformer as much again at this side.
_SIDE_OF_DOUBLE_COST = 600
_FEWEST_ROWS, _FEWEST_ROWS_A_CLASS = 300, 5
# On fewer images, a frozen encoder is as good.
_FEWEST_ROWS_FINE_TUNED, _MOST_PIXEL_BYTES = 1000, 2**32
_FEWEST_EPOCHS, _MOST_EPOCHS, _TRIALS_A_WORKER = 5, 15, 3
# A training step against an encoding, which on a GPU is mostly the decoding of the file.
_STEP_COST_ON_A_CORE, _STEP_COST_ON_A_GPU = 3.3, 1.0


class Speed(NamedTuple):
    """One of the `workers` encodes an image of `side` pixels in so many `seconds`."""

    seconds: float
    side: int
    workers: int
    on_gpu: bool

    def at(self, side: int) -> float:
        def cost(side: int) -> float:
            return side**2 * (1 + (side / _SIDE_OF_DOUBLE_COST) ** 2)

        return self.seconds if self.on_gpu else self.seconds * cost(side) / cost(self.side)


def sides_for(usual: int, step: int) -> list[int]:
    """From the smallest, each a multiple of `step`."""
    return sorted({usual, *(own for side in _SIDES if 0 < (own := round(side / step) * step) < usual)})


def choose_side(
    missing: Mapping[int, int], begun: Sequence[int], speed: Speed, seconds: float, fewest: int
) -> int:
    """The largest side whose `missing` images fit in the time. For the second smallest, the `fewest` rows will do.

    One that an earlier run has `begun` is kept, unless the time now allows for much more.
    """
    needed = {**missing} | {side: min(missing[side], fewest) for side in sorted(missing)[1:2]}
    fitting = [side for side, rows in needed.items() if rows * speed.at(side) <= speed.workers * seconds]
    best = max(fitting, default=min(missing))
    return max((side for side in begun if side in fitting and 1.3 * side >= best), default=best)


def fewest_rows(classes: int) -> int:
    return max(_FEWEST_ROWS, _FEWEST_ROWS_A_CLASS * classes)


def fine_tuning_epochs(rows: int, side: int, speed: Speed, seconds: float) -> int:
    """Of each of a few trials, or 0 if fine-tuning would not pay."""
    an_epoch = rows * speed.at(side) * (_STEP_COST_ON_A_GPU if speed.on_gpu else _STEP_COST_ON_A_CORE)
    epochs = min(math.floor(seconds / (_TRIALS_A_WORKER * an_epoch)), _MOST_EPOCHS)
    fits = rows >= _FEWEST_ROWS_FINE_TUNED and 3 * rows * side**2 <= _MOST_PIXEL_BYTES
    return epochs if fits and epochs >= _FEWEST_EPOCHS else 0


@dataclass(frozen=True)
class FineTuningPlan(ImagePlan):
    epochs: int
    is_transformer: bool

    def study_keys(self, inputs: StudyInputs, source: Source, budget: SearchBudget) -> dict[str, Any]:
        scale = 0.1 if self.is_transformer else 1  # A transformer forgets at a tenth of the rate.
        return {
            "model": inputs.spec.model,
            "search": "random",
            "trials": 4 * _TRIALS_A_WORKER * budget.workers,
            "epochs": self.epochs,
            "pruning": False,
            "keep_weights": 5,
            "select": {"minimize": loss_of(inputs.data.classes)},
            "space": {
                "method": list(METHODS),
                "width": 256,
                "augment": "crop",
                "keep_epoch": "best",
                "lr": log_range(5e-4, 3e-3),
                "backbone_lr": log_range(scale * 5e-5, scale * 3e-4),
                "weight_decay": 0.02,
                "dropout.rate": log_range(0.05, 0.5),
                "ans.alpha": log_range(0.01, 1),
                "depth.alpha": log_range(4, 40),
                "depth.truncation": 3,
            },
        }
