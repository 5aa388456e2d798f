"""The networks that `auto` tries on a table that has only the features of text or images."""

import math
from typing import Any

from ans_tune.automl.network_portfolio import Networks, TableSize, log_range, network_space, trial_seconds
from ans_tune.jobs import Params

_WIDTH, _MOST_EPOCHS, _FEWEST_EPOCHS, _STEPS = 256, 15, 4, 1500
_SHARE_OF_A_TRIAL = 0.2


def _epochs(size: TableSize, seconds: float) -> int:
    one = trial_seconds(size, _shape(size) | {"method": "dropout", "passes": 1}, 1)
    return min(max(math.floor(_SHARE_OF_A_TRIAL * seconds / one), _FEWEST_EPOCHS), _MOST_EPOCHS)


def _portfolio(size: TableSize, seconds: float, epochs: int) -> list[Params]:
    """One hidden layer is enough, since the encoder has done the rest."""
    shape = _shape(size)
    wanted = _STEPS * int(shape["batch_size"]) / (epochs * size.training_rows)
    one = trial_seconds(size, shape | {"method": "dropout", "passes": 1}, epochs)
    shape["passes"] = max(1, round(min(wanted, _SHARE_OF_A_TRIAL * seconds / one)))
    own: list[Params] = [
        {"method": "dropout", "dropout.rate": 0.4, "lr": 0.003, "weight_decay": 0.3},
        {"method": "dropout", "dropout.rate": 0.2, "lr": 0.001, "weight_decay": 2.0},
        {"method": "ans", "ans.alpha": 0.1, "lr": 0.002, "weight_decay": 1.0},
        {"method": "depth", "depth.alpha": 10.0, "lr": 0.002, "weight_decay": 0.3},
    ]
    return [shape | one for one in own]


def _space(size: TableSize, seconds: float, epochs: int) -> dict[str, Any]:
    """From the space of the table network."""
    first = _portfolio(size, seconds, epochs)[0]
    fixed = {name: first[name] for name in ("width", "layers", "batch_size", "passes", "periods")}
    ranges = {"lr": log_range(3e-4, 1e-2), "dropout.rate": {"low": 0.1, "high": 0.6}}
    of_tables = network_space(size, seconds, epochs)
    return {name: one for name, one in of_tables.items() if name != "sigma"} | fixed | ranges


def _shape(size: TableSize) -> Params:
    batch = 2 ** min(max(round(math.log2(size.training_rows / 40)), 5), 8)
    return {"width": _WIDTH, "layers": 1, "periods": 0, "batch_size": batch}


HEADS = Networks(_epochs, _space, _portfolio)
