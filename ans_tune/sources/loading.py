"""From a source to a data set: cut it down, split it, and fit the preprocessing on its training rows."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, named
from ans_tune.sources.dataset import Dataset, Origin, Split
from ans_tune.sources.reading import read_source
from ans_tune.sources.source import Source
from ans_tune.sources.tasks import into_tasks
from ans_tune.tables.reading_version import FIRST_READING, READING

_QUANTILES = 10
_FEW_ROWS = 5
_VALUES_A_CHUNK = 2**22


def load_dataset(
    *,
    name: str | None,
    path: str | None,
    target: str | None = None,
    task: Task | None = None,
    image_size: int | None = None,
    split: int | None = None,
    tasks: int | None = None,
    task_kind: str | None = None,
    seed: int = 0,
    reading: int = READING,
    **splitting: Any,
) -> Dataset:
    source = read_source(name, path, target, task, image_size, split, reading)
    dataset = split_source(source, seed=seed, **splitting)
    return into_tasks(dataset, tasks, task_kind or "permuted", seed) if tasks else dataset


def split_source(
    source: Source, *, validation: float = 0.2, test: float = 0.2, limit: int | None = None, seed: int = 0
) -> Dataset:
    """Given splits are used as given. A missing one is taken from the training rows: test first.

    `limit` caps the rows left for training and validation, and a given validation split too.
    """
    splits, origin = _divided(source.splits, validation, test, limit, seed), source.origin
    if origin.checksum and origin.reading > FIRST_READING:
        # The checksum stands for the files, so it must also say which of them went where.
        numbered = {part: Split(np.arange(one.rows), one.labels) for part, one in source.splits.items()}
        places = _divided(numbered, validation, test, limit, seed)
        where = repr([sorted(numbered), *(places[part].inputs.tolist() for part in sorted(places))])
        origin = replace(origin, checksum=hashlib.sha256(origin.checksum + where.encode()).digest())
    _check_enough(splits, origin)
    origin = replace(origin, notes=origin.notes + _rare_classes(source))

    if source.table:
        from ans_tune.tables.columns import fit_and_encode

        columns, features, notes = fit_and_encode(source.table, splits["train"].inputs)
        splits = {part: Split(features[split.inputs], split.labels) for part, split in splits.items()}
        origin = replace(origin, columns=columns, notes=origin.notes + notes)
        statistics = np.zeros(features.shape[1]), np.ones(features.shape[1])
    else:
        statistics = _channel_statistics(splits["train"].inputs)
    parts = splits["train"], splits["validation"], splits["test"]
    dataset = Dataset(*parts, len(origin.class_names), *statistics, origin=origin)
    if dataset.classes:
        return dataset
    from ans_tune.tables.columns import exact_moments

    mean, std = exact_moments(dataset.train.labels, origin.target or "y")
    return replace(dataset, target_mean=mean, target_std=std)


def _divided(
    given: dict[str, Split], validation: float, test: float, limit: int | None, seed: int
) -> dict[str, Split]:
    splits = dict(given)
    # RandomState's stream is frozen across NumPy releases, so a stored study keeps its split.
    random = np.random.RandomState(seed)
    if "test" not in splits:
        splits["test"], splits["train"] = _carve(splits["train"], test, random)
    for part in ("train", "validation"):
        if limit and part in splits and splits[part].rows > limit:
            splits[part], _ = _carve(splits[part], limit / splits[part].rows, random, spare_last=False)
    if "validation" not in splits:
        splits["validation"], splits["train"] = _carve(splits["train"], validation, random)
    return splits


def _check_enough(splits: dict[str, Split], origin: Origin) -> None:
    train = splits["train"]
    other = f" The target is '{origin.target}'; --target names another." if origin.target else ""
    if train.rows < 2 or not splits["validation"].rows:
        raise InputError(
            f"The data leave {train.rows} rows for training and {splits['validation'].rows} for validation. "
            f"Use more rows, or change `data.validation`.{other}"
        )
    if len(np.unique(train.labels)) < 2:
        raise InputError(
            f"The training rows are all of one class. A classifier needs at least two.{other}"
            if origin.class_names
            else f"The target is the same in every training row, so there is nothing to learn.{other}"
        )


def _rare_classes(source: Source) -> list[str]:
    names = source.origin.class_names
    counts = np.bincount(source.splits["train"].labels, minlength=len(names)).tolist() if names else []
    rare = [str(name) for name, count in zip(names, counts, strict=True) if 0 < count < _FEW_ROWS]
    remark = (
        f"Classes of under {_FEW_ROWS} rows keep at least one for training, and the scores say little of them"
    )
    return [f"{remark}: {named(rare)}."] if rare else []


def _carve(
    split: Split, share: float, random: np.random.RandomState, *, spare_last: bool = True
) -> tuple[Split, Split]:
    """A stratified share of the rows, and the rest. With `spare_last`, the rest keeps a row of every class."""
    strata = split.labels
    if strata.dtype.kind == "f":
        strata = np.searchsorted(np.sort(strata), strata) * _QUANTILES // max(1, split.rows)
    shuffled = random.permutation(split.rows)
    by_class = shuffled[np.argsort(strata[shuffled], kind="stable")]
    count = round(share * split.rows)
    # Evenly spaced picks along the rows, sorted by class, give each class its share to within one row.
    chosen = np.zeros(split.rows, bool)
    chosen[by_class[(2 * np.arange(count) + 1) * split.rows // max(1, 2 * count)]] = True
    if spare_last and split.labels.dtype.kind != "f":
        classes, first_rows = np.unique(strata, return_index=True)
        chosen[first_rows[~np.isin(classes, strata[~chosen])]] = False
    return split.take(np.flatnonzero(chosen)), split.take(np.flatnonzero(~chosen))


def _channel_statistics(inputs: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Mean and standard deviation of each channel or feature, with no widened copy of the whole."""
    values = inputs.reshape(*inputs.shape[:2], -1)
    count = values.size // values.shape[1]
    if values.dtype == np.uint8:  # Integer sums are exact, and so the same on any machine.
        mean = values.sum(axis=(0, 2), dtype=np.int64) / count
        variance = np.einsum("ncp,ncp->c", values, values, dtype=np.int64) / count - mean**2
    else:
        mean = values.sum(axis=(0, 2), dtype=np.float64) / count
        chunks = np.array_split(values, 1 + values.size // _VALUES_A_CHUNK)
        variance = sum(((chunk - mean[:, None]) ** 2).sum(axis=(0, 2)) for chunk in chunks) / count
    std = np.sqrt(np.maximum(variance, 0))
    return mean, np.where(std > 0, std, 1.0)
