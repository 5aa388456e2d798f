"""The design matrix that the linear models share."""

import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from ans_tune.classical.problem import Problem
from ans_tune.classical.tree_tensors import Tensors


class Design:
    """The rows as a matrix: a column of ones, the centred features, and a sparse flag for each code."""

    def __init__(self, problem: Problem, inputs: NDArray[np.float32]) -> None:
        self.coded = torch.tensor([*problem.codes], dtype=torch.long)
        self.first_rows = torch.tensor([0, *problem.codes.values()]).cumsum(0)[:-1]
        stds = problem.dataset.std
        self.scale = torch.tensor(np.repeat(1 / stds, inputs.shape[1] // len(stds)), dtype=torch.float32)
        self.scale[self.coded] = 0
        self.mean = torch.from_numpy(problem.train.inputs.mean(0, np.float64)).float()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # The array is read-only.
            cells = torch.from_numpy(inputs)
        self.dense = torch.ones(len(cells), 1 + cells.shape[1])
        self.dense[:, 1:].copy_(cells).sub_(self.mean).mul_(self.scale)
        flags = (cells[:, self.coded].long() + self.first_rows).numpy()
        self.flags = csr_array(
            (np.ones(flags.size, np.float32), flags.ravel(), np.arange(len(flags) + 1) * flags.shape[1]),
            (len(flags), sum(problem.codes.values())),
        )
        self.width = self.dense.shape[1] + self.flags.shape[1]

    def times(self, slopes: Tensor) -> Tensor:
        own, of_codes = slopes.tensor_split([self.dense.shape[1]])
        return (self.dense @ own).add_(torch.from_numpy(self.flags @ of_codes.numpy()))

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
