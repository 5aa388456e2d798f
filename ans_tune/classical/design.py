"""The design matrix that the linear models share."""

import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from ans_tune.classical.problem import Problem
from ans_tune.classical.tree_tensors import Tensors
from ans_tune.models.feature_steps import Straightened

# So that a large table is not copied whole several times.
_ROWS_A_STEP = 4096


class Design:
    """The rows as a matrix: a column of ones, the centred features, and a sparse flag for each code."""

    def __init__(self, problem: Problem, inputs: NDArray[np.float32], step: Straightened | None) -> None:
        self.coded = torch.tensor([*problem.codes], dtype=torch.long)
        self.first_rows = torch.tensor([0, *problem.codes.values()]).cumsum(0)[:-1]
        stds = problem.dataset.std
        self.scale = torch.tensor(np.repeat(1 / stds, inputs.shape[1] // len(stds)), dtype=torch.float32)
        self.scale[self.coded] = 0
        self.mean = torch.from_numpy(problem.train.inputs.mean(0, np.float64)).float()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # The array is read-only.
            cells = torch.from_numpy(inputs)
        self.dense = torch.ones(len(cells), 1 + cells.shape[1])
        for own, given in zip(self.dense.split(_ROWS_A_STEP), cells.split(_ROWS_A_STEP), strict=True):
            own[:, 1:].copy_(step(given) if step else given).sub_(self.mean).mul_(self.scale)
        flags = (cells[:, self.coded].long() + self.first_rows).numpy()
        self.flags = csr_array(
            (np.ones(flags.size, np.float32), flags.ravel(), np.arange(len(flags) + 1) * flags.shape[1]),
            (len(flags), sum(problem.codes.values())),
        )
        self.width = self.dense.shape[1] + self.flags.shape[1]

    def times(self, slopes: Tensor, rows: NDArray[np.intp] | None = None) -> Tensor:
        own, of_codes = slopes.tensor_split([self.dense.shape[1]])
        dense, flags = (self.dense, self.flags) if rows is None else (self.dense[rows], self.flags[rows])
        return (
            (dense @ own).add_(torch.from_numpy(flags @ of_codes.numpy())) if len(of_codes) else dense @ own
        )

    def transposed_times(self, residuals: Tensor, *, squared: bool = False) -> Tensor:
        own = (residuals.T @ (self.dense.square() if squared else self.dense)).T
        return torch.cat([own, torch.from_numpy(self.flags.T @ residuals.numpy())])

    def cells(self, rows: NDArray[np.intp], features: Tensor) -> Tensor:
        """A dense part of the matrix. `features` are in rising order."""
        own, width = features.numpy(), self.dense.shape[1]
        flags = self.flags[rows][:, own[own >= width] - width].toarray()
        return torch.from_numpy(np.hstack([self.dense.numpy()[np.ix_(rows, own[own < width])], flags]))

    def tensors(self, slopes: Tensor) -> Tensors:
        """For inputs as the data hold them."""
        own = slopes[1 : self.dense.shape[1]] * self.scale[:, None]
        tensors = {"slopes": own, "base": slopes[0].double() - self.mean.double() @ own.double()}
        tensors |= {
            "coded": self.coded,
            "first_rows": self.first_rows,
            "table": slopes[self.dense.shape[1] :],
        }
        return {name: tensor.contiguous().numpy() for name, tensor in tensors.items()}


class Designs:
    """Of the `train` rows and of the `held_out` ones."""

    def __init__(self, problem: Problem, *, straight: bool) -> None:
        self._step = step = (
            Straightened({"bends": problem.bends}) if straight and problem.bends.any() else None
        )
        self._problem, self.train = problem, Design(problem, problem.train.inputs, step)
        is_folded = problem.validation is problem.train
        self.held_out = self.train if is_folded else Design(problem, problem.validation.inputs, step)

    def predictions(self, slopes: Tensor) -> NDArray[np.float64]:
        """Of the held-out rows, from `slopes` of features × (folds × logits)."""
        problem = self._problem
        held_out = np.zeros((len(problem.validation.targets), problem.classes or 1))
        for fold, own in zip(problem.folds, slopes.split(problem.logits, 1), strict=True):
            held_out[fold.held_out] = problem.predictions(self.held_out.times(own, fold.held_out).numpy())
        return held_out

    def models(self, slopes: Tensor) -> list[Tensors]:
        step = self._step.tensors() if self._step else {}
        return [self.train.tensors(own) | step for own in slopes.split(self._problem.logits, 1)]
