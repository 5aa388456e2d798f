"""Settings of the table network that are good at once, the space around them, and what a trial costs.

`seconds` are always those of one core, for all the networks of a study together.
"""

import math
from typing import Any, NamedTuple

from ans_tune.catalog.methods import METHODS
from ans_tune.jobs import Params
from ans_tune.models.table_layout import MOST_EMBEDDED, PERIODIC_SIZE

_LOOKS, _FEWEST_EPOCHS = 20, 4
_MOST_PASSES, _MOST_STEPS = 200, 12_000
_SHARE_OF_THE_FIRST = 0.4
_LAYERS, _PERIODS, _TRUNCATION = 3, 8, 3
_SECONDS_A_STEP, _SECONDS_A_UNIT, _MULTIPLICATIONS_A_SECOND = 3e-4, 6e-9, 8e9
_COST_OF_A_METHOD = {"none": 1.0, "dropout": 1.2, "ans": 2.0, "depth": 3.0}
_SECONDS_TO_START = 0.3

_SETTINGS: list[Params] = [
    {"method": "dropout", "dropout.rate": 0.05, "sigma": 1.0, "lr": 0.005},
    {"method": "dropout", "dropout.rate": 0.15, "sigma": 0.1, "lr": 0.003},
    {"method": "ans", "ans.alpha": 0.05, "sigma": 0.3, "lr": 0.005},
    {"method": "depth", "depth.alpha": 10.0, "sigma": 0.3, "lr": 0.005},
]


class TableSize(NamedTuple):
    """`rows` are all that train or validate. `classes` is 0 for regression, and `folds` 1 where there are none."""

    rows: int
    features: int
    numbers: int
    classes: int
    folds: int

    @property
    def training_rows(self) -> int:
        return self.rows - self.rows // self.folds if self.folds > 1 else self.rows


def trial_seconds(size: TableSize, settings: Params, epochs: int) -> float:
    """Of all its folds, on one core."""
    width, batch = int(settings["width"]), min(int(settings["batch_size"]), size.training_rows)
    layers = int(settings.get("layers", _LAYERS))
    embedded = size.numbers if size.numbers <= MOST_EMBEDDED else 0
    inputs = size.features + PERIODIC_SIZE * embedded
    products = width * (inputs + (layers - 1) * width + max(size.classes, 1))
    a_row = products / _MULTIPLICATIONS_A_SECOND + (layers * width + _PERIODS * embedded) * _SECONDS_A_UNIT
    steps = int(settings["passes"]) * (size.training_rows // batch)
    an_epoch = size.folds * steps * (_SECONDS_A_STEP + batch * a_row) + size.rows * a_row / 2
    return _SECONDS_TO_START + epochs * an_epoch * _COST_OF_A_METHOD[str(settings["method"])]


def network_epochs(size: TableSize, seconds: float) -> int:
    return min(max(round(_passes(size, seconds)), _FEWEST_EPOCHS), _LOOKS)


def portfolio(size: TableSize, seconds: float, epochs: int) -> list[Params]:
    """The best first."""
    shared = _shape(size) | {"passes": max(1, round(_passes(size, seconds) / epochs))}
    return [shared | own for own in _SETTINGS]


def network_space(size: TableSize, seconds: float, epochs: int) -> dict[str, Any]:
    first = portfolio(size, seconds, epochs)[0]
    return {name: first[name] for name in ("width", "batch_size", "passes")} | {
        "method": list(METHODS),
        "lr": _log_range(1e-3, 2e-2),
        "sigma": _log_range(0.02, 5),
        "dropout.rate": _log_range(0.02, 0.5),
        "ans.alpha": _log_range(0.01, 1),
        "depth.alpha": _log_range(4, 40),
        "depth.truncation": _TRUNCATION,
    }


def _shape(size: TableSize) -> Params:
    return {"width": 128, "batch_size": 2 ** min(max(round(math.log2(size.training_rows / 12)), 5), 8)}


def _passes(size: TableSize, seconds: float) -> float:
    shape = _shape(size)
    one = trial_seconds(size, shape | _SETTINGS[0] | {"passes": 1}, 1) - _SECONDS_TO_START
    most = min(_MOST_PASSES, _MOST_STEPS * int(shape["batch_size"]) / size.training_rows)
    return min(most, _SHARE_OF_THE_FIRST * seconds / one)


def _log_range(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}
