"""Settings of the table network that are good at once, the space around them, and what a trial costs.

`seconds` are always those of one core, for all the networks of a study together.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ans_tune.catalog.methods import METHODS
from ans_tune.catalog.settings import SETTINGS
from ans_tune.jobs import Params
from ans_tune.models.table_layout import MOST_EMBEDDED, PERIODIC_SIZE
from ans_tune.records import Trial

# An epoch ends in a look at the held-out loss, and the best look is kept.
_MOST_EPOCHS, _FEWEST_EPOCHS = 20, 3
# A long trial takes this share of the seconds, unless more passes would gain nothing.
_SHARE_OF_A_LONG_TRIAL, _MOST_PASSES, _MOST_LATER_PASSES = 0.4, 120, 80
# The portfolio is sized for at most these seconds. Many tables are overfitted within a few passes, so further time
# goes to more trials, and to a longer one only where `lengthened` sees a reason.
_MOST_SECONDS_AT_FIRST = 60
# A trial whose best epoch came after this share of them was still improving.
_LATE_EPOCH = 2 / 3
# One that cannot afford this much of a pass in each epoch gets the least width.
_LEAST_OF_A_PASS = 0.75
# Short trials make one pass an epoch. They go first if one takes at most this share.
_SHARE_OF_A_SHORT_TRIAL = 0.06
# Five folds of a wider network would take all that a model may cost to predict with.
_WIDTHS = (64, 128)
# The passes that a long trial must afford at the greater width.
_PASSES_FOR_WIDTH = 8
_STEPS_A_PASS, _BATCH_SIZES = 8, (32, 64, 128, 256)
# A precise fit gains more by further steps than by further passes, so these never get the largest batch.
_MOST_ROWS_OF_A_SMALL_REGRESSION = 50_000
_DEPTH: Params = {"depth.truncation": 3, "depth.prediction_draws": 4}

# Fitted to the steps of five stacked folds on one core of an AMD EPYC.
_SECONDS_TO_START, _SECONDS_A_STEP, _SECONDS_A_UNIT = 0.3, 3.5e-4, 6e-9
_MULTIPLICATIONS_A_SECOND = 1.15e10
_COST_OF_A_METHOD = {"none": 1.0, "dropout": 1.1, "ans": 1.9, "depth": 3.6}
_COST_OF_PREDICTING = 0.7


def _dropout(rate: float, sigma: float, lr: float, **more: Any) -> Params:
    return {"method": "dropout", "dropout.rate": rate, "sigma": sigma, "lr": lr, **more}


_LONG_FOR_CLASSES = [_dropout(0.15, 0.05, 0.01), _dropout(0.1, 3.0, 0.01), _dropout(0.25, 0.3, 0.01)]
_LONG_FOR_REGRESSION: list[Params] = [
    {"method": "none", "sigma": 1.5, "lr": 0.01},
    _dropout(0.05, 0.1, 0.01),
    _dropout(0.05, 4.0, 0.01),
]
_LONG_FOR_BOTH: list[Params] = [
    {"method": "ans", "ans.alpha": 0.05, "sigma": 0.5, "lr": 0.01},
    {"method": "depth", "depth.alpha": 10.0, "sigma": 0.5, "lr": 0.01, **_DEPTH},
]
# Few and noisy rows are overfitted within a long trial's first epoch.
_SHORT = [_dropout(0.4, 0.1, 0.001), _dropout(0.3, 0.1, 0.004, layers=1, weight_decay=1.0)]


class TableSize(NamedTuple):
    """`rows` are all that train or validate. `classes` is 0 for regression, and `folds` 1 where there are none.

    Of the `features`, so many are `embedded` text or images: by a `pretrained` encoder, or as a sketch of n-grams.
    The `bags` of n-grams are not among them.
    """

    rows: int
    features: int
    numbers: int
    classes: int
    folds: int
    embedded: int = 0
    bags: int = 0
    pretrained: bool = False

    @property
    def training_rows(self) -> int:
        return self.rows - self.rows // self.folds if self.folds > 1 else self.rows

    @property
    def has_only_embeddings(self) -> bool:
        return self.embedded == self.features


class Networks(NamedTuple):
    """How a table's networks are sized. Each part takes the table and the seconds, and the last two the epochs."""

    epochs: Callable[[TableSize, float], int]
    space: Callable[[TableSize, float, int], dict[str, Any]]
    portfolio: Callable[[TableSize, float, int], list[Params]]


