"""What a mixture may cost to predict with and to store, and which fold models fit in that."""

from collections.abc import Sequence

import numpy as np

from ans_tune.inference.members import Weights
from ans_tune.jobs import Params
from ans_tune.models.stored_rows import needs_64_bits, pair_microseconds
from ans_tune.models.trees import MOST_NODES_SWEPT

# Microseconds a row on two cores. With start-up and reading, 100,000 rows then take under ten seconds.
_MOST_MICROSECONDS = 52.0
_MOST_BYTES, _MOST_MEMBERS = 64 * 2**20, 60
# Microseconds for one row's split that is swept, tree that is swept, tree that is walked, and multiplication.
_A_SPLIT, _A_SWEPT_TREE, _A_WALKED_TREE, _A_PRODUCT = 2e-4, 4e-3, 0.15, 7e-5
_A_MEMBER, _A_STEPPED_FEATURE = 0.3, 3e-3
# Of all that is allowed, what writing each class's probability takes, and the most that is set aside for that.
_A_CLASS, _MOST_FOR_CLASSES = 0.02, 0.4
# A model that takes less than this of the variance out is not worth its time.
_LEAST_GAIN = 1e-3


def cost_of(settings: Params, weights: Weights, *, of_text_or_images: bool = False) -> float:
    """One model's share of all that is allowed, by the limit of which it takes most."""
    size = sum(tensor.nbytes for tensor in weights.values())
    # Reading a text or an image takes longer than all the models do.
    a_step = _A_STEPPED_FEATURE * len(weights.get("step.bends", ()))
    microseconds = 0 if of_text_or_images else _A_MEMBER + a_step + _microseconds(settings, weights)
    return max(microseconds / _MOST_MICROSECONDS, size / _MOST_BYTES, 1 / _MOST_MEMBERS)


def _microseconds(settings: Params, weights: Weights) -> float:
    if "rows" in weights:
        rows, width = weights["rows"].shape
        outputs = weights["base"].numel() if "base" in weights else 0
        slowness = 2 if outputs and needs_64_bits(weights["coefficients"]) else 1
        return slowness * rows * pair_microseconds(width + outputs) + _A_PRODUCT * width**2
    if "roots" not in weights:
        draws = max(1, int(settings.get(f"{settings['method']}.prediction_draws", 1)))
        return _A_PRODUCT * draws * sum(tensor.numel() for tensor in weights.values())
    nodes = np.diff(weights["roots"].numpy(), append=len(weights["left"]))
    a_tree = _A_SWEPT_TREE * weights["values"].shape[1] ** 0.5
    if nodes.max() > MOST_NODES_SWEPT:
        return len(nodes) * (_A_WALKED_TREE + a_tree)
    return len(nodes) * a_tree + float(nodes.sum()) / 2 * _A_SPLIT


def fold_counts(
    weights: Sequence[float], costs: Sequence[float], folds: int, classes: int = 0
) -> list[int] | None:
    """How many fold models of each trial to keep, or None if the fewest are too many and one trial must go.

    The heaviest trial keeps two, which between them have seen every row. Each further model goes where it takes
    the most variance out of the mixture for its cost.
    """
    counts, room = np.ones(len(weights), int), 1 + 1e-9 - min(_A_CLASS * classes, _MOST_FOR_CLASSES)
    counts[np.argmax(weights)] = min(2, folds)
    if counts @ costs > room and len(counts) > 1:
        return None
    while True:
        gains = np.square(weights) / (counts * (counts + 1))
        is_open = (counts < folds) & (gains >= _LEAST_GAIN) & (counts @ costs + np.array(costs) <= room)
        if not is_open.any():
            return counts.tolist()
        counts[np.argmax(is_open * gains / costs)] += 1
