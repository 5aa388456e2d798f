"""What `auto` tries on the features of text or images, beside or in place of what it tries on a table."""

import math
from typing import Any

from ans_tune.automl.network_portfolio import TableSize, trial_seconds
from ans_tune.jobs import Params

_WIDTH, _MOST_EPOCHS, _FEWEST_EPOCHS, _STEPS = 256, 15, 4, 1500
_SHARE_OF_A_TRIAL = 0.2


def suits(method: str, size: TableSize) -> bool:
    """Of the methods that are no networks. Trees read only a table's other columns."""
    if method == "svm":
        return bool(size.embedded)
    return not has_only_embeddings(size) or (method == "linear" and size.pretrained)


def svm_space(size: TableSize) -> dict[str, Any]:
    """A sketch of the n-grams adds nothing to the n-grams themselves."""
    return {
        "c": {"low": 0.03, "high": 30.0, "log": True},
        "ngrams": [1.0, 0.0] if size.bags and size.pretrained else 1.0,
        "embedding": [1.0, 0.0, 2.0] if size.bags and size.pretrained else float(not size.bags),
    }


def svm_settings(size: TableSize) -> list[Params]:
    """Both kinds of feature first, and then the n-grams alone."""
    if size.bags and size.pretrained:
        own = [{"c": 0.5}, {"c": 1.0, "embedding": 0.0}, {"c": 1.0, "embedding": 2.0}]
    else:
        own = [{"c": 1.0}, {"c": 5.0}, {"c": 0.3}]
    return [{"method": "svm"} | {f"svm.{name}": value for name, value in one.items()} for one in own]


def has_only_embeddings(size: TableSize) -> bool:
    return size.embedded == size.features


def head_epochs(size: TableSize, seconds: float) -> int:
    one = trial_seconds(size, _shape(size) | {"method": "dropout", "passes": 1}, 1)
    return min(max(math.floor(_SHARE_OF_A_TRIAL * seconds / one), _FEWEST_EPOCHS), _MOST_EPOCHS)


def head_portfolio(size: TableSize, seconds: float, epochs: int) -> list[Params]:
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


def head_space(size: TableSize, seconds: float, epochs: int, of_tables: dict[str, Any]) -> dict[str, Any]:
    """From the space of the table network."""
    first = head_portfolio(size, seconds, epochs)[0]
    fixed = {name: first[name] for name in ("width", "layers", "batch_size", "passes", "periods")}
    ranges = {"lr": {"low": 3e-4, "high": 1e-2, "log": True}, "dropout.rate": {"low": 0.1, "high": 0.6}}
    return {name: one for name, one in of_tables.items() if name != "sigma"} | fixed | ranges


def _shape(size: TableSize) -> Params:
    batch = 2 ** min(max(round(math.log2(size.training_rows / 40)), 5), 8)
    return {"width": _WIDTH, "layers": 1, "periods": 0, "batch_size": batch}
