"""About how long one core takes for a trial that is worth having, before any has been timed on this table.

The constants were fitted on an AMD EPYC. They need only tell a second from ten.
"""

import math

from ans_tune.automl.network_portfolio import TableSize

_A_PRODUCT, _A_LOGIT, _A_PAIR, _A_CUBE = 5e-11, 5e-9, 4e-9, 1e-11
_LINEAR_STEPS, _FEWEST_ROUNDS, _FEWEST_TREES = 100, 50, 12
_NEIGHBOURS, _MOST_DISCRIMINATED = 3000, 512
# A kernel is fitted on a part of the rows, and is no rival to other models on less than this share of them.
_KERNEL_SHARE, _KERNEL_ROWS, _A_METRIC = 0.25, 1200, 0.25


def needed_seconds(kind: str, size: TableSize) -> float:
    """0 for the kinds whose trials are sized to the time."""
    rows, folds, plain = size.training_rows, size.folds, size.features - size.embedded or size.features
    logits = size.classes if size.classes > 2 else 1
    if kind == "discriminant":
        width = min(size.features, _MOST_DISCRIMINATED)
        return 0.1 + size.rows * (10 * logits * _A_LOGIT + folds * width * (width + 100) * _A_PRODUCT)
    if kind == "linear":
        return _LINEAR_STEPS * size.rows * folds * logits * (2 * size.features * _A_PRODUCT + _A_LOGIT)
    if kind == "neighbours":
        return 0.1 + size.rows * min(rows, _NEIGHBOURS) * _A_PAIR
    if kind == "kernel":
        used = max(_KERNEL_SHARE * rows, min(rows, _KERNEL_ROWS))
        metric = _A_METRIC * (min(rows, _KERNEL_ROWS) / _KERNEL_ROWS) ** 2
        return folds * (metric + used**3 * _A_CUBE + 2 * used**2 * _A_PAIR) + size.rows * used * _A_PAIR
    if kind == "boosting":
        a_tree = 1e-4 + rows * (5e-8 + 3e-9 * plain) + 1.2e-5 * plain * min(1, rows / 1000)
        return _FEWEST_ROUNDS * folds * logits * a_tree
    if kind == "extra_trees":
        tried = 2 * plain**0.5 if size.classes else 0.8 * plain
        return _FEWEST_TREES * folds * (5e-4 + rows * (8e-9 * math.log2(rows + 1) * tried + 3e-8 * logits))
    return 0.0
