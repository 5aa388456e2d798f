"""A data set, split once for the whole study."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BUILT_IN = ("digits", "mnist", "fashion-mnist", "cifar10", "cifar100")


class Split(NamedTuple):
    """Inputs as stored (images are rows × channels × height × width) and their class indices."""

    inputs: NDArray[Any]
    labels: NDArray[np.int64]

    @property
    def rows(self) -> int:
        return len(self.labels)

    def take(self, rows: NDArray[np.intp]) -> "Split":
        return Split(self.inputs[rows], self.labels[rows])


@dataclass(frozen=True)
class DataSummary:
    """What is stored about the data. The fingerprint changes with any value, label or split."""

    shape: list[int]
    classes: int
    train_rows: int
    validation_rows: int
    test_rows: int
    fingerprint: str

    def __str__(self) -> str:
        return (
            f"{self.train_rows:,} training, {self.validation_rows:,} validation and {self.test_rows:,} test "
            f"rows of {'×'.join(map(str, self.shape))}, {self.classes} classes"
        )


@dataclass(frozen=True)
class Dataset:
    """`mean` and `std` are per channel, from the training rows; workers apply them batch by batch."""

    train: Split
    validation: Split
    test: Split
    classes: int
    mean: NDArray[np.float64]
    std: NDArray[np.float64]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.inputs.shape[1:]

    def without_test(self) -> "Dataset":
        return replace(self, test=self.test.take(np.arange(0)))

    def summarise(self) -> DataSummary:
        digest = hashlib.sha256()
        for array in (*self.train, *self.validation, *self.test):
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        rows = (self.train.rows, self.validation.rows, self.test.rows)
        return DataSummary(list(self.shape), self.classes, *rows, digest.hexdigest())