def trial_seconds(size: TableSize, settings: Params, epochs: int) -> float:
    """Of all its folds, on one core."""
    width, batch = int(settings["width"]), min(int(settings["batch_size"]), size.training_rows)
    layers, periods = (int(settings.get(name, SETTINGS[name].default)) for name in ("layers", "periods"))
    embedded = size.numbers if periods and size.numbers <= MOST_EMBEDDED else 0
    products = width * (size.features + PERIODIC_SIZE * embedded + (layers - 1) * width + size.classes)
    units = layers * width + periods * embedded + size.features
    a_row = products / _MULTIPLICATIONS_A_SECOND + units * _SECONDS_A_UNIT
    steps = size.folds * int(settings["passes"]) * (size.training_rows // batch)
    an_epoch = steps * (_SECONDS_A_STEP + batch * a_row) + size.rows * a_row * _COST_OF_PREDICTING
    return _SECONDS_TO_START + epochs * an_epoch * _COST_OF_A_METHOD[str(settings["method"])]


def network_epochs(size: TableSize, seconds: float) -> int:
    """As many as there may be, and so that a long trial's passes divide among them."""
    passes = _affordable_passes(size, seconds, _shape(size, seconds))
    return max(round(passes / math.ceil(passes / _MOST_EPOCHS)), _FEWEST_EPOCHS)


def portfolio(size: TableSize, seconds: float, epochs: int) -> list[Params]:
    """In the order in which to try them."""
    shape = _shape(size, seconds)

    def long(own: Params, most_passes: int) -> Params:
        is_dear = _affordable_passes(size, seconds, shape | own) < _LEAST_OF_A_PASS * epochs
        settings = shape | own | ({"width": _WIDTHS[0]} if is_dear else {})
        passes = min(_affordable_passes(size, min(seconds, _MOST_SECONDS_AT_FIRST), settings), most_passes)
        return settings | {"passes": max(1, round(passes / epochs))}

    first, *later = (_LONG_FOR_CLASSES if size.classes else _LONG_FOR_REGRESSION) + _LONG_FOR_BOTH
    longs = [long(first, _MOST_PASSES), *(long(own, _MOST_LATER_PASSES) for own in later)]
    shorts = [shape | own | {"passes": 1} for own in _SHORT]
    are_cheap = trial_seconds(size, shorts[0], epochs) <= _SHARE_OF_A_SHORT_TRIAL * seconds
    return [*shorts, *longs] if are_cheap else [*longs, *shorts]


def network_space(size: TableSize, seconds: float, epochs: int) -> dict[str, Any]:
    """It holds the whole portfolio, and a trial as long as the seconds afford."""
    shape = _shape(size, seconds)
    most = max(
        round(_affordable_passes(size, seconds, shape) / epochs),
        *(int(one["passes"]) for one in portfolio(size, seconds, epochs)),
    )
    return {
        "method": list(METHODS),
        "batch_size": shape["batch_size"],
        "width": [width for width in _WIDTHS if width <= int(shape["width"])],
        "layers": {"low": 1, "high": 4},
        "passes": log_range(1, most) if most > 1 else 1,
        "lr": log_range(5e-4, 3e-2),
        "weight_decay": log_range(5e-3, 3),
        "sigma": log_range(0.02, 10),
        "dropout.rate": log_range(0.02, 0.5),
        "ans.alpha": log_range(0.01, 1),
        "depth.alpha": log_range(4, 40),
    } | _DEPTH


def lengthened(best: Trial, most_passes: int) -> Params | None:
    """The settings of `best` for longer, if it was still improving near its end. A dear method gets fewer passes."""
    if best.state != "COMPLETE" or best.metrics.get("kept_epoch", 0) <= _LATE_EPOCH * best.epochs:
        return None
    share = min(1, _COST_OF_A_METHOD["dropout"] / _COST_OF_A_METHOD[str(best.params["method"])])
    passes = round(share * most_passes)
    return best.params | {"passes": passes} if passes > int(best.params["passes"]) else None


def _shape(size: TableSize, seconds: float) -> Params:
    is_small_regression = not size.classes and size.rows <= _MOST_ROWS_OF_A_SMALL_REGRESSION
    sizes = _BATCH_SIZES[:-1] if is_small_regression else _BATCH_SIZES
    batch = min(sizes, key=lambda rows: abs(math.log(rows * _STEPS_A_PASS / size.training_rows)))
    shape: Params = {"width": _WIDTHS[1], "batch_size": batch}
    is_affordable = _affordable_passes(size, seconds, shape) >= _PASSES_FOR_WIDTH
    return shape if is_affordable else shape | {"width": _WIDTHS[0]}


def _affordable_passes(size: TableSize, seconds: float, settings: Params) -> float:
    one = trial_seconds(size, {"method": "dropout"} | settings | {"passes": 1}, 1) - _SECONDS_TO_START
    return min(_MOST_PASSES, max(1, _SHARE_OF_A_LONG_TRIAL * seconds / one))


def log_range(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


TABLE_NETWORKS = Networks(network_epochs, network_space, portfolio)
