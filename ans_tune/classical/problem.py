"""What every family is given to fit, and what it hands back."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ans_tune.classical.tree_tensors import Tensors
from ans_tune.models.classical import from_logits
from ans_tune.sources.dataset import Dataset

_LEAST_PROBABILITY = 1e-12
# So much of a trial's time is counted in the processor's seconds, so that it learns something under any load.
_ASSURED_SECONDS = 1.0


class Rows(NamedTuple):
    """`inputs` are flat. A regression's `targets` are standardised."""

    inputs: NDArray[np.float32]
    targets: NDArray[Any]
    weights: NDArray[np.float64]


class Fold(NamedTuple):
    """Indices of the training rows that a model learns from, and of the validation rows that it predicts."""

    seen: NDArray[np.intp]
    held_out: NDArray[np.intp]


class Fit(NamedTuple):
    """A model for each fold, and for each validation row its probabilities or its standardised prediction."""

    models: list[Tensors]
    held_out: NDArray[np.float64]


class Clock:
    """The time that a trial has left. Looking at it also tells the worker that the trial is alive."""

    def __init__(self, seconds: float, on_step: Callable[[], None]) -> None:
        self._end, self._on_step = time.monotonic() + seconds, on_step
        self._assured, self._first_look = min(seconds, _ASSURED_SECONDS), 0.0

    def left(self) -> float:
        self._on_step()
        self._first_look = self._first_look or time.thread_time()
        return max(self._end - time.monotonic(), self._assured + self._first_look - time.thread_time())


class Problem:
    """A single validation split is one fold."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.classes, self.codes = dataset, dataset.classes, dataset.layout.codes
        self.logits = self.classes if self.classes > 2 else 1
        self.train = self._rows("train")
        self.bends = np.isin(np.arange(self.train.inputs.shape[1]), dataset.layout.bent).astype(np.float32)
        if dataset.folds is None:
            self.validation = self._rows("validation")
            self.folds = [Fold(np.arange(dataset.train.rows), np.arange(dataset.validation.rows))]
        else:
            self.validation = self.train
            self.folds = [
                Fold(np.flatnonzero(dataset.folds != fold), np.flatnonzero(dataset.folds == fold))
                for fold in range(dataset.fold_count or 0)
            ]

    def constant(self, fold: Fold) -> NDArray[np.float64]:
        """The best logits, or prediction, that ignore the inputs. A class that is absent counts as half a row."""
        targets, weights = self.train.targets[fold.seen], self.train.weights[fold.seen]
        if not self.classes:
            return np.array([np.average(targets, weights=weights)])
        counts = np.bincount(targets, weights, self.classes)
        logits = np.log(np.where(counts > 0, counts, 0.5))
        return np.diff(logits) if self.classes == 2 else logits - logits.mean()

    def log_priors(self, fold: Fold) -> NDArray[np.float64]:
        """The same with a logit for each class, even of two."""
        return np.append(0, self.constant(fold)) if self.classes == 2 else self.constant(fold)

    def predictions(self, sums: NDArray[Any]) -> NDArray[np.float64]:
        """From logits, or from a regressor's outputs."""
        sums = sums.astype(np.float64)
        return from_logits(torch.from_numpy(sums)).numpy() if self.classes else sums

    def loss(self, held_out: NDArray[np.float64]) -> float:
        """The log loss or the squared error of the validation rows' predictions."""
        _, targets, weights = self.validation
        if not self.classes:
            return float(np.average((held_out[:, 0] - targets) ** 2, weights=weights))
        right = held_out[np.arange(len(targets)), targets]
        return float(np.average(-np.log(right.clip(_LEAST_PROBABILITY)), weights=weights))

    def squared_error(self, predicted: Tensor, rows: NDArray[np.intp]) -> float:
        """Summed over these validation rows. Of classes, their flags are predicted."""
        errors, targets = predicted.numpy().astype(np.float64), self.validation.targets[rows]
        errors[np.arange(len(rows)), targets if self.classes else 0] -= 1 if self.classes else targets
        return float(np.square(errors).sum(1) @ self.validation.weights[rows])

    def losses_by_trust(
        self, evidence: Tensor, prior: Tensor, rows: NDArray[np.intp], trusts: Sequence[float]
    ) -> list[float]:
        """The log loss of these validation rows, summed, for each factor on the `evidence` for their classes."""
        targets, weights = (torch.from_numpy(array[rows]) for array in self.validation[1:])
        evidence, prior, places = evidence.float(), prior.float(), targets[:, None].long()
        return [
            -float(
                (trust * evidence + prior).log_softmax(1).gather(1, places)[:, 0].double() @ weights.double()
            )
            for trust in trusts
        ]

    def _rows(self, part: str) -> Rows:
        dataset = self.dataset
        inputs, labels = getattr(dataset, part)
        targets = labels if self.classes else (labels - dataset.target_mean) / dataset.target_std
        flat = np.ascontiguousarray(inputs.reshape(len(labels), -1), np.float32)
        return Rows(flat, targets, dataset.weights.get(part, np.ones(len(labels))))


def spread_over(count: int, most: int) -> slice:
    """At most so many of `count` rows, evenly spaced."""
    return slice(0, count, -(-count // max(most, 1)) or 1)
