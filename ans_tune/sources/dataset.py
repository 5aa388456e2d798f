"""A data set, split once for the whole study."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.catalog.tasks import Label, Task
from ans_tune.sources.pixel_scale import PixelScale
from ans_tune.tables.features import Layout
from ans_tune.tables.reading_version import READING, ReadingRules, rules_of

if TYPE_CHECKING:
    import pandas as pd

UCI_FOLDERS = {
    "uci-boston": "bostonHousing",
    "uci-concrete": "concrete",
    "uci-energy": "energy",
    "uci-kin8nm": "kin8nm",
    "uci-naval": "naval-propulsion-plant",
    "uci-power": "power-plant",
    "uci-protein": "protein-tertiary-structure",
    "uci-wine-red": "wine-quality-red",
    "uci-yacht": "yacht",
}
BUILT_IN = ("digits", "mnist", "fashion-mnist", "cifar10", "cifar100", "synthetic", *UCI_FOLDERS)


class Split(NamedTuple):
    """Inputs as stored (images are rows × channels × height × width), and class indices or real targets."""

    inputs: NDArray[Any]
    labels: NDArray[Any]

    @property
    def rows(self) -> int:
        return len(self.labels)

    def take(self, rows: NDArray[np.intp]) -> "Split":
        return Split(self.inputs[rows], self.labels[rows])


@dataclass(frozen=True)
class DataSummary:
    """What is stored about the data. The fingerprint changes with any value, label or split.

    `classes` is 0 for regression. `network` is a fingerprint of the layers that a user's model builds for them.
    `reading` is the version of the rules that read the data.
    With `folds`, the validation rows are the training rows, each held out once. `encoder` is NAME@REVISION.
    `code` has a fingerprint of the source of each of the user's functions, networks and plugins, by reference.
    `guess` has the validation scores of the best constant answer, unless an early release stored the study.
    """

    shape: list[int]
    classes: int
    train_rows: int
    validation_rows: int
    test_rows: int
    fingerprint: str
    network: str | None = None
    reading: int = field(default=READING, compare=False)
    folds: int | None = None
    encoder: str | None = field(default=None, compare=False)
    code: dict[str, str] | None = field(default=None, compare=False)
    guess: dict[str, float] | None = field(default=None, compare=False)

    @property
    def rows(self) -> int:
        return self.train_rows + (0 if self.folds else self.validation_rows) + self.test_rows

    @property
    def read_by_todays_rules(self) -> bool:
        return rules_of(self.reading) == rules_of(READING)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    def __str__(self) -> str:
        unit = "" if len(self.shape) > 1 else " feature" if self.shape[0] == 1 else " features"
        held_out = f" in {self.folds} folds" if self.folds else f", {self.validation_rows:,} validation"
        rows = f"{self.train_rows:,} training{held_out} and {self.test_rows:,} test rows of"
        if self.folds and not self.test_rows:
            rows = f"{self.train_rows:,} rows{held_out}, of"
        task = f"{self.classes} classes" if self.classes else "regression"
        return f"{rows} {'×'.join(map(str, self.shape))}{unit}, {task}"


class Unencoded(NamedTuple):
    """For each row of a `split`, the text or image whose features an encoder is yet to write, from `start` on."""

    split: str
    start: int
    items: Sequence[Any]


@dataclass(frozen=True)
class Origin:
    """What the driver knows of where the arrays came from. Workers have no use for it.

    `columns` say how a table was encoded. `checksum`, of image files, stands for their pixels in the
    fingerprint, since decoders differ in the last bit. `order_by` and `group` are the columns by which rows were held
    out, whether the study named them or they were found. Image files of more than 8 bits were read on the
    `pixel_scale`. `index` has the levels of the index that a table was saved with, for each of its rows.
    `validation_texts` are those rows' cells, by column of text.
    """

    class_names: list[Label] = field(default_factory=list)
    target: str | None = None
    columns: list[dict[str, Any]] = field(default_factory=list)
    checksum: bytes = b""
    notes: list[str] = field(default_factory=list)
    reading: int = READING
    unencoded: tuple[Unencoded, ...] = ()
    order_by: str | None = None
    group: str | None = None
    pixel_scale: PixelScale | None = None
    index: "pd.DataFrame | None" = None
    validation_texts: dict[str, list[str]] = field(default_factory=dict, repr=False)
    test_rows: str = ""
    """A checksum of which of the source's rows are the test rows."""
    pool_rows: int = 0
    """The rows that the training and validation rows were drawn from, before any limit."""

    @property
    def rules(self) -> ReadingRules:
        return rules_of(self.reading)


