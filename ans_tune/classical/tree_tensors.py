"""Turns LightGBM's and scikit-learn's trees into the tensors that `models.trees` describes."""

import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from lightgbm import Booster

Tensors = dict[str, NDArray[Any]]
_IS_CATEGORICAL = 1


class _Splits(NamedTuple):
    """Those of all trees, which have `counts` each. A tree's splits come before those below them.

    A child is the index of a split within its tree, or the complement of a leaf's.
    """

    counts: NDArray[Any]
    children: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    sets: NDArray[Any]


def of_booster(booster: "Booster", rounds: int | None = None, base: NDArray[Any] | None = None) -> Tensors:
    """The raw scores of the first `rounds`, for inputs with no missing value. `base` is the `init_score`."""
    text = booster.model_to_string(num_iteration=rounds)

    def lines(name: str) -> list[str]:
        return re.findall(f"\n{name}=(.*)", text)

    def field(name: str, kind: type = int) -> NDArray[Any]:
        return np.array(list(map(kind, " ".join(lines(name)).split())), kind)

    counts, threshold, set_counts = field("num_leaves") - 1, field("threshold", float), field("num_cat")
    first_sets = np.repeat(1 + set_counts.cumsum() - set_counts, counts)
    own_sets = np.where(field("decision_type") & _IS_CATEGORICAL, threshold + first_sets, 0)
    children = np.stack([field("left_child"), field("right_child")], 1)
    splits = _Splits(counts, children, field("split_feature"), threshold, own_sets)
    ends = (pair for line in lines("cat_boundaries") for pair in itertools.pairwise(map(int, line.split())))
    lengths = np.array([0, *(stop - start for start, stop in ends)])
    words = np.zeros((len(lengths), lengths.max() + 1), "<u4")
    words[np.arange(words.shape[1]) < lengths[:, None]] = field("cat_threshold")
    base = np.zeros(booster.num_model_per_iteration()) if base is None else base
    return _joined(splits, field("leaf_value", float)[:, None], base) | {"sets": words.view(np.uint8)}


def of_forest(grown: Sequence[Any], outputs: int, columns: NDArray[Any]) -> Tensors:
    """The mean of scikit-learn's trees, whose values are for these `columns` of the `outputs`."""
    parts, leaves = [], []
    for tree in (one.tree_ for one in grown):
        inner = tree.children_left >= 0
        places = np.where(inner, np.cumsum(inner) - 1, ~(np.cumsum(~inner) - 1))
        children = places[np.stack([tree.children_left[inner], tree.children_right[inner]], 1)]
        count = len(children)
        parts.append(([count], children, tree.feature[inner], tree.threshold[inner], np.zeros(count)))
        leaves.append((tree.value[~inner, 0] / len(grown)).astype(np.float32))
    values = np.zeros((sum(map(len, leaves)), outputs), np.float32)
    values[:, columns] = np.concatenate(leaves)
    splits = _Splits(*map(np.concatenate, zip(*parts, strict=True)))
    tensors = _joined(splits, values, np.zeros(outputs)) | {"sets": np.zeros((1, 1), np.uint8)}
    if outputs == 1:
        return tensors
    # Most leaves of a classifier are pure, and so alike.
    rows = tensors["values"].view(np.dtype((np.void, 4 * outputs)))[:, 0]
    _, first, places = np.unique(rows, return_index=True, return_inverse=True)
    is_leaf = tensors["left"] == np.arange(len(tensors["left"]))
    entry = np.where(is_leaf, places[tensors["entry"]], 0).astype(np.int32)
    return tensors | {"values": tensors["values"][first], "entry": entry}


def _joined(splits: _Splits, values: NDArray[Any], base: NDArray[Any]) -> Tensors:
    """The children of a tree's split i become its nodes 2i + 1 and 2i + 2."""
    trees, first_splits = np.arange(len(splits.counts)), splits.counts.cumsum() - splits.counts
    roots, tree = 2 * first_splits + trees, np.repeat(trees, 2 * splits.counts + 1)
    held = np.insert(splits.children.ravel(), 2 * first_splits, np.where(splits.counts, 0, ~0))
    inner, split = held >= 0, (held + first_splits[tree])[held >= 0]
    feature, threshold = np.zeros(len(held), np.int32), np.full(len(held), np.inf)
    entry = (~held + first_splits[tree] + tree).astype(np.int32)
    feature[inner], threshold[inner], entry[inner] = (
        splits.feature[split],
        splits.threshold[split],
        splits.sets[split],
    )
    left = np.where(inner, roots[tree] + 2 * held + 1, np.arange(len(held))).astype(np.int32)
    # Rounded down, a threshold divides 32-bit inputs just as it did.
    rounded = threshold.astype(np.float32)
    rounded = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return {
        "roots": roots.astype(np.int32),
        "feature": feature,
        "threshold": rounded,
        "left": left,
        "entry": entry,
        "values": values.astype(np.float32),
        "base": np.asarray(base, np.float64),
    }
