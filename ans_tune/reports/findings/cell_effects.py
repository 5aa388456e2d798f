"""What a heatmap's cells score with the other settings held equal, and whether one is measurably the best.

In a search, a cell's plain mean mostly shows which other settings its few trials happened to have.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.reports.findings.scores import Score
from ans_tune.spec.space import Dimension, Range, Space

_Numbers = NDArray[np.float64]
_MOST_LEVELS, _MOST_KNOTS, _TRIALS_PER_KNOT = 8, 12, 6
_MOST_CELLS_FITTED = 400
_ROUNDS = 40
# Fewer trials cannot tell one setting's effect from another's. Their means get an eighth of the colours.
_LEAST_TRIALS, _PALENESS = 6, 8
# These are shares of the scores' variance.
_LEAST_NOISE, _NEGLIGIBLE = 1e-10, 1e-12
_CONFIDENCE = 0.975
_LEAST_COLOURED_SHARE = 0.05


class Effects(NamedTuple):
    """`values` are by cell, and None where the plain means are shown.

    `others` are the settings that differ from cell to cell. With too few trials, no `values` can hold them equal.
    `best` are the cells that beat every other by more than chance. Differences under `resolution` mean little.
    """

    values: list[float] | None
    others: list[str]
    best: list[int]
    resolution: float = 0.0


class _Estimate(NamedTuple):
    """The cells' errors are `shared` @ one standard normal vector, plus independent ones of variance `own`."""

    values: _Numbers
    shared: _Numbers
    own: _Numbers
    noise: float
    freedom: float


def measure_effects(
    cells: dict[tuple[int, int], list[Score]],
    space: Space,
    axes: Sequence[str],
    better: str | None,
    barred: Collection[int] = (),
) -> Effects:
    """`cells` are by column and row. Those whose places are `barred` do not compete to be the best."""
    scores = [score for own in cells.values() for score in own]
    values = np.array([score.value for score in scores])
    if len(cells) < 2 or values.min() == values.max():
        return Effects(None, [], [])
    size = float(np.abs(values).max())  # Squaring a diverged loss would overflow.
    centre, spread = float((values / size).mean()), float((values / size).std())
    standard = (values / size - centre) / spread
    cell_of = np.repeat(np.arange(len(cells)), [len(own) for own in cells.values()])

    terms = {
        name: own
        for name, dimension in space.dimensions.items()
        if name not in axes
        and (own := _terms([one.trial.params.get(name, ...) for one in scores], dimension))
    }
    terms["seed"] = _terms([str(one.trial.params.get("seed")) for one in scores], None) * ("seed" not in axes)
    uneven = {
        name for name, own in terms.items() if own and np.abs(_means(np.hstack(own), cell_of)).max() > 1e-9
    }
    if uneven <= {"seed"}:
        even = [term for name, own in terms.items() if name not in uneven for term in own]
        return Effects(None, [], _measurably_best(_plain_means(standard, cell_of, even), better, barred))
    del terms["seed"]
    if len(scores) < _LEAST_TRIALS:
        return Effects(None, list(terms), [], _PALENESS * float(np.ptp(values)))
    found = _held_equal(
        standard, cell_of, np.array(list(cells)), [one for own in terms.values() for one in own]
    )
    adjusted = np.clip((found.values * spread + centre) * size, values.min(), values.max())
    resolution = max(math.sqrt(found.noise), _LEAST_COLOURED_SHARE) * spread * size
    return Effects(adjusted.tolist(), list(terms), _measurably_best(found, better, barred), resolution)


