"""Extremely randomised trees (Geurts et al. 2006). Each fold grows one in turn, while time and room last."""

import math
from typing import Any

import numpy as np
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from ans_tune.classical.link import linked
from ans_tune.classical.problem import Clock, Fit, Problem
from ans_tune.classical.tree_tensors import of_forest

# Of all folds' trees together. Leaves hold more rows where fewer than so many trees a fold would fit in it.
_MOST_BYTES, _FEWEST_TREES = 24 * 2**20, 24
_BYTES_A_NODE = 16
_MOST_LEVELS = 32
# Of a trial's time. The rest is for turning the trees into tensors.
_SHARE_FOR_GROWING = 0.9


def fit(problem: Problem, settings: dict[str, Any], clock: Clock) -> Fit:
    spare = (1 - _SHARE_FOR_GROWING) * seconds if math.isfinite(seconds := clock.left()) else 0
    (inputs, targets, weights), folds, outputs = problem.train, problem.folds, problem.classes or 1
    # Trees read a feature at a time.
    inputs, random = np.asfortranarray(inputs), np.random.RandomState(settings["seed"])
    shares = [weights * np.isin(np.arange(len(weights)), fold.seen) for fold in folds]
    present = np.unique(targets) if problem.classes else np.zeros(1, int)

    def grow(share: Any, leaf_rows: int) -> Any:
        kind = ExtraTreeClassifier if problem.classes else ExtraTreeRegressor
        options = {"max_features": settings["extra_trees.columns"], "min_samples_leaf": leaf_rows}
        return kind(**options, max_depth=_MOST_LEVELS, random_state=random).fit(inputs, targets, share)

    leaf_rows, wanted = settings["extra_trees.leaf_rows"], settings["extra_trees.trees"]
    excess = (
        _bytes(grow(shares[0], leaf_rows), outputs) * len(folds) * min(wanted, _FEWEST_TREES) / _MOST_BYTES
    )
    leaf_rows = max(leaf_rows, math.ceil(excess * leaf_rows))
    forests: list[list[Any]] = [[] for _ in folds]
    held_out = np.zeros((len(problem.validation.targets), outputs))
    held_inputs = [problem.validation.inputs[fold.held_out] for fold in folds]
    size, left = 0.0, clock.left()
    for count in range(1, wanted + 1):
        for forest, fold, share, own in zip(forests, folds, shares, held_inputs, strict=True):
            forest.append(tree := grow(share, leaf_rows))
            held_out[fold.held_out[:, None], present] += tree.tree_.value[tree.tree_.apply(own), 0]
            size += _bytes(tree, outputs)
        before, left = left, clock.left()
        if size * (count + 1) / count > _MOST_BYTES or left - spare < before - left:
            break
    return linked(problem, Fit([of_forest(forest, outputs, present) for forest in forests], held_out / count))


def _bytes(grown: Any, outputs: int) -> float:
    """Pure leaves of a class share their values. While it grows, though, every node holds its own."""
    tree = grown.tree_
    distinct = ((tree.children_left < 0) & (tree.impurity > 0)).sum() if outputs > 1 else tree.n_leaves
    return float(tree.node_count * (_BYTES_A_NODE + outputs / 4) + 4 * outputs * distinct)
