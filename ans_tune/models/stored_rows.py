"""The models that hold training rows, and predict by a row's distances to them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ans_tune.models.feature_steps import Saved

# Microseconds on two cores, for one row and one stored row: at any width, and for each coordinate or output.
_A_PAIR, _A_PRODUCT = 1.8e-3, 3e-5
# A step of so many numbers stays in a core's cache. The memory for a larger one is often mapped anew each time.
_CELLS = 2**17
# Smaller weights would be denormal numbers, on which a processor is many times slower.
_LEAST_LOG_WEIGHT = -60.0
# Added to a squared distance. It hides the rounding near 0, which a root would magnify.
_BLUR = 1e-4
# A kernel's sum is off by about the length of its coefficients times the rounding, and so by 1e-4 at this in 32 bits.
_LONGEST_IN_32_BITS = 300.0


def pair_microseconds(products: int) -> float:
    return _A_PAIR + _A_PRODUCT * products


def needs_64_bits(coefficients: Tensor) -> bool:
    """A close fit has large ones that nearly cancel. In 32 bits a row's answer would depend on the rows beside it."""
    return float(coefficients.norm(dim=0).max()) > _LONGEST_IN_32_BITS


def in_chunks(function: Callable[[Tensor], Tensor], points: Tensor, cells_a_row: int) -> Tensor:
    if torch.compiler.is_compiling():
        return function(points)
    return torch.cat([function(chunk) for chunk in points.split(max(16, _CELLS // cells_a_row))])


def squared_distances(points: Tensor, rows: Tensor, lengths: Tensor) -> Tensor:
    """`lengths` are those of the `rows`, squared."""
    return torch.addmm(lengths, points, rows.T, alpha=-2).add_(points.square().sum(1, True)).clamp_(min=0)


class StoredRows(nn.Module):
    rows: Tensor
    lengths: Tensor

    def __init__(self, tensors: Saved, *names: str) -> None:
        super().__init__()
        for name in ("rows", *names):
            self.register_buffer(name, torch.as_tensor(tensors[name]))
        self.register_buffer("lengths", self.rows.square().sum(1), persistent=False)

    def distances(self, points: Tensor) -> Tensor:
        """Squared."""
        return squared_distances(points, self.rows.to(points.dtype), self.lengths)


class Neighbours(StoredRows):
    """The mean of the rows' `targets`, or each class's share of them.

    A row counts by its entry of `counts`, times (its squared distance + `reach`) to the minus `power`. Unlike a count
    of the nearest few, that does not hang on which of two equally near rows comes first.
    """

    targets: Tensor
    counts: Tensor
    reach: Tensor
    power: Tensor

    def __init__(self, tensors: Saved, classes: int) -> None:
        super().__init__(tensors, "targets", "counts", "reach", "power")
        self._classes = classes

    def forward(self, points: Tensor) -> Tensor:
        def predict(chunk: Tensor) -> Tensor:
            return self.votes(log_ratios(self.distances(chunk), self.reach), self.power)

        return in_chunks(predict, points, len(self.rows)).double()

    def votes(self, ratios: Tensor, power: Tensor | float) -> Tensor:
        weights = (ratios * -power).clamp_(min=_LEAST_LOG_WEIGHT).exp_().mul_(self.counts)
        if not self._classes:
            return weights @ self.targets[:, None] / weights.sum(1, True)
        votes = weights.new_zeros(weights.shape[0], self._classes)
        votes = votes.scatter_add(1, self.targets.expand_as(weights), weights)
        return votes / votes.sum(1, True)


def log_ratios(distances: Tensor, reach: Tensor | float) -> Tensor:
    """Of each distance to the least of its row, both lengthened by the `reach`."""
    logs = (distances + reach).log_()
    return logs.sub_(logs.amin(1, True))


class KernelRidge(StoredRows):
    """`base` plus the rows' `coefficients`, each times its likeness to the point as the `metric` maps that."""

    metric: Tensor
    coefficients: Tensor
    base: Tensor
    smooth: Tensor

    def __init__(self, tensors: Saved) -> None:
        super().__init__(tensors, "metric", "coefficients", "base", "smooth")
        self._is_smooth = bool(self.smooth)
        if needs_64_bits(self.coefficients):
            self.lengths = self.rows.double().square().sum(1)

    def forward(self, points: Tensor) -> Tensor:
        points, coefficients = (
            one.to(self.lengths.dtype) for one in (points @ self.metric, self.coefficients)
        )

        def predict(chunk: Tensor) -> Tensor:
            return likeness(lengths_of(self.distances(chunk)), self._is_smooth) @ coefficients

        return in_chunks(predict, points, len(self.rows)).double() + self.base


def lengths_of(distances: Tensor) -> Tensor:
    """From squared ones, which it overwrites."""
    return distances.add_(_BLUR).sqrt_().clamp_(max=-_LEAST_LOG_WEIGHT)


def likeness(lengths: Tensor, smooth: bool) -> Tensor:
    """Laplace's kernel or, if `smooth`, Matérn's of order 5/2."""
    decay = lengths.neg().exp_()
    return decay.mul_((lengths / 3).add_(1).mul_(lengths).add_(1)) if smooth else decay
