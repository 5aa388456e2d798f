"""What a model says about some rows: class probabilities, or a mixture of Gaussians. Both are in float64."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ans_tune.records import Reliability
from ans_tune.scoring import classification, regression
from ans_tune.scoring.margins import rests_of
from ans_tune.scoring.measures import scores_of
from ans_tune.sources.dataset import Dataset

_SIMULATIONS = 200
# The prior on the logarithm of a scaling. Without it, a few rows that are all right would drive a temperature to 0.
_SCALING_SPREAD = 0.5
_WIDEST_SCALING = 8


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

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.values[rows])

    def scaled(self, temperature: float) -> Self:
        """The predicted class stays the same."""
        return type(self)((self.values.clamp(min=1e-300).log() / temperature).softmax(-1))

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

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.means[:, rows], self.scales, self.weights)

    def scaled(self, factor: float) -> Self:
        """Stretched about its mean, so that the standard deviation grows by `factor`."""
        mean = self.mean
        return type(self)(mean + factor * (self.means - mean), factor * self.scales, self.weights)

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


def fit_scaling(prediction: Prediction, labels: Tensor, row_weights: NDArray[Any] | None = None) -> float:
    """The most probable temperature, or factor on the standard deviation, given these rows."""
    from scipy.optimize import minimize_scalar

    counts = 1.0 if row_weights is None else torch.tensor(row_weights)

    def cost(logarithm: float) -> float:
        fit = float((counts * prediction.scaled(math.exp(logarithm)).surprises(labels)).sum())
        return fit + (logarithm / _SCALING_SPREAD) ** 2 / 2

    return math.exp(minimize_scalar(cost, bounds=(-_WIDEST_SCALING, _WIDEST_SCALING)).x)


def assess(
    prediction: Prediction, labels: Tensor, scaling: float, row_weights: NDArray[Any] | None = None
) -> dict[str, float]:
    """The scores, those that scaling changes again as NAME_scaled, and what perfect calibration would score."""
    scaled, counts = prediction.scaled(scaling), None if row_weights is None else torch.tensor(row_weights)
    after = {
        f"{name}_scaled": score
        for name, score in scaled.scores(labels, counts).items()
        if name not in ("accuracy", "rmse")
    }
    floor = "ece_perfect" if isinstance(scaled, Probabilities) else "calibration_error_perfect"
    return prediction.scores(labels, counts) | after | {floor: scaled.calibration_floor()}


def assess_split(prediction: Prediction, dataset: Dataset, part: str, scaling: float) -> dict[str, float]:
    """`assess` on the validation or the test rows, by their weights, with the scores that the study asks for."""
    labels, weights = getattr(dataset, part).labels, dataset.weights.get(part)
    predicted = prediction.values if isinstance(prediction, Probabilities) else prediction.mean
    asked = scores_of(dataset.asked, predicted.numpy(), labels, weights, dataset.positive)
    return assess(prediction, torch.from_numpy(labels), scaling, weights) | asked


def scores_without_parts(prediction: Prediction, dataset: Dataset, scaling: float) -> list[dict[str, float]]:
    """The test scores with each part of the rows left out in turn. None if there are too few units for the parts."""
    found, weights = [], dataset.weights.get("test", np.ones(dataset.test.rows))
    for rows in rests_of(dataset.test.rows, dataset.units.get("test"), ordered=dataset.ordered):
        own, labels, counts = (
            prediction.take(torch.from_numpy(rows)),
            dataset.test.labels[rows],
            weights[rows],
        )
        plain, scaled = (
            one.scores(torch.from_numpy(labels), torch.from_numpy(counts))
            for one in (own, own.scaled(scaling))
        )
        predicted = own.values if isinstance(own, Probabilities) else own.mean
        asked = scores_of(dataset.asked, predicted.numpy(), labels, counts, dataset.positive)
        found.append(plain | {f"{name}_scaled": score for name, score in scaled.items()} | asked)
    return found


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
