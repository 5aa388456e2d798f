"""Fits the step that makes points of a fold's rows."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from ans_tune.classical.problem import Fold, Problem, spread_over
from ans_tune.classical.tree_tensors import Tensors
from ans_tune.models.feature_steps import Coordinates, straightened

_MOST_ROWS, _MOST_CELLS = 4000, 2**22
# A category has a flag for each of so many of its commonest codes.
_MOST_FLAGS = 32
# Of the rows at each end, which do not count in full towards a number's spread.
_TAIL = 0.02
_BINS_OF_A_TARGET = 8
# A class's variance is pulled towards that of all rows, as if by so many rows.
_ROWS_OF_DOUBT = 5


def fit_coordinates(problem: Problem, fold: Fold, most: int) -> Coordinates:
    """Of more than the `most`, those are kept whose mean or spread changes most with the target."""
    inputs = problem.train.inputs
    sample = fold.seen[spread_over(len(fold.seen), min(_MOST_ROWS, max(300, _MOST_CELLS // inputs.shape[1])))]
    cells = straightened(torch.from_numpy(inputs[sample]), torch.from_numpy(problem.bends)).numpy()
    ordered, cut = np.sort(cells, 0), int(_TAIL * len(cells))
    clipped = cells.clip(ordered[cut], ordered[-1 - cut])
    spread = np.where(ordered[cut] < ordered[-1 - cut], clipped.std(0, np.float64), cells.std(0, np.float64))
    is_flag = ((cells == 0) | (cells == 1)).all(0) | (ordered[0] == ordered[-1])
    scale = 1 / np.where(is_flag, 1, spread)

    pairs = [(column, -1) for column in range(inputs.shape[1]) if column not in problem.codes]
    for column in problem.codes:
        counts = np.bincount(cells[:, column].astype(np.intp))
        pairs += [(column, code) for code in np.argsort(-counts, kind="stable")[:_MOST_FLAGS] if counts[code]]
    columns, codes = np.array(pairs, np.int64).T
    by_column = {"bends": problem.bends, "centre": clipped.mean(0, np.float64), "scale": scale}
    tensors: Tensors = {name: one[columns].astype(np.float32) for name, one in by_column.items()}
    tensors |= {"columns": columns.copy(), "codes": codes.astype(np.float32)}
    if len(columns) > most:
        points = points_of(Coordinates(tensors), inputs, sample).numpy()
        relevance = _relevance(points, _groups(problem, sample))
        kept = np.sort(np.argsort(-relevance, kind="stable")[:most])
        tensors = {name: one[kept] for name, one in tensors.items()}
    return Coordinates(tensors)


def points_of(step: Coordinates, inputs: NDArray[np.float32], rows: NDArray[np.intp]) -> Tensor:
    parts = np.array_split(rows, 1 + len(rows) * inputs.shape[1] // _MOST_CELLS)
    return torch.cat([step(torch.from_numpy(inputs[part])) for part in parts])


def _groups(problem: Problem, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    targets = problem.train.targets[rows]
    if not problem.classes:
        targets = np.searchsorted(
            np.quantile(targets, np.linspace(0, 1, _BINS_OF_A_TARGET + 1)[1:-1]), targets
        )
    return np.unique(targets, return_inverse=True)[1]


def _relevance(points: NDArray[np.float32], groups: NDArray[np.intp]) -> NDArray[np.float64]:
    """How much better a Gaussian for each group fits a coordinate than one for all."""
    counts = np.bincount(groups)[:, None]
    members = csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    squares = members @ points**2 - (members @ points) ** 2 / counts
    overall = points.var(0, np.float64) + 1e-9
    within = (squares.clip(0) + _ROWS_OF_DOUBT * overall) / (counts + _ROWS_OF_DOUBT)
    # A rare flag has no variance in most groups, which says little.
    is_flag = ((points == 0) | (points == 1)).all(0)
    within = np.where(is_flag, (counts * within).sum(0) / len(groups), within)
    return (counts * np.log(overall / within)).sum(0)
