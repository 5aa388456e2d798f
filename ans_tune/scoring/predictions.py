"""What a model says about some rows: class probabilities, or a mixture of Gaussians. Both are in float64."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor

from ans_tune.records import Reliability
from ans_tune.scoring import classification, regression

_SIMULATIONS = 200


@dataclass(frozen=True)
class Probabilities:
    """Rows × classes."""

    values: Tensor

    @classmethod
    def mix(cls, parts: Sequence[Self], shares: Sequence[float]) -> Self:
        first, *others = (part.values * share for part, share in zip(parts, shares, strict=True))
        return cls(sum(others, first))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        return cls(torch.cat([batch.values.cpu() for batch in batches]))

    @property
    def outputs(self) -> Tensor:
        return self.values

    @property
    def predicted(self) -> NDArray[Any]:
        return self.values.numpy()

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.values[rows])

    def scores(self, labels: Tensor, row_weights: Tensor | None = None) -> dict[str, float]:
        scores = classification.summarise_rows(classification.row_scores(self.values, labels), row_weights)
        return {name: float(score) for name, score in scores.items() if name != "confidence"}

    def surprises(self, labels: Tensor) -> Tensor:
        """Each row's negative log-likelihood."""
        return -self.values.gather(-1, labels[:, None])[:, 0].clamp(min=1e-300).log()

    def errors(self, labels: Tensor) -> Tensor:
        """Each row's loss, by which ensembles are chosen."""
        return self.surprises(labels)

    def reliability(self, labels: Tensor) -> Reliability:
        confidence, correct, *_ = classification.row_scores(self.values, labels)
        bins = classification.bin_of(confidence)
        members = [bins == one for one in bins.unique()]
        stated, observed = (
            [float(values[rows].mean()) for rows in members] for values in (confidence, correct)
        )
        counts = [int(rows.sum()) for rows in members]
        return Reliability(stated, observed, counts, float(classification.ece(confidence, correct)))

    def calibration_floor(self) -> float:
        """The ECE that a model would score on average, were it right just as often as these confidences say."""
        confidence, generator = self.values.amax(-1), torch.Generator().manual_seed(0)
        draws = (torch.bernoulli(confidence, generator=generator) for _ in range(_SIMULATIONS))
        return sum(float(classification.ece(confidence, correct)) for correct in draws) / _SIMULATIONS


@dataclass(frozen=True)
class Mixture:
    """`means` are draws × rows. `scales` and `weights` are draws × 1."""

    means: Tensor
    scales: Tensor
    weights: Tensor

    @classmethod
    def mix(cls, parts: Sequence[Self], shares: Sequence[float]) -> Self:
        means, scales = (torch.cat([vars(part)[name] for part in parts]) for name in ("means", "scales"))
        weights = [part.weights * share for part, share in zip(parts, shares, strict=True)]
        return cls(means, scales, torch.cat(weights))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        means = torch.cat([batch.means.cpu() for batch in batches], 1)
        return cls(means, batches[0].scales.cpu(), batches[0].weights.cpu())

    @property
    def mean(self) -> Tensor:
        return (self.weights * self.means).sum(0)

    @property
    def std(self) -> Tensor:
        return (self.weights * (self.scales**2 + (self.means - self.mean) ** 2)).sum(0).sqrt()

    @property
    def outputs(self) -> Tensor:
        return torch.stack([self.mean, self.std], 1)

    @property
    def predicted(self) -> NDArray[Any]:
        return self.mean.numpy()

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.means[:, rows], self.scales, self.weights)

    def scores(self, targets: Tensor, row_weights: Tensor | None = None) -> dict[str, float]:
        scores = regression.summarise_rows(self._row_scores(targets), row_weights)
        return {name: float(score) for name, score in scores.items()}

    def surprises(self, targets: Tensor) -> Tensor:
        return -self._row_scores(targets)[1]

    def errors(self, targets: Tensor) -> Tensor:
        """Squared errors: the width is left to the scaling."""
        return (targets - self.mean) ** 2

    def calibration_floor(self) -> float:
        generator, rows = torch.Generator().manual_seed(0), self.means.shape[1]
        draws = (torch.rand(rows, generator=generator, dtype=torch.float64) for _ in range(_SIMULATIONS))
        return sum(float(regression.calibration_error(quantiles)) for quantiles in draws) / _SIMULATIONS

    def reliability(self, targets: Tensor) -> Reliability:
        quantiles, levels = self._row_scores(targets)[2], regression.LEVELS.tolist()
        covered, error = regression.coverage(quantiles).tolist(), regression.calibration_error(quantiles)
        return Reliability(levels, covered, [len(targets)] * len(levels), float(error))

    def _row_scores(self, targets: Tensor) -> Tensor:
        return regression.row_scores(self.means, self.scales, targets, self.weights)


Prediction = Probabilities | Mixture


def mix(parts: Sequence[Prediction], weights: Sequence[float] = ()) -> Prediction:
    """The mixture of several models' predictions for the same rows: an equal one, unless `weights` are given."""
    weights = weights or [1.0] * len(parts)
    return type(parts[0]).mix(parts, [weight / sum(weights) for weight in weights])  # type: ignore[arg-type]


def join(batches: Sequence[Prediction]) -> Prediction:
    return type(batches[0]).join(batches)  # type: ignore[arg-type]


def ensemble_size(ranked: Sequence[Prediction], labels: Tensor, units: NDArray[Any] | None = None) -> int:
    """How many of these, from the first, to mix: the most that are within a standard error of the best mixture.

    The first was picked for its score on the same rows, and so looks better than it is. Rows of one of the `units`
    count as one observation.
    """
    errors = torch.stack([mix(ranked[:count]).errors(labels) for count in range(1, len(ranked) + 1)])
    excess = errors - errors[errors.mean(1).argmin()]
    own = torch.arange(len(labels)) if units is None else torch.tensor(units).unique(return_inverse=True)[1]
    by_unit = torch.zeros_like(excess).index_add(1, own, excess - excess.mean(1, keepdim=True))
    tolerated = excess.mean(1) <= by_unit.norm(dim=1) / len(labels)
    return int(tolerated.nonzero().max()) + 1
