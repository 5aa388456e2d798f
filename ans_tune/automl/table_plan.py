"""The study that `auto` runs on a table, and the settings that it tries first. It reads no clock."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ans_tune.automl import head_plan, network_portfolio
from ans_tune.automl.network_portfolio import TableSize
from ans_tune.catalog.families import CLASSICAL, FAMILIES
from ans_tune.jobs import Params

# By the cells that a worker could pass over in its time, at about this many a second: how many folds it can afford.
_CELLS_A_SECOND = 1e7
_FOLDS_BY_PASSES = {4000: 8, 40: 5, 15: 3}
_LEAST_PASSES = 4
# A row costs as much as so many more features would.
_CELLS_OF_A_ROW = 60
# Eight folds train on a tenth more rows than five, which tells only where rows are few.
_MOST_ROWS_FOR_MANY_FOLDS = 5000
_MOST_VALIDATION_ROWS = 50_000
# Further trials would only fit the held-out rows' noise.
_ROWS_A_TRIAL, _FEWEST_TRIALS, _MOST_TRIALS = 4, 40, 10_000
_TRIALS_A_SECOND = 3
_SHARE_FOR_NETWORKS = 0.6
_KEPT_TRIALS = 32
# Below so many, trees are kept smaller.
_FEW_ROWS = 3000
# Rounds × outputs, which bound what a booster costs to predict with.
_MOST_TREES, _FEWEST_ROUNDS = 1500, 60


@dataclass(frozen=True)
class SearchBudget:
    """Each of `workers` has `seconds`, for trials of these `families`."""

    seconds: float
    workers: int
    families: Collection[str] = FAMILIES

    @property
    def for_networks(self) -> float:
        """The seconds of a core that size the networks. More workers run more trials, and no longer ones."""
        share = _SHARE_FOR_NETWORKS if "trees" in self.families else 1
        return share * min(self.workers, 2) * self.seconds


def held_out(rows: int, features: int, seconds: float) -> dict[str, Any]:
    """The keys of `data` that say how the rows are validated: in folds, or on a huge table by one split."""
    passes = seconds * _CELLS_A_SECOND / (rows * (features + _CELLS_OF_A_ROW))
    affordable = (folds for least, folds in _FOLDS_BY_PASSES.items() if passes >= least)
    if folds := next(affordable, None):
        return {"folds": folds if rows <= _MOST_ROWS_FOR_MANY_FOLDS else min(folds, 5)}
    used = max(1000, round(rows * passes / _LEAST_PASSES))
    share = round(min(0.15, _MOST_VALIDATION_ROWS / min(rows, used)), 5)
    return {"validation": share} | ({"limit": used} if used < rows else {})


def plan_table(size: TableSize, allowance: SearchBudget) -> dict[str, Any]:
    """The keys of a study file, but for its name and its data. Every trial is trained to its end, for the mixture."""
    seconds, families = allowance.for_networks, allowance.families
    epochs = network_portfolio.network_epochs(size, seconds)
    space = (
        network_portfolio.network_space(size, seconds, epochs) if "networks" in families else {"method": []}
    )
    if head_plan.has_only_embeddings(size):
        epochs = head_plan.head_epochs(size, seconds)
        space = head_plan.head_space(size, seconds, epochs, space) if "networks" in families else space
    methods = [space["method"]] if isinstance(space["method"], str) else list(space["method"])
    for method, own in _classical_space(size).items():
        if CLASSICAL[method].family in families and head_plan.suits(method, size):
            methods.append(method)
            space |= {f"{method}.{name}": values for name, values in own.items()}
    most = min(max(size.rows // _ROWS_A_TRIAL, _FEWEST_TRIALS), _MOST_TRIALS)
    return {
        "model": "tabular",
        "search": "forest",
        "objectives": [loss_of(size.classes)],
        "trials": min(most, math.ceil(_TRIALS_A_SECOND * allowance.workers * allowance.seconds)),
        "epochs": epochs,
        "pruning": False,
        "pack": 1,
        "keep_weights": _KEPT_TRIALS,
        "space": space | {"method": methods},
    }


def is_wide(size: TableSize) -> bool:
    return size.features - size.embedded > size.rows / 10


def loss_of(classes: int) -> str:
    return "nll" if classes else "rmse"


def first_settings(size: TableSize, allowance: SearchBudget, epochs: int) -> list[Params]:
    """The portfolio: settings that are good on most tables, and unlike each other. Within a method, the best first."""
    few_rows, columns = size.rows < _FEW_ROWS, 0.3 if is_wide(size) else 0.6

    networks = (
        head_plan.head_portfolio if head_plan.has_only_embeddings(size) else network_portfolio.portfolio
    )

    def boosting(rate: float, leaves: int, leaf_rows: int, columns: float, **more: Any) -> Params:
        rate = min(0.3, rate * math.sqrt(_MOST_TREES / _rounds(size)))
        own = {"rate": rate, "leaves": leaves, "leaf_rows": leaf_rows, "columns": columns}
        return _of("boosting", own | more)

    plain = boosting(0.05, 12 if few_rows else 31, 10, columns, l2=1.0, rows=0.8 if few_rows else 1.0)
    deep = boosting(0.05, 24 if few_rows else 63, 3, 1.5 * columns, l2=5.0, rows=0.7)
    # Regressions are more often free of noise, and so repay deep trees.
    # Only a study after MAE has `absolute` in its space. To any other, that setting is the plain one.
    of_regression = [deep | {"boosting.poisson": True}, plain | {"boosting.absolute": True}, deep, plain]
    first = [plain, deep] if size.classes else of_regression
    return [
        *first,
        boosting(0.08, 4 if few_rows else 10, 5, columns / 2, l2=3.0, rows=0.8),
        boosting(0.08, 24 if few_rows else 63, 3, 1.5 * columns, l2=1.0, random_cuts=True),
        boosting(0.05, 8 if few_rows else 24, 20, columns / 2, l2=10.0, rows=0.8, random_cuts=True),
        _of("extra_trees", {"columns": max(0.02, min(0.5, 2 / size.features**0.5)) if size.classes else 0.8}),
        _of("extra_trees", {"columns": 1.0 if size.classes else 0.4, "leaf_rows": 3}),
        _of("linear", {"l1": float(is_wide(size)), "discriminant": True}),
        _of("linear", {"l1": float(not is_wide(size))}),
        *(head_plan.svm_settings(size) if head_plan.suits("svm", size) else ()),
        *networks(size, allowance.for_networks, epochs),
    ]


def _of(method: str, own: dict[str, Any]) -> Params:
    return {"method": method} | {f"{method}.{name}": value for name, value in own.items()}


def _rounds(size: TableSize) -> int:
    return max(_FEWEST_ROUNDS, _MOST_TREES // (size.classes if size.classes > 2 else 1))


def _classical_space(size: TableSize) -> dict[str, dict[str, Any]]:
    return {
        "boosting": {
            "rate": log_range(0.015, 0.3),
            "rounds": _rounds(size),
            "leaves": log_range(3, 48 if size.rows < _FEW_ROWS else 127),
            "leaf_rows": log_range(1, 100),
            "columns": {"low": 0.1, "high": 1.0},
            "rows": {"low": 0.5, "high": 1.0},
            "l2": log_range(0.01, 50),
            "random_cuts": [False, True],
        }
        | ({} if size.classes else {"poisson": [False, True]}),
        "extra_trees": {"trees": 40, "leaf_rows": log_range(1, 16), "columns": {"low": 0.02, "high": 1.0}},
        "linear": {"l1": [0.0, 0.5, 0.9, 1.0]} | ({"discriminant": [False, True]} if size.classes else {}),
        "svm": head_plan.svm_space(size),
    }


def log_range(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}
