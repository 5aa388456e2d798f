"""How unusual a row is, beside those that a model was trained on.

It is told from summaries of many rows: each column's extremes, each category's share, the known words, and a mean
with the main directions around it. No row is kept.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ans_tune.inference.description import Interface
from ans_tune.scoring.conformal import Floats
from ans_tune.sources.dataset import Dataset
from ans_tune.tables.cells import words
from ans_tune.tables.column_schema import CategoryColumn, NumberColumn
from ans_tune.tables.features import Layout, category_count
from ans_tune.tables.number_features import bent, unbent
from ans_tune.tables.table import Table
from ans_tune.tables.texts import unknown_shares

Tensors = dict[str, NDArray[Any]]

_MOST_DIRECTIONS, _ROWS_A_DIRECTION, _MOST_STORED = 64, 10, 500_000
_MOST_ROWS, _CELLS_FITTED, _CELLS_AT_ONCE, _MOST_PATTERNED = 20_000, 5_000_000, 2**21, 4096
# Of the mean variance. Without it, a direction in which no training row varies would outweigh all others.
_LEAST_VARIANCE = 0.02
# The share of held-out rows that lie beyond a measure's tail.
_TAIL = 0.005
# The `stretch` and the `least_reach` of a text's share of unknown words.
_OF_WORDS = 1.5, 0.3
_SQUARES = 8
MOST_CAUSES = 3


class Scored(NamedTuple):
    """`shares` are of the held-out rows that were less unusual than each row.

    For the first few rows that are `far` outside, `causes` name the column, or are empty where it is the whole row.
    """

    shares: Floats
    far: NDArray[np.intp]
    causes: list[str]


class _Measure(Protocol):
    """One way in which a row can be unusual.

    A row is far outside from `stretch` times as far above the median as the tail is, and at least `least_reach`.
    """

    stretch: float
    least_reach: float
    names: list[str]

    def fit(self, rows: NDArray[Any]) -> Tensors: ...

    def __call__(self, rows: NDArray[Any], fitted: Tensors) -> NDArray[Any]:
        """Rows × `names`."""


class _Range:
    """How far each number lies outside its training range, in widths of that range."""

    stretch, least_reach = 2.0, 0.5

    def __init__(self, places: dict[str, int], are_bent: bool) -> None:
        self.names, self._places, self._are_bent = list(places), np.array([*places.values()]), are_bent

    def _numbers(self, rows: NDArray[Any]) -> Floats:
        values = rows[:, self._places].astype(np.float64)
        return unbent(values) if self._are_bent else values

    def fit(self, rows: NDArray[Any]) -> Tensors:
        low, high = self._numbers(np.stack([rows.min(0), rows.max(0)]))
        return {"low": low, "high": high, "width": np.where(high > low, high - low, np.maximum(abs(high), 1))}

    def __call__(self, rows: NDArray[Any], fitted: Tensors) -> Floats:
        values = self._numbers(rows)
        return np.maximum(np.maximum(fitted["low"] - values, values - fitted["high"]), 0) / fitted["width"]


class _Rarity:
    """Minus the logarithm of the share of training rows that are of each cell's category."""

    stretch, least_reach = 2.0, 3.0

    def __init__(self, columns: list[CategoryColumn], layout: Layout) -> None:
        self.names = [column.name for column in columns]
        self._runs = [(layout.columns[column.name], column.coded) for column in columns]
        self._starts = np.cumsum([0, *(category_count(vars(column)) + 1 for column in columns)])

    def _codes(self, rows: NDArray[Any]) -> NDArray[np.intp]:
        """Numbered through all columns. Each one's first is for what is none of its categories."""
        codes = [
            rows[:, run.start]
            if coded
            else rows[:, run.start : run.stop] @ np.arange(1, len(run) + 1, dtype="f")
            for run, coded in self._runs
        ]
        return np.column_stack(codes).astype(np.intp) + self._starts[:-1]

    def fit(self, rows: NDArray[Any]) -> Tensors:
        counts = np.bincount(self._codes(rows).ravel(), minlength=self._starts[-1])
        return {"rarity": np.log((len(rows) + 0.5) / (counts + 0.5)).astype(np.float32)}

    def __call__(self, rows: NDArray[Any], fitted: Tensors) -> NDArray[Any]:
        return np.asarray(fitted["rarity"][self._codes(rows)])


