"""Corrects how sure a model is, as its held-out rows show. Only this module fits, applies or stores that."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ans_tune.scoring import classification
from ans_tune.scoring.margins import parts_of
from ans_tune.scoring.predictions import Mixture, Prediction, Probabilities
from ans_tune.scoring.threads import torch_threads

Kind = Literal["none", "temperature", "matrix"]

_PARTS = 5
# The prior on the logarithm of a scaling. Without it, a few rows that are all right would drive a temperature to 0.
_SCALING_SPREAD = 0.5
_WIDEST_SCALING = 8
# It works on a sample of so many rows × classes, which bounds its time.
_CELLS, _FEWEST_SAMPLED = 250_000, 2000
_ROWS_PER_CLASS_FOR_A_MATRIX = 20
# A tree's probability of 0 would otherwise swamp the other classes' rows of the matrix.
_LEAST_LOGARITHM = -20.0


class _Rows(NamedTuple):
    prediction: Prediction
    labels: Tensor
    weights: Tensor

    def take(self, rows: NDArray[Any]) -> "_Rows":
        chosen = torch.from_numpy(rows)
        return _Rows(self.prediction.take(chosen), self.labels[chosen], self.weights[chosen])


@contextlib.contextmanager
def _on_one_thread() -> Iterator[None]:
    """A fit is thousands of small steps. Beside workers, several threads would wait for one another at each."""
    import scipy.optimize  # noqa: F401 - it has a BLAS of its own, which can be limited only once it is loaded
    from threadpoolctl import threadpool_limits

    with torch_threads(1), threadpool_limits(1, "blas"):
        yield


class Calibrator(nn.Module):
    """`scaling` is the temperature, or the factor on the standard deviation, and changes no predicted class or mean.

    A `matrix` [W b] turns the log-probabilities z after the temperature into softmax((I + W)z + b), and may.
    """

    matrix: Tensor | None

    def __init__(self, scaling: float = 1.0, matrix: Sequence[Sequence[float]] = ()) -> None:
        super().__init__()
        self.scaling = scaling
        tensor = torch.tensor(matrix, dtype=torch.float64) if matrix else None
        self.register_buffer("matrix", tensor, persistent=False)
        self._without_part: list[tuple[NDArray[np.bool_], Calibrator]] = []

    @property
    def kind(self) -> Kind:
        return "matrix" if self.matrix is not None else "none" if self.scaling == 1 else "temperature"

    @classmethod
    @_on_one_thread()
    def fit(
        cls,
        held_out: Prediction,
        labels: Tensor,
        row_weights: NDArray[Any] | None = None,
        parts: NDArray[Any] | None = None,
    ) -> "Calibrator":
        """The kind that does best on each of the rows' `parts`, when it is fitted on the others."""
        count = len(labels)
        whole = _Rows(held_out, labels, torch.tensor(np.ones(count) if row_weights is None else row_weights))
        parts = parts_of(count, _PARTS, None, ordered=False) if parts is None else parts
        width = held_out.values.shape[1] if isinstance(held_out, Probabilities) else len(held_out.means)
        sample = np.random.default_rng(0).permutation(count)[: max(_FEWEST_SAMPLED, _CELLS // width)]
        sample = sample[np.argsort(parts[sample], kind="stable")]
        rows, own = whole.take(sample), parts[sample]
        if len(names := np.unique(own)) < 2:
            return cls()
        rests = [rows.take(own != part) for part in names]
        fitted: dict[Kind, list[Calibrator]] = {
            "none": [cls()] * len(names),
            "temperature": [cls(_fit_scaling(rest)) for rest in rests],
        }
        if isinstance(held_out, Probabilities) and len(sample) >= _ROWS_PER_CLASS_FOR_A_MATRIX * width:
            pairs = zip(fitted["temperature"], rests, strict=True)
            fitted["matrix"] = [_with_matrix(one.scaling, rest) for one, rest in pairs]
        kind = _choose(fitted, [rows.take(own == part) for part in names])
        if kind != "matrix":
            # A sample would miss the few large errors that set a regressor's width.
            scaled = whole if isinstance(held_out, Mixture) else rows
            return cls(_fit_scaling(scaled)) if kind == "temperature" else cls()
        calibrator = _with_matrix(_fit_scaling(rows), rows)
        calibrator._without_part = [
            (parts == part, one) for part, one in zip(names, fitted[kind], strict=True)
        ]
        return calibrator

    def forward(self, prediction: Prediction) -> Prediction:
        if isinstance(prediction, Mixture):
            mean, factor = prediction.mean, self.scaling
            means = mean + factor * (prediction.means - mean)
            return Mixture(means, factor * prediction.scales, prediction.weights)
        logits = _logits(prediction) / self.scaling
        if self.matrix is not None:
            matrix = self.matrix.to(logits.device)
            logits = logits + _matrix_inputs(logits) @ matrix[:, :-1].T + matrix[:, -1]
        return Probabilities(logits.softmax(-1))

    def out_of_fold(self, held_out: Prediction) -> Prediction:
        """For the rows that it was just fitted on, which a matrix would flatter. One number hardly does."""
        calibrated: Prediction = self(held_out)
        for rows, other in self._without_part:
            chosen = torch.from_numpy(rows)
            calibrated.outputs[chosen] = other(held_out.take(chosen)).outputs
        return calibrated

    def words(self, *, of_classes: bool) -> str:
        """What it does, as the object of a sentence."""
        if not of_classes and self.kind == "temperature":
            return f"a factor of {self.scaling:.3f} on the standard deviation"
        return {
            "none": "no scaling, since none did better in cross-validation",
            "temperature": f"a temperature of {self.scaling:.3f}",
            "matrix": f"matrix scaling after a temperature of {self.scaling:.3f}",
        }[self.kind]

    def stored(self) -> dict[str, Any]:
        """Its keys of model.json."""
        return {
            "scaling": self.scaling,
            "scaling_matrix": [] if self.matrix is None else self.matrix.tolist(),
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["scaling"], stored["scaling_matrix"])


def _choose(fitted: Mapping[Kind, Sequence[Calibrator]], parts: Sequence[_Rows]) -> Kind:
    """By the likelihood, among those that leave the ECE no worse than its noise.

    A matrix may change answers, so it must win by a standard error.
    """
    labels, weights = (torch.cat([getattr(part, key) for part in parts]) for key in ("labels", "weights"))
    losses, eces, noise = {}, dict.fromkeys(fitted, 0.0), 0.0
    for kind, calibrators in fitted.items():
        answers = [one(part.prediction) for one, part in zip(calibrators, parts, strict=True)]
        surprises = [one.surprises(part.labels) for one, part in zip(answers, parts, strict=True)]
        losses[kind] = weights * torch.cat(surprises)
        if isinstance(answers[0], Probabilities):
            confidence, correct, *_ = classification.row_scores(Probabilities.join(answers).values, labels)
            eces[kind] = float(classification.ece(confidence, correct, weights))
            noise = noise or float((weights * (confidence - correct)).norm()) / len(labels)
    chosen: Kind = "none"
    for kind in list(fitted)[1:]:
        gains = losses[chosen] - losses[kind]
        needed = float(gains.std()) / math.sqrt(len(gains)) if kind == "matrix" else 0.0
        if float(gains.mean()) > needed and eces[kind] <= eces["none"] + noise:
            chosen = kind
    return chosen


def _fit_scaling(rows: _Rows) -> float:
    """The most probable one, given these rows."""
    from scipy.optimize import minimize_scalar

    prediction, labels, weights = rows
    logits = _logits(prediction).T.contiguous() if isinstance(prediction, Probabilities) else None

    def cost(logarithm: float) -> float:
        if logits is None:
            surprises = Calibrator(math.exp(logarithm))(prediction).surprises(labels)
        else:
            surprises = -(logits / math.exp(logarithm)).log_softmax(0).gather(0, labels[None])[0]
        return float((weights * surprises).sum()) + (logarithm / _SCALING_SPREAD) ** 2 / 2

    bounds = -_WIDEST_SCALING, _WIDEST_SCALING
    return math.exp(minimize_scalar(cost, bounds=bounds).x)


def _with_matrix(scaling: float, rows: _Rows) -> Calibrator:
    """Structured matrix scaling (Berta, Holzmüller, Jordan and Bach, 2025).

    The ridge on each group of entries is its size over the rows: k/n on b and the diagonal, k(k − 1)/n on the rest.
    """
    from scipy.optimize import minimize

    assert isinstance(rows.prediction, Probabilities)
    logits = _logits(rows.prediction) / scaling
    count, classes = logits.shape
    inputs = nn.functional.pad(_matrix_inputs(logits), (0, 1), value=1)
    ridge = logits.new_full((classes, classes + 1), classes * (classes - 1))
    ridge.diagonal().fill_(classes)
    ridge[:, -1] = classes
    # In steps of about equal curvature, L-BFGS needs a few dozen.
    shares = logits.softmax(-1)
    unit = ((rows.weights[:, None] * shares * (1 - shares)).T @ inputs.square() + 2 * ridge).rsqrt()
    logits, truth = logits.T.contiguous(), nn.functional.one_hot(rows.labels, classes).T * rows.weights

    def cost(flat: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        matrix = torch.tensor(flat).view_as(unit) * unit
        logarithms = logits.addmm(matrix, inputs.T).log_softmax(0)
        slope = (logarithms.exp() * rows.weights - truth) @ inputs + 2 * ridge * matrix
        value = (ridge * matrix.square()).sum() - (truth * logarithms).sum()
        return float(value), (slope * unit).flatten().numpy()

    options = {"maxiter": 60, "ftol": 0.01 / count}
    found = minimize(cost, np.zeros(unit.numel()), jac=True, method="L-BFGS-B", options=options).x
    return Calibrator(scaling, (torch.tensor(found).view_as(unit) * unit).tolist())


def _logits(prediction: Probabilities) -> Tensor:
    return prediction.values.clamp(min=1e-300).log()


def _matrix_inputs(logits: Tensor) -> Tensor:
    return logits.log_softmax(-1).clamp(min=_LEAST_LOGARITHM)