def _terms(values: Sequence[object], dimension: Dimension | None) -> list[_Numbers]:
    """Blocks of columns that can draw a setting's effect, from a line to fine detail. `...` is a setting not used.

    They are centred on the trials that use it, so a setting that belongs to one method leaves that method's effect.
    """
    used = [value for value in values if value is not ...]
    levels = {value: index for index, value in enumerate(dict.fromkeys(used))}
    if len(levels) < 2:
        return []
    blocks = []
    if is_numeric := all(type(value) in (int, float) for value in levels):
        numbers = np.array(used, float)
        if not isinstance(dimension, Range):
            numbers = np.unique(numbers, return_inverse=True)[1].astype(float)
        elif dimension.log:
            numbers = np.log(numbers)
        place = 2 * (numbers - numbers.min()) / np.ptp(numbers) - 1
        curves = np.polynomial.legendre.legvander(place, 4)
        blocks += [curves[:, 1:2], curves[:, 2:3], curves[:, 3:]]
    if not is_numeric or len(levels) <= _MOST_LEVELS:
        blocks = [*blocks[:1], np.eye(len(levels))[[levels[value] for value in used]]]
    else:
        count = min(max(len(used) // _TRIALS_PER_KNOT, 6), _MOST_KNOTS)
        knots = np.unique(np.quantile(place, np.linspace(0, 1, count)))
        blocks.append(np.column_stack([np.interp(place, knots, peak) for peak in np.eye(len(knots))]))
    uses = np.array([value is not ... for value in values])
    terms = [np.zeros((len(values), block.shape[1])) for block in blocks]
    for term, block in zip(terms, blocks, strict=True):
        term[uses] = block - block.mean(0)
    return terms


def _means(columns: _Numbers, cell_of: NDArray[np.intp]) -> _Numbers:
    """`cell_of` is in order, and skips no cell."""
    counts = np.bincount(cell_of)
    return np.asarray((np.add.reduceat(columns, counts.cumsum() - counts).T / counts).T)


def _plain_means(scores: _Numbers, cell_of: NDArray[np.intp], terms: list[_Numbers]) -> _Estimate:
    """The `terms` are alike in every cell, so what they explain is no noise between cells."""
    means, counts = _means(scores, cell_of), np.bincount(cell_of)
    left, freedom = scores - means[cell_of], len(scores) - len(counts)
    if terms:
        weights, _, rank, _ = np.linalg.lstsq(columns := np.hstack(terms), left, rcond=None)
        left, freedom = left - columns @ weights, freedom - int(rank)
    noise = float(left @ left) / max(freedom, 1)
    # With one trial a cell and nothing else varied, the scores can only be taken as they are.
    freedom_of_test = math.inf if len(scores) == len(counts) else freedom
    return _Estimate(means, np.zeros((len(means), 0)), noise / counts, noise, freedom_of_test)


def _held_equal(
    scores: _Numbers, cell_of: NDArray[np.intp], places: NDArray[np.intp], terms: list[_Numbers]
) -> _Estimate:
    """A score is the sum of its column's, its row's and its cell's effect, and of each other setting's."""
    count, is_small = len(places), len(places) <= _MOST_CELLS_FITTED
    labels = [*places.T, *[np.arange(count)] * is_small]
    of_cells = [(label[:, None] == np.unique(label)).astype(float) for label in labels]
    of_cells = [block - block[cell_of].mean(0) for block in of_cells]
    blocks = [*(block[cell_of] for block in of_cells), *terms]
    weights, root, noise, freedom = _regress(scores, blocks)
    columns = np.hstack(of_cells)
    values, shared = columns @ weights[: columns.shape[1]], columns @ root[: columns.shape[1]]
    if is_small:
        return _Estimate(values, shared, np.zeros(count), noise, freedom)
    left = _means(scores - np.hstack(blocks) @ weights, cell_of)
    return _Estimate(values + left, shared, noise / np.bincount(cell_of), noise, freedom)


def _regress(scores: _Numbers, blocks: list[_Numbers]) -> tuple[_Numbers, _Numbers, float, float]:
    """The weights, a root of their covariance, the noise's variance and its degrees of freedom.

    This is ridge regression with a penalty for each block, set by MacKay's evidence rule. A block that explains no
    more than chance would is shrunk to nothing.
    """
    columns = np.hstack(blocks)
    block_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    gram, moments = columns.T @ columns, columns.T @ scores
    variances, noise = np.full(len(blocks), 1 / len(blocks)), 0.5
    for _ in range(_ROUNDS):
        kept = np.flatnonzero(variances[block_of] > _NEGLIGIBLE)
        scale = np.sqrt(variances[block_of[kept]])
        strengths, directions = np.linalg.eigh(gram[np.ix_(kept, kept)] * np.outer(scale, scale) / noise)
        unit_root = directions / np.sqrt(1 + strengths.clip(0))
        root = np.zeros((len(block_of), len(kept)))
        root[kept] = unit_root * scale[:, None]
        weights = root @ (root.T @ moments) / noise
        spent = np.bincount(block_of[kept], 1 - (unit_root**2).sum(1), len(blocks)).clip(0)
        left, freedom = scores - columns @ weights, len(scores) - 1 - float(spent.sum())
        noise = max(float(left @ left) / max(freedom, 0.1), _LEAST_NOISE)
        # The added half makes a block prove itself, where noise would explain the scores as well.
        variances = np.bincount(block_of, weights**2, len(blocks)) / (spent + 0.5)
    return weights, root, noise, freedom


def _measurably_best(found: _Estimate, better: str | None, barred: Collection[int]) -> list[int]:
    """The leader, with any that tie, if a t-test puts it above each of the others."""
    from scipy.special import stdtrit

    if not better or found.freedom < 1 or len(barred) == len(found.values):
        return []
    gains = found.values * (1 if better == "higher" else -1)
    gains[list(barred)] = -math.inf
    leader = int(gains.argmax())
    gaps = gains[leader] - gains
    errors = np.sqrt(((found.shared - found.shared[leader]) ** 2).sum(1) + found.own + found.own[leader])
    ties = gaps <= 1e-12
    clear = gaps > stdtrit(min(found.freedom, 1e6), _CONFIDENCE) * errors
    is_fitted = found.shared.size > 0  # A fit ties cells that it cannot tell apart.
    if ties.all() or not (ties | clear).all() or (is_fitted and ties.sum() > 1):
        return []
    return [int(cell) for cell in np.flatnonzero(ties)]
