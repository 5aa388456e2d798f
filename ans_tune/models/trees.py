"""Decision trees as tensors, so that they are stored without pickles and run wherever torch or ONNX does."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

TREE_TENSORS = ("roots", "feature", "threshold", "left", "entry", "values", "base", "sets")
# A sweep numbers a tree's nodes in one byte.
MOST_NODES_SWEPT = 255
# From so many rows, a CPU is quicker with numpy and a tree at a time.
_MANY_ROWS = 1000
# Up to so many, the time goes into calls, and numpy's cost far less than torch's.
_FEW_ROWS = 16
_LEVELS_A_CHECK, _SPLITS_TO_RANK = 4, 200
_BYTES = [np.array(byte, np.uint8) for byte in range(256)]
# Trees × rows in one step of a walk, which then stays in a core's cache.
_WALKERS = 2**16


class Trees(nn.Module):
    """Rows × features to rows × outputs: `base` plus the values of the leaves that a row reaches.

    The nodes of all trees are numbered together, and each tree's begin at its entry of `roots`. A row goes on to
    the node `left`, or to the one after it if its `feature` exceeds `threshold`. A leaf is its own `left`, and its
    `entry` is its row of `values`. With one column of `values`, tree t adds to output t modulo the outputs.
    A split on a category's code has an `entry` above 0: the row of `sets` whose bits are the codes that go left.
    With `growth`, the sums are logarithms, and the result is `growth` × (their exponential − 1).
    """

    roots: Tensor
    feature: Tensor
    threshold: Tensor
    left: Tensor
    entry: Tensor
    values: Tensor
    base: Tensor
    sets: Tensor
    bits: Tensor
    growth: Tensor | None

    def __init__(self, tensors: Mapping[str, Tensor | NDArray[Any]]) -> None:
        super().__init__()
        for name in TREE_TENSORS:
            self.register_buffer(name, torch.as_tensor(tensors[name]))
        self.register_buffer("growth", torch.as_tensor(tensors["growth"]) if "growth" in tensors else None)
        bits = (torch.arange(256)[:, None] >> torch.arange(8)) % 2 == 1
        self.register_buffer("bits", bits.flatten(), persistent=False)
        self._starts = np.append(self.roots.numpy(), len(self.left))
        self._is_swept = np.diff(self._starts).max() <= MOST_NODES_SWEPT
        self._depth = _depth(self.roots.numpy(), self.left.numpy())

    def forward(self, inputs: Tensor) -> Tensor:
        sums = self._sums(inputs)
        return sums if self.growth is None else self.growth * (sums.exp() - 1)

    def _sums(self, inputs: Tensor) -> Tensor:
        has_numpy = not torch.compiler.is_compiling() and inputs.is_cpu
        if has_numpy and 0 < len(inputs) <= _FEW_ROWS:
            return self.base + torch.from_numpy(self._walk_few(inputs.detach().float().numpy()))
        is_many = has_numpy and len(inputs) >= _MANY_ROWS
        if is_many and not self._is_swept and len(self.sets) == 1 and self.values.shape[1] == len(self.base):
            return self.base + torch.from_numpy(self._descend(inputs.detach().float().contiguous().numpy()))
        columns = inputs.float().T.contiguous()
        if torch.compiler.is_compiling():
            return self.base + self._walk(columns, self.roots)
        if is_many and self._is_swept:
            return self.base + torch.from_numpy(self._sweep(columns.detach().numpy()))
        in_turn = len(self.base) // self.values.shape[1]
        together = in_turn * max(1, _WALKERS // (in_turn * max(1, len(inputs))))
        return sum((self._walk(columns, roots) for roots in self.roots.split(together)), self.base)

    def _walk(self, columns: Tensor, roots: Tensor) -> Tensor:
        """Every row descends every tree, a level at a time."""
        trees, rows = roots.shape[0], columns.shape[1]
        nodes = roots[:, None].expand(trees, rows).reshape(-1)
        for _ in range(self._depth):
            cells = columns.gather(0, self.feature.index_select(0, nodes).long().view(trees, rows)).view(-1)
            right, left = cells > self.threshold.index_select(0, nodes), self.left.index_select(0, nodes)
            if len(self.sets) > 1:
                sets = self.entry.index_select(0, nodes) * (left != nodes)
                # onnxruntime has no `where` of truth values.
                right = (right & (sets == 0)) | (~self._holds(sets.long(), cells) & (sets > 0))
            nodes = left + right
        values = self.values.index_select(0, self.entry.index_select(0, nodes))
        in_turn, width = len(self.base) // self.values.shape[1], self.values.shape[1]
        sums = values.view(trees // in_turn, in_turn, rows, width).sum(0).double()
        return sums.transpose(0, 1).reshape(rows, len(self.base))

    def _walk_few(self, inputs: NDArray[np.float32]) -> NDArray[np.float64]:
        """`_walk` in the fewest calls. Rows that have reached a leaf drop out."""
        threshold, first_bytes, outside = self._splits
        feature, left, values = self.feature.numpy(), self.left.numpy(), self.values.numpy()
        rows, cells = len(inputs), inputs.ravel()
        nodes = np.tile(self._starts[:-1], rows)
        starts = np.repeat(np.arange(rows) * inputs.shape[1], len(self._starts) - 1) if rows > 1 else None
        codes = np.fmin(np.fmax(cells, 0), 8 * self.sets.shape[1] - 1).astype(np.intp)
        byte, bit = codes >> 3, (1 << (codes & 7)).astype(np.uint8)
        leaves, on_the_way = nodes.copy(), np.arange(len(nodes))
        for level in range(1, self._depth + 1):
            places = feature.take(nodes).astype(np.intp) if starts is None else feature.take(nodes) + starts
            right = cells.take(places) > threshold.take(nodes)
            if len(outside):
                held = outside.take(first_bytes.take(nodes) + byte.take(places))
                right = np.logical_or(right, held & bit.take(places))
            nodes = np.add(left.take(nodes), right, dtype=np.intp)
            if level == self._depth or not level % _LEVELS_A_CHECK:
                leaves[on_the_way] = nodes
                if not len(going := (left.take(nodes) != nodes).nonzero()[0]):
                    break
                nodes, on_the_way = nodes.take(going), on_the_way.take(going)
                starts = None if starts is None else starts.take(going)
        reached = values.take(self.entry.numpy().take(leaves), axis=0)
        return reached.reshape(rows, -1, len(self.base)).sum(1, np.float64)

    @functools.cached_property
    def _splits(self) -> tuple[NDArray[Any], NDArray[np.intp], NDArray[np.uint8]]:
        """Each node as both kinds of split, of which one never goes right: a threshold, and a place in the bytes."""
        sets = self.entry.numpy() * (self.left.numpy() != np.arange(len(self.left)))
        outside = ~self.sets.numpy()
        outside[0] = 0
        return (
            np.where(sets > 0, np.float32(np.inf), self.threshold.numpy()),
            sets.astype(np.intp) * outside.shape[1],
            outside.ravel() if len(outside) > 1 else outside[0, :0],
        )

    def _holds(self, sets: Tensor, cells: Tensor) -> Tensor:
        """The last bit of a set is never on, and stands for every code beyond."""
        width = self.sets.shape[1]
        codes = cells.clamp(0, 8 * width - 1).long()
        held = self.sets.view(-1).index_select(0, sets * width + codes // 8).long()
        return self.bits.index_select(0, held * 8 + codes % 8)

    def _descend(self, inputs: NDArray[np.float32]) -> NDArray[np.float64]:
        """A walk of one deep tree at a time, in which the rows that have reached a leaf drop out."""
        feature, left = (tensor.numpy().astype(np.intp) for tensor in (self.feature, self.left))
        threshold, entry, values = self.threshold.numpy(), self.entry.numpy(), self.values.numpy()
        (rows, width), cells = inputs.shape, inputs.ravel()
        sums, reached = np.zeros((rows, len(self.base)), np.float32), np.empty(rows, np.intp)
        for root in self._starts[:-1]:
            nodes, on_the_way = np.full(rows, root), np.arange(rows)
            while len(nodes):
                starts = on_the_way * width
                for _ in range(_LEVELS_A_CHECK * (2 if len(nodes) == rows else 1)):
                    asked = cells.take(feature.take(nodes, mode="clip") + starts, mode="clip")
                    nodes = left.take(nodes, mode="clip") + (asked > threshold.take(nodes, mode="clip"))
                reached[on_the_way] = nodes
                going = np.flatnonzero(left.take(nodes) != nodes)
                nodes, on_the_way = nodes.take(going), on_the_way.take(going)
            sums += values.take(entry.take(reached), axis=0)
        return sums.astype(np.float64)

    def _sweep(self, columns: NDArray[np.float32]) -> NDArray[np.float64]:
        """Asks each split of all rows at once, from the leaves up. For small trees that is many times quicker."""
        cells, limits = self._ranked(columns)
        feature, left, entry = (tensor.tolist() for tensor in (self.feature, self.left, self.entry))
        values, outputs = self.values.numpy(), len(self.base)
        outside = 1 - np.unpackbits(self.sets.numpy(), axis=1, bitorder="little")
        sums = np.zeros((outputs // values.shape[1], columns.shape[1], values.shape[1]), np.float32)
        for tree, (start, stop) in enumerate(itertools.pairwise(self._starts.tolist())):
            # For each node, the leaf that a row would reach from it. Bytes wrap around, so differences may be negative.
            reached: list[Any] = _BYTES[: stop - start]
            for node in range(stop - 1, start - 1, -1):
                if (child := left[node]) == node:
                    continue
                if entry[node]:
                    step = outside[entry[node]].take(cells[feature[node]], mode="clip")
                else:
                    step = (cells[feature[node]] > limits[node]).view(np.uint8)
                on_left, on_right = reached[child - start], reached[child - start + 1]
                if on_left.ndim or on_right.ndim:
                    step *= on_right - on_left
                step += on_left
                reached[node - start], reached[child - start], reached[child - start + 1] = step, None, None
            own = values.take(self.entry.numpy()[start:stop], axis=0, mode="clip")
            sums[tree % len(sums)] += own.take(reached[0], axis=0, mode="clip")
        return sums.transpose(1, 0, 2).reshape(-1, outputs).astype(np.float64)

    def _ranked(self, columns: NDArray[np.float32]) -> tuple[list[NDArray[Any]], list[Any]]:
        """The columns and the thresholds. Those that are asked often become ranks, as bytes compare sooner."""
        feature, limits = self.feature.numpy(), self.threshold.numpy().astype(object)
        is_split, cells = self.left.numpy() != np.arange(len(feature)), list(columns)
        for index in np.unique(feature[is_split & (self.entry.numpy() > 0)]):
            cells[index] = columns[index].astype(np.intp)
        is_split &= self.entry.numpy() == 0
        for index in np.flatnonzero(np.bincount(feature[is_split], minlength=1) >= _SPLITS_TO_RANK):
            own = is_split & (feature == index)
            cuts, ranks = np.unique(self.threshold.numpy()[own], return_inverse=True)
            if len(cuts) < len(_BYTES):
                cells[index], limits[own] = cuts.searchsorted(columns[index]).astype(np.uint8), ranks.tolist()
        return cells, limits.tolist()


def _depth(roots: NDArray[Any], left: NDArray[Any]) -> int:
    if (left < np.arange(len(left))).any():
        raise ValueError("a tree's node leads back to an earlier one")
    depth, level = 0, roots
    while len(level := level[left[level] != level]):
        depth, level = depth + 1, np.unique(np.concatenate([left[level], left[level] + 1]))
    return depth
