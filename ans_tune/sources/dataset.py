"""A data set, split once for the whole study."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.catalog.tasks import Label, Task
from ans_tune.tables.reading_version import FIRST_READING, READING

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
    `reading` is the version of the rules that read the data; a study stored without one has the first.
    """

    shape: list[int]
    classes: int
    train_rows: int
    validation_rows: int
    test_rows: int
    fingerprint: str
    network: str | None = None
    reading: int = field(default=FIRST_READING, compare=False)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    def __str__(self) -> str:
        unit = "" if len(self.shape) > 1 else " feature" if self.shape[0] == 1 else " features"
        return (
            f"{self.train_rows:,} training, {self.validation_rows:,} validation and {self.test_rows:,} test "
            f"rows of {'×'.join(map(str, self.shape))}{unit}, "
            + (f"{self.classes} classes" if self.classes else "regression")
        )


@dataclass(frozen=True)
class Origin:
    """What the driver knows of where the arrays came from. Workers have no use for it.

    `columns` say how a table was encoded. `checksum`, of image files, stands for their pixels in the
    fingerprint, since decoders differ in the last bit.
    """

    class_names: list[Label] = field(default_factory=list)
    target: str | None = None
    columns: list[dict[str, Any]] = field(default_factory=list)
    checksum: bytes = b""
    notes: list[str] = field(default_factory=list)
    reading: int = READING


@dataclass(frozen=True)
class Dataset:
    """`mean` and `std` are per channel or feature, from the training rows; workers apply them batch by batch.

    `classes` is 0 for regression, whose targets are standardised by `target_mean` and `target_std`.
    For continual learning, each split is `tasks` runs of equal length.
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

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.inputs.shape[1:]

    def for_workers(self) -> "Dataset":
        return replace(self, test=self.test.take(np.arange(0)), origin=Origin())

    def all_for_training(self, *, test_too: bool = True) -> "Dataset":
        parts = zip(self.train, self.validation, *[self.test] * test_too, strict=True)
        return replace(self, train=Split(*map(np.concatenate, parts)))

    def summarise(self) -> DataSummary:
        digest = hashlib.sha256(self.origin.checksum)
        for split in (self.train, self.validation, self.test):
            for array in split:
                digest.update(f"{array.dtype.str}{array.shape}".encode())
                if array is split.labels or not self.origin.checksum:
                    digest.update(np.ascontiguousarray(array).data)
        rows = (self.train.rows, self.validation.rows, self.test.rows)
        return DataSummary(
            list(self.shape), self.classes, *rows, digest.hexdigest(), reading=self.origin.reading
        )
