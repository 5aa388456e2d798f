"""A linear support vector machine, the one model that reads a text's n-grams as they are.

They stay sparse, beside an encoder's features and a table's other columns. For regression it is a ridge model.
"""

import time
import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import optimize, sparse
from sklearn.svm import LinearSVC, LinearSVR

from ans_tune.classical.problem import Clock, Fit, Fold, Problem
from ans_tune.classical.tree_tensors import Tensors

_MOST_PASSES, _FEWEST_PASSES, _TOLERANCE = 20, 3, 0.1
# A first guess, until a fold has been timed.
_SECONDS_A_PRODUCT = 1e-9
_MOST_ROWS_SCALED = 5000
# Of a table's other features, beside a text's, which have a length of 1 in all.
_PLAIN_SCALE = 0.3
# The margin of a class that a fold has no row of.
_NEVER = -2.0


class _Design:
    """The rows as one sparse matrix: the dense features that are used, a flag for each code, and the n-grams."""

    def __init__(self, problem: Problem, settings: dict[str, Any]) -> None:
        dataset, layout = problem.dataset, problem.dataset.layout
        self._codes, self._bags = layout.codes, layout.bags if settings["svm.ngrams"] else ()
        self._scale = np.zeros(problem.train.inputs.shape[1], np.float32)
        plain = [*layout.numbers, *layout.flags] if layout.columns or layout.embedded else slice(None)
        stds = np.repeat(dataset.std, len(self._scale) // len(dataset.std))
        self._scale[plain] = _PLAIN_SCALE / stds[plain]
        self._mean = np.repeat(dataset.mean, len(self._scale) // len(dataset.mean)).astype(np.float32)
        for run in layout.embedded:
            self._scale[run] = settings["svm.embedding"] / len(run) ** 0.5
        self._dense, self._ngrams = np.flatnonzero(self._scale), settings["svm.ngrams"]

    def matrix(self, inputs: NDArray[np.float32]) -> sparse.csr_array:
        dense, rows = self._dense, len(inputs)
        parts = [sparse.csr_array((inputs[:, dense] - self._mean[dense]) * self._scale[dense])]
        for place, count in self._codes.items():
            parts.append(_spread(inputs[:, [place]], np.full((rows, 1), _PLAIN_SCALE), count))
        for bag in self._bags:
            parts.append(_spread(inputs[:, bag.indices], self._ngrams * inputs[:, bag.weights], bag.terms))
        whole = sparse.hstack(parts, "csr", np.float64)
        return sparse.csr_array(
            (whole.data, whole.indices.astype(np.int32), whole.indptr.astype(np.int32)), whole.shape
        )

    def tensors(self, slopes: NDArray[Any], base: NDArray[Any]) -> Tensors:
        """Those of a `Linear`, for inputs as the data hold them."""
        own, table, ngrams = np.split(slopes, np.cumsum([len(self._dense), sum(self._codes.values())]))
        full = np.zeros((len(self._scale), slopes.shape[1]), np.float32)
        full[self._dense] = own * self._scale[self._dense, None]
        starts = np.cumsum([0, *(bag.terms for bag in self._bags)])
        bags = [
            (bag.indices.start, len(bag.indices), first)
            for bag, first in zip(self._bags, starts, strict=False)
        ]
        return {
            "slopes": full,
            "base": base - self._mean.astype(np.float64) @ full,
            "coded": np.array([*self._codes], np.int64),
            "first_rows": np.cumsum([0, *self._codes.values()])[:-1],
            "table": np.ascontiguousarray(_PLAIN_SCALE * table, np.float32),
            "bags": np.array(bags, np.int64).reshape(-1, 3),
            "ngrams": np.ascontiguousarray(self._ngrams * ngrams, np.float16),
        }


def _spread(indices: NDArray[Any], weights: NDArray[Any], width: int) -> sparse.csr_array:
    filled = weights != 0
    ends = np.concatenate([[0], filled.sum(1).cumsum()])
    return sparse.csr_array((weights[filled], indices[filled].astype(np.int32), ends), (len(indices), width))


def fit(problem: Problem, settings: dict[str, Any], clock: Clock) -> Fit:
    design = _Design(problem, settings)
    train = design.matrix(problem.train.inputs)
    held = train if problem.validation is problem.train else design.matrix(problem.validation.inputs)
    sums, models = np.zeros((held.shape[0], problem.logits)), []
    seconds_a_pass = _SECONDS_A_PRODUCT * train.nnz * problem.logits
    for index, fold in enumerate(problem.folds):
        started = time.monotonic()
        affordable = clock.left() / (len(problem.folds) - index) / max(seconds_a_pass, 1e-9)
        passes = int(np.clip(affordable, _FEWEST_PASSES, _MOST_PASSES))
        slopes, base = _solve(problem, train, fold, settings["svm.c"], passes)
        models.append((slopes, base))
        sums[fold.held_out] = held[fold.held_out] @ slopes + base
        seconds_a_pass = (time.monotonic() - started) / passes
    factor = _factor_to_logits(problem, sums) if problem.classes else 1.0
    return Fit(
        [design.tensors(factor * slopes, factor * base) for slopes, base in models],
        problem.predictions(factor * sums),
    )


def _solve(
    problem: Problem, train: sparse.csr_array, fold: Fold, c: float, passes: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Features × logits slopes, and the base. A few passes of dual coordinate descent are nearly as good as all."""
    targets, weights = problem.train.targets[fold.seen], problem.train.weights[fold.seen]
    slopes, base = np.zeros((train.shape[1], problem.logits)), np.full(problem.logits, _NEVER)
    seen = np.unique(targets)
    if problem.classes and len(seen) < 2:
        return slopes, problem.constant(fold)
    shared = {"C": c, "dual": True, "max_iter": passes, "tol": _TOLERANCE, "random_state": 0}
    solver = (
        LinearSVC(**shared) if problem.classes else LinearSVR(loss="squared_epsilon_insensitive", **shared)
    )
    with warnings.catch_warnings(action="ignore"):  # It is not meant to converge.
        solver.fit(train[fold.seen], targets, weights)
    found, offsets = np.atleast_2d(solver.coef_).T, solver.intercept_
    if problem.logits == 1:
        return found, offsets
    signs = np.array([-1, 1]) if len(seen) == 2 else 1
    slopes[:, seen], base[seen] = found * signs, offsets * signs
    return slopes, base


def _factor_to_logits(problem: Problem, margins: NDArray[np.float64]) -> float:
    rows = slice(None, None, 1 + len(margins) // _MOST_ROWS_SCALED)
    own, targets = torch.from_numpy(margins[rows]), torch.tensor(problem.validation.targets[rows])
    own = torch.cat([torch.zeros_like(own), own], 1) if problem.logits == 1 else own

    def loss(factor: float) -> float:
        return float(torch.nn.functional.cross_entropy(factor * own, targets))

    return float(optimize.minimize_scalar(loss, bounds=(0.1, 15), options={"xatol": 0.02}).x)