class _Pattern:
    """The Mahalanobis distance from the mean under probabilistic PCA, which sees values that do not go together."""

    stretch, least_reach = 2.0, 0.1

    def __init__(self, name: str, features_of: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        self.names, self._features_of = [name], features_of

    def fit(self, rows: NDArray[Any]) -> Tensors:
        most = min(_MOST_ROWS, max(1000, _CELLS_FITTED // self._features_of(rows[:1]).size))
        rows = rows[:: math.ceil(len(rows) / most)]
        values = np.concatenate([self._features_of(rows[block]) for block in _blocks(rows)])
        centre, (count, width) = values.mean(0, np.float64), values.shape
        unit = math.sqrt(np.mean((values - centre) ** 2)) or 1.0
        values = ((values - centre) / unit).astype(np.float32)
        # With as many directions as rows, they would spell out those rows.
        kept = min(_MOST_DIRECTIONS, count // _ROWS_A_DIRECTION, width, _MOST_STORED // width)
        directions = np.zeros((width, 0), np.float32)
        if kept:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                directions = torch.svd_lowrank(torch.from_numpy(values), kept)[2].numpy()
        variances = np.mean((values @ directions) ** 2, 0, np.float64)
        rest = (width - variances.sum()) / max(width - kept, 1)
        return {
            "centre": centre,
            "unit": np.array([unit]),
            "directions": directions,
            "variances": np.append(variances, rest).clip(_LEAST_VARIANCE),
        }

    def __call__(self, rows: NDArray[Any], fitted: Tensors) -> Floats:
        values = (self._features_of(rows) - fitted["centre"]) / fitted["unit"]
        along, variances = (values @ fitted["directions"]) ** 2, fitted["variances"]
        rest = np.maximum(np.einsum("ij,ij->i", values, values) - along.sum(1), 0)
        return np.sqrt((along @ (1 / variances[:-1]) + rest / variances[-1]) / values.shape[1])[:, None]


class _Likeness:
    """Minus the cosine between a text's or a photo's features and their mean. It is least for one of the usual kind."""

    # A cosine ends near 0 for what is unrelated, and so has no room for twice the tail.
    stretch, least_reach = 1.2, 0.05

    def __init__(self, name: str, features_of: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        self.names, self._features_of = [name], features_of

    def fit(self, rows: NDArray[Any]) -> Tensors:
        return {"mean": _of_unit_length(self._features_of(rows).mean(0, np.float64)[None])[0]}

    def __call__(self, rows: NDArray[Any], fitted: Tensors) -> Floats:
        return np.asarray(-_of_unit_length(self._features_of(rows)) @ fitted["mean"])[:, None]


class Unfamiliarity:
    """A row is as unusual as its most unusual measure says. It is built from `tensors` alone, and these are saved.

    Measure N has `N.*`. Each column of n-grams is a further measure, by its unknown words. For all of them, `medians`
    are of held-out rows, and a row is far outside from `reaches` above those. `held_out` are those rows' scores in
    order, and `ignored` numbers the columns that only tell the time.
    """

    def __init__(self, interface: Interface, tensors: Mapping[str, NDArray[Any]]) -> None:
        self.tensors = dict(tensors)
        self._measures = _measures(interface, tensors["ignored"].tolist())
        self._fitted = [
            {name.partition(".")[2]: one for name, one in tensors.items() if name.startswith(f"{index}.")}
            for index in range(len(self._measures))
        ]
        self._texts = [column for column in interface.encoding if column.get("terms")]
        names = [*(measure.names for measure in self._measures), *([one["name"]] for one in self._texts)]
        self._names = [name for own in names for name in own]
        self._measure_of = np.repeat(np.arange(len(names)), [len(own) for own in names])

    @classmethod
    def fit(cls, interface: Interface, dataset: Dataset) -> Self:
        """Of folds, the last third are held out. Under `order_by` every new row is later, which is nothing unusual."""
        order_by, inputs = dataset.origin.order_by, dataset.validation.inputs
        trained, places = dataset.train.inputs, np.arange(len(inputs))
        if dataset.folds is not None and (count := dataset.fold_count):
            last = dataset.folds >= count - max(1, round(count / 3))
            trained, places = trained[~last], places[last]
        places = places[:: math.ceil(len(places) / _MOST_ROWS)]
        ignored = [
            index
            for index, column in enumerate(interface.columns)
            if order_by and (column.kind == "date" or column.name == order_by)
        ]
        own = cls(interface, {"ignored": np.array(ignored, np.int64)})
        own._fitted = [measure.fit(trained) for measure in own._measures]
        texts = {
            name: [cells[row] for row in places] for name, cells in dataset.origin.validation_texts.items()
        }
        worst, _ = own._measured(inputs[places], texts, were_fitted=dataset.folds is not None)
        medians, tails = np.quantile(worst, [0.5, 1 - _TAIL], axis=0, method="higher")
        limits = [(one.stretch, one.least_reach) for one in own._measures] + [_OF_WORDS] * len(own._texts)
        stretches, least = np.reshape(limits, (-1, 2)).T
        reaches = np.maximum(stretches * (tails - medians), least)
        held_out = np.sort(_ranked((worst - medians) / reaches))
        own.tensors |= {"medians": medians, "reaches": reaches, "held_out": held_out}
        for index, (measure, fitted) in enumerate(zip(own._measures, own._fitted, strict=True)):
            if isinstance(measure, _Range):  # No value that the model has met is outside it.
                met = measure.fit(inputs)
                fitted |= {
                    "low": np.minimum(fitted["low"], met["low"]),
                    "high": np.maximum(fitted["high"], met["high"]),
                }
            own.tensors |= {f"{index}.{name}": one for name, one in fitted.items()}
        return own

    def score(self, rows: NDArray[Any], table: Table | None) -> Scored:
        """The `table` has the rows' cells, if the model reads any text."""
        texts = {
            one["name"]: words(table.cells[table.require(one["name"])]).tolist()
            for one in self._texts
            if table
        }
        worst, causes = self._measured(rows, texts)
        scaled = (worst - self.tensors["medians"]) / self.tensors["reaches"]
        # Equal rows must tie, though their last bits depend on the rows beside them.
        shares = np.searchsorted(self.tensors["held_out"], _ranked(scaled) - 1e-6) / self.held_out_rows
        far = np.flatnonzero((scaled > 1).any(1))
        return Scored(
            shares, far, [self._names[causes[row, (scaled[row] > 1).argmax()]] for row in far[:MOST_CAUSES]]
        )

    @property
    def held_out_rows(self) -> int:
        return len(self.tensors["held_out"])

    def _measured(
        self, rows: NDArray[Any], texts: Mapping[str, list[str]], *, were_fitted: bool = False
    ) -> tuple[Floats, NDArray[np.intp]]:
        """Rows × measures: the highest value over the measure's columns, and that column's place among all names."""
        count = len(self._measures) + len(self._texts)
        worst, causes = (
            np.zeros((len(rows), count)),
            np.tile(self._measure_of.searchsorted(range(count)), (len(rows), 1)),
        )
        for block in _blocks(rows):
            for index, (measure, fitted) in enumerate(zip(self._measures, self._fitted, strict=True)):
                values = measure(rows[block], fitted)
                worst[block, index] = values.max(1)
                causes[block, index] += values.argmax(1)
        for index, column in enumerate(self._texts, len(self._measures)):
            worst[:, index] = unknown_shares(texts[column["name"]], column, were_fitted=were_fitted)
        return worst, causes


def _ranked(scaled: Floats) -> Floats:
    """The highest of each row's measures. The others break ties, of which ranges and categories make many."""
    return np.asarray(scaled.max(1, initial=-1e9) + 0.05 * scaled.sum(1))


def _measures(interface: Interface, ignored: list[int]) -> list[_Measure]:
    """Those that name a column come before the one of the whole row."""
    if interface.encoded_images:
        return [_Pattern("", _of_unit_length), _Likeness("", np.asarray)]
    if len(interface.shape) == 3:
        return [_Pattern("", functools.partial(_coarse, interface=interface))]
    if not interface.columns:
        return _of_arrays(interface)
    layout = Layout.of(interface.encoding)
    columns = [column for index, column in enumerate(interface.columns) if index not in ignored]
    numbers = {one.name: layout.columns[one.name].start for one in columns if isinstance(one, NumberColumn)}
    categories = [one for one in columns if isinstance(one, CategoryColumn)]
    measures: list[_Measure] = [_Range(numbers, are_bent=True)] if numbers else []
    measures += [_Rarity(categories, layout)] if categories else []
    for text in (one for one in columns if one.kind == "text"):
        start = layout.columns[text.name].start
        block = functools.partial(_taken, places=slice(start, start + text.width))
        measures += [_Pattern(text.name, block), _Likeness(text.name, block)]
    used = {place for one in columns for place in layout.columns[one.name]}
    if places := sorted(used & {*layout.numbers, *layout.flags})[:_MOST_PATTERNED]:
        measures.append(_Pattern("", functools.partial(_taken, places=np.array(places))))
    return measures


def _of_arrays(interface: Interface) -> list[_Measure]:
    mean, std = (
        np.reshape(one, (-1, *[1] * (len(interface.shape) - 1))) for one in (interface.mean, interface.std)
    )

    def standardised(rows: NDArray[Any]) -> Floats:
        return bent((rows - mean) / std).reshape(len(rows), -1)

    if len(interface.shape) > 1:
        return [_Pattern("", standardised)]
    places = {f"feature {index}": index for index in range(interface.shape[0])}
    return [_Range(places, are_bent=False), _Pattern("", standardised)]


def _taken(rows: NDArray[Any], places: Any) -> NDArray[Any]:
    return np.asarray(rows[:, places])


def _of_unit_length(rows: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30))


def _coarse(images: NDArray[Any], interface: Interface) -> NDArray[Any]:
    """Each square's colour, and the logarithm of its contrast, which tells a blank or a noisy image."""
    mean, std = (np.reshape(one, (-1, 1, 1)).astype(np.float32) for one in (interface.mean, interface.std))
    pixels = torch.from_numpy(((images - mean) / std).clip(-1e6, 1e6).astype(np.float32))
    edges = sum(pixels.diff(dim=side, prepend=pixels.narrow(side, 0, 1)).abs() for side in (2, 3))
    height, width = (min(_SQUARES, side) for side in interface.shape[1:])
    colours = functional.adaptive_avg_pool2d(pixels, (height, width))
    contrasts = functional.adaptive_avg_pool2d(torch.as_tensor(edges), (-(-height // 2), -(-width // 2)))
    return torch.cat([colours.flatten(1), (contrasts + 0.02).log().flatten(1)], 1).numpy()


def _blocks(rows: NDArray[Any]) -> Iterator[slice]:
    step = max(1, _CELLS_AT_ONCE // math.prod(rows.shape[1:]))
    return (slice(start, start + step) for start in range(0, len(rows), step))