@dataclass(frozen=True)
class Dataset:
    """`mean` and `std` are per channel or feature, from the training rows; workers apply them batch by batch.

    `classes` is 0 for regression, whose targets are standardised by `target_mean` and `target_std`.
    For continual learning, each split is `tasks` runs of equal length.

    With `folds`, `validation` is `train`, and they say in which fold, from 0, each of its rows is held out.
    `weights` are by split, each of mean 1, and empty if all rows count alike. If the rows are `ordered`, each split
    runs from the earliest to the latest (with groups: group by group), and so do the folds. `units` are by split too,
    and equal for rows that are not independent: those of one group or one time, or copies of one row.
    `asked` are the scores that the study wants beside the usual ones. Of two classes, one is the `positive`.
    `backbone` builds a pretrained network, if the study fine-tunes one.
    """

    train: Split
    validation: Split
    test: Split
    classes: int
    mean: NDArray[np.float64]
    std: NDArray[np.float64]
    target_mean: float = 0.0
    target_std: float = 1.0
    tasks: int = 1
    origin: Origin = field(default_factory=Origin)
    folds: NDArray[np.int64] | None = None
    weights: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    units: dict[str, NDArray[Any]] = field(default_factory=dict)
    asked: tuple[str, ...] = ()
    positive: int = 1
    backbone: Callable[[], Any] | None = None

    @property
    def ordered(self) -> bool:
        return bool(self.origin.order_by)

    @property
    def units_to_fit(self) -> NDArray[Any] | None:
        """Of the validation rows, for mixing and calibrating. A study of an earlier reading exports what it did."""
        return self.units.get("validation") if self.origin.rules.related_rows else None

    @property
    def fold_count(self) -> int | None:
        return None if self.folds is None else int(self.folds.max()) + 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.inputs.shape[1:]

    def for_workers(self) -> "Dataset":
        weights = {part: own[:0] if part == "test" else own for part, own in self.weights.items()}
        return replace(self, test=self.test.take(np.arange(0)), weights=weights, origin=Origin(), units={})

    def summarise(self) -> DataSummary:
        digest = hashlib.sha256(self.origin.checksum)
        for split in (self.train, self.validation, self.test):
            for array in split:
                digest.update(f"{array.dtype.str}{array.shape}".encode())
                if array is split.labels or not self.origin.checksum:
                    digest.update(np.ascontiguousarray(array).data)
        for by_row in (self.folds, *(self.weights[part] for part in sorted(self.weights))):
            if by_row is not None:
                digest.update(np.ascontiguousarray(by_row).data)
        rows = (self.train.rows, self.validation.rows, self.test.rows)
        return DataSummary(
            list(self.shape),
            self.classes,
            *rows,
            digest.hexdigest(),
            reading=self.origin.reading,
            folds=self.fold_count,
            guess=self._guess_scores() if self.validation.rows else None,
        )

    def _guess_scores(self) -> dict[str, float]:
        labels, weights = self.validation.labels, self.weights.get("validation")
        if not self.classes:
            errors = labels.astype(np.float64) - np.average(labels, weights=weights)
            return {"rmse": float(np.sqrt(np.average(errors**2, weights=weights)))}
        counts = np.bincount(labels, weights)
        shares = counts[counts > 0] / counts.sum()
        return {"accuracy": float(shares.max()), "nll": float(-shares @ np.log(shares))}
