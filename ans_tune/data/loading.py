"""From a source to a data set: read it, cut it down, split it and measure it."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ans_tune.data.built_in import read_built_in
from ans_tune.data.dataset import BUILT_IN, Dataset, Split
from ans_tune.data.idx import read_idx_folder
from ans_tune.errors import InputError, suggest

_TEST_SHARE = 0.2


def load_dataset(
    *, name: str | None, path: str | None, validation: float = 0.2, limit: int | None = None, seed: int = 0
) -> Dataset:
    """Given splits are used as given. A missing one is taken from the training rows: test first.

    `limit` caps the rows left for training and validation, and a given validation split too.
    """
    splits = read_built_in(name) if name else _read_path(Path(path or ""))
    # RandomState's stream is frozen across NumPy releases, so a stored study keeps its split.
    random = np.random.RandomState(seed)
    if "test" not in splits:
        splits["test"], splits["train"] = _carve(splits["train"], _TEST_SHARE, random)
    for part in ("train", "validation"):
        if limit and part in splits and splits[part].rows > limit:
            splits[part], _ = _carve(splits[part], limit / splits[part].rows, random)
    if "validation" not in splits:
        splits["validation"], splits["train"] = _carve(splits["train"], validation, random)

    train = splits["train"]
    if train.rows < 2 or not splits["validation"].rows:
        raise InputError(
            f"The data leave {train.rows} rows for training and {splits['validation'].rows} for validation. "
            "Use more rows, or change `data.validation`."
        )
    if len(np.unique(train.labels)) < 2:
        raise InputError("The training rows are all of one class. A classifier needs at least two.")
    classes = 1 + max(int(split.labels.max(initial=0)) for split in splits.values())
    return Dataset(train, splits["validation"], splits["test"], classes, *_channel_statistics(train.inputs))


def _read_path(path: Path) -> dict[str, Split]:
    if not os.access(path, os.R_OK):
        raise InputError(
            f"The data '{path.name}' are neither built in nor a readable folder ({path}). "
            f"{suggest(path.name, BUILT_IN)}"
        )
    if not path.is_dir():
        raise InputError(f"{path} is a file. `data` takes a built-in name or a folder of IDX files.")
    return read_idx_folder(path)


def _carve(split: Split, share: float, random: np.random.RandomState) -> tuple[Split, Split]:
    """A stratified share of the rows, and the rest."""
    shuffled = random.permutation(split.rows)
    by_class = shuffled[np.argsort(split.labels[shuffled], kind="stable")]
    count = round(share * split.rows)
    # Evenly spaced picks along the rows, sorted by class, give each class its share to within one row.
    chosen = np.zeros(split.rows, bool)
    chosen[by_class[(2 * np.arange(count) + 1) * split.rows // max(1, 2 * count)]] = True
    return split.take(np.flatnonzero(chosen)), split.take(np.flatnonzero(~chosen))


def _channel_statistics(images: NDArray[np.uint8]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Mean and standard deviation, from exact integer sums: no widened copy, and the same on any machine."""
    pixels = images.size // images.shape[1]
    mean = images.sum(axis=(0, 2, 3), dtype=np.int64) / pixels
    squares = np.einsum("nchw,nchw->c", images, images, dtype=np.int64) / pixels
    std = np.sqrt(np.maximum(squares - mean**2, 0))
    return mean, np.where(std > 0, std, 1.0)
