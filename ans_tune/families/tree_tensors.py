"""Turns LightGBM's and scikit-learn's trees into the tensors that `models.trees` describes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from lightgbm import Booster

Tensors = dict[str, NDArray[Any]]
_IS_CATEGORICAL = 1


class _Tree(NamedTuple):
    """Its splits, each before those below it. A child is a split's index, or the complement of a leaf's."""

    children: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    sets: NDArray[Any]
    values: NDArray[Any]


def of_booster(booster: "Booster", rounds: int | None = None, base: NDArray[Any] | None = None) -> Tensors:
    """The raw scores of the first `rounds`, for inputs with no missing value. `base` is the `init_score`."""
    trees, sets = [], [b""]
    text = booster.model_to_string(num_iteration=rounds).partition("end of trees")[0]
    for block in text.split("\nTree=")[1:]:
        fields = dict(line.split("=") for line in block.splitlines() if "=" in line)
        left, right, feature, threshold, kinds, values, bounds, words = (
            np.array(fields.get(name, "").split(), np.float64)
            for name in (
                *("left_child", "right_child", "split_feature", "threshold", "decision_type"),
                *("leaf_value", "cat_boundaries", "cat_threshold"),
            )
        )
        own_sets = np.where(kinds.astype(int) & _IS_CATEGORICAL, threshold + len(sets), 0)
        if len(bounds):
            sets += [one.tobytes() for one in np.split(words.astype("<u4"), bounds[1:-1].astype(int))]
        trees.append(
            _Tree(np.stack([left, right], 1).astype(int), feature, threshold, own_sets, values[:, None])
        )
    width = max(map(len, sets)) + 1
    packed = np.frombuffer(bytearray().join(one.ljust(width, b"\0") for one in sets), np.uint8)
    base = np.zeros(booster.num_model_per_iteration()) if base is None else base
    return _joined(trees, base) | {"sets": packed.reshape(-1, width)}


def of_forest(grown: Sequence[Any], outputs: int, columns: NDArray[Any]) -> Tensors:
    """The mean of scikit-learn's trees, whose values are for these `columns` of the `outputs`."""
    trees = []
    for tree in (one.tree_ for one in grown):
        splits = tree.children_left >= 0
        places = np.where(splits, np.cumsum(splits) - 1, ~(np.cumsum(~splits) - 1))
        children = places[np.stack([tree.children_left[splits], tree.children_right[splits]], 1)]
        values = np.zeros(((~splits).sum(), outputs), np.float32)
        values[:, columns] = tree.value[~splits, 0] / len(grown)
        trees.append(
            _Tree(children, tree.feature[splits], tree.threshold[splits], np.zeros(len(children)), values)
        )
    tensors = _joined(trees, np.zeros(outputs)) | {"sets": np.zeros((1, 1), np.uint8)}
    # Most leaves of a classifier are pure, and so alike.
    rows = tensors["values"].view(np.dtype((np.void, 4 * outputs)))[:, 0]
    _, first, places = np.unique(rows, return_index=True, return_inverse=True)
    is_leaf = tensors["left"] == np.arange(len(tensors["left"]))
    entry = np.where(is_leaf, places[tensors["entry"]], 0).astype(np.int32)
    return tensors | {"values": tensors["values"][first], "entry": entry}


def _joined(trees: list[_Tree], base: NDArray[Any]) -> Tensors:
    """The children of a tree's split i become its nodes 2i + 1 and 2i + 2."""
    roots, parts, nodes, leaves = [], [], 0, 0
    for tree in trees:
        held = np.append(0 if len(tree.children) else ~0, tree.children)
        is_leaf, split = held < 0, held[held >= 0]
        feature, threshold, entry = np.zeros(len(held)), np.full(len(held), np.inf), ~held + leaves
        feature[~is_leaf], threshold[~is_leaf] = tree.feature[split], tree.threshold[split]
        entry[~is_leaf] = tree.sets[split]
        left = nodes + np.where(is_leaf, np.arange(len(held)), 2 * held + 1)
        roots.append(nodes)
        parts.append((feature.astype(np.int32), threshold, left.astype(np.int32), entry.astype(np.int32)))
        nodes, leaves = nodes + len(held), leaves + len(tree.values)
    feature, threshold, left, entry = map(np.concatenate, zip(*parts, strict=True))
    # Rounded down, a threshold divides 32-bit inputs just as it did.
    rounded = threshold.astype(np.float32)
    rounded = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    values = np.concatenate([tree.values for tree in trees]).astype(np.float32)
    return {
        "roots": np.array(roots, np.int32),
        "feature": feature,
        "threshold": rounded,
        "left": left,
        "entry": entry,
        "values": values,
        "base": np.asarray(base, np.float64),
    }
