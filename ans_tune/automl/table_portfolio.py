"""The settings that `auto` tries first on a table, and the space of the methods that are no networks."""

import math
from typing import Any

from ans_tune.automl.head_portfolio import HEADS
from ans_tune.automl.network_portfolio import TABLE_NETWORKS, Networks, TableSize, log_range
from ans_tune.automl.plan import SearchBudget
from ans_tune.catalog.families import CLASSICAL, is_network
from ans_tune.jobs import Params

# Below so many, trees are kept smaller.
_FEW_ROWS = 3000
# Rounds × outputs, which bound what a booster costs to predict with.
_MOST_TREES, _FEWEST_ROUNDS = 1500, 60
# With more, a kernel could store too few of the rows to learn from.
_MOST_KERNEL_ROWS, _MOST_KERNEL_CLASSES = 20_000, 100


def networks_for(size: TableSize) -> Networks:
    return HEADS if size.has_only_embeddings else TABLE_NETWORKS


def suits(method: str, size: TableSize) -> bool:
    """Of the methods that are no networks. Trees and neighbours read only a table's other columns."""
    if method == "svm":
        return bool(size.embedded)
    if method == "kernel" and (size.classes > _MOST_KERNEL_CLASSES or size.training_rows > _MOST_KERNEL_ROWS):
        return False
    if CLASSICAL[method].only_classes and not size.classes:
        return False
    return not size.has_only_embeddings or (CLASSICAL[method].family == "linear" and size.pretrained)


def is_wide(size: TableSize) -> bool:
    return size.features - size.embedded > size.rows / 10


def first_settings(size: TableSize, budget: SearchBudget, epochs: int) -> list[Params]:
    """The portfolio: settings that are good on most tables, and unlike each other. Within a method, the best first."""
    few_rows, columns = size.rows < _FEW_ROWS, 0.3 if is_wide(size) else 0.6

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
    portfolio = [
        *first,
        boosting(0.08, 4 if few_rows else 10, 5, columns / 2, l2=3.0, rows=0.8),
        boosting(0.08, 24 if few_rows else 63, 3, 1.5 * columns, l2=1.0, random_cuts=True),
        boosting(0.05, 8 if few_rows else 24, 20, columns / 2, l2=10.0, rows=0.8, random_cuts=True),
        _of("extra_trees", {"columns": max(0.02, min(0.5, 2 / size.features**0.5)) if size.classes else 0.8}),
        _of("extra_trees", {"columns": 1.0 if size.classes else 0.4, "leaf_rows": 3}),
        _of("linear", {"l1": 0.0, "straight": True}),
        _of("linear", {"l1": 1.0, "straight": True}),
        _of("linear", {"l1": 0.0, "straight": False}),
        _of("discriminant", {}),
        *([] if size.has_only_embeddings else [_of("discriminant", {"quadratic": True})]),
        _of("neighbours", {}),
        _of("kernel", {"smooth": True}),
        _of("kernel", {"smooth": True, "rotates": True}),
        _of("kernel", {}),
        *_svm_settings(size),
        *networks_for(size).portfolio(size, budget.for_networks, epochs),
    ]
    return [one for one in portfolio if is_network(one) or suits(str(one["method"]), size)]


def _of(method: str, own: dict[str, Any]) -> Params:
    return {"method": method} | {f"{method}.{name}": value for name, value in own.items()}


def _rounds(size: TableSize) -> int:
    return max(_FEWEST_ROUNDS, _MOST_TREES // (size.classes if size.classes > 2 else 1))


def classical_space(size: TableSize) -> dict[str, dict[str, Any]]:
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
        "linear": {"l1": [0.0, 0.5, 0.9, 1.0], "penalty": 1e-8, "straight": [False, True]},
        "discriminant": {"quadratic": False if size.has_only_embeddings else [False, True]},
        "neighbours": {},
        "kernel": {"width": log_range(0.2, 5), "rotates": [False, True], "smooth": [False, True]},
        "svm": _svm_space(size),
    }


def _svm_space(size: TableSize) -> dict[str, Any]:
    """A sketch of the n-grams adds nothing to the n-grams themselves."""
    return {
        "c": log_range(0.03, 30.0),
        "ngrams": [1.0, 0.0] if size.bags and size.pretrained else 1.0,
        "embedding": [1.0, 0.0, 2.0] if size.bags and size.pretrained else float(not size.bags),
    }


def _svm_settings(size: TableSize) -> list[Params]:
    """Both kinds of feature first, and then the n-grams alone."""
    if size.bags and size.pretrained:
        own = [{"c": 0.5}, {"c": 1.0, "embedding": 0.0}, {"c": 1.0, "embedding": 2.0}]
    else:
        own = [{"c": 1.0}, {"c": 5.0}, {"c": 0.3}]
    return [_of("svm", one) for one in own]
