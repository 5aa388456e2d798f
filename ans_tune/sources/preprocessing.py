"""From rows that have been split to a data set, with the preprocessing fitted on the training rows."""

import hashlib
import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import InputError, named
from ans_tune.sources.dataset import Dataset, Origin, Split, Unencoded
from ans_tune.sources.source import Source
from ans_tune.sources.splits.assignment import Assignment
from ans_tune.tables.features import Layout

if TYPE_CHECKING:
    from ans_tune.tables.roles import Roles
    from ans_tune.tables.table import Table

_FEW_ROWS = 5
_YES = ("yes", "y", "true", "t", "positive", "pos", "1")
_VALUES_A_CHUNK = 2**22


def preprocessed(
    source: Source, roles: "Roles | None", rows: Assignment, coded: bool, embedding: int
) -> Dataset:
    places, origin, has_folds = rows.splits, source.origin, rows.folds is not None
    if origin.checksum and origin.rules.split_in_fingerprint:
        # The checksum stands for the files, so it must also say which of them went where.
        where = repr([sorted(source.splits), *(places[part].inputs.tolist() for part in sorted(places))])
        origin = replace(origin, checksum=hashlib.sha256(origin.checksum + where.encode()).digest())
    _check_enough(places, origin)
    tested = hashlib.sha256(places["test"].inputs.tobytes()).hexdigest()[:16]
    pool = (
        sum(split.rows for split in source.splits.values()) - source.splits.get("test", places["test"]).rows
    )
    origin = replace(origin, test_rows=tested, pool_rows=pool)
    origin = replace(origin, notes=origin.notes + _rare_classes(source) + rows.notes)

    distinct = {part: split for part, split in places.items() if not (has_folds and part == "validation")}
    if roles:
        from ans_tune.tables.columns import fit_and_encode

        # Text is slow to encode and takes much room, so the rows beyond a limit are spared that.
        used = np.unique(np.concatenate([one.inputs for one in distinct.values()])) if roles.texts else None
        encoding, features, notes = fit_and_encode(
            roles.table, places["train"].inputs, roles.categorical, coded, roles.texts, embedding, used
        )
        splits = {
            part: Split(features[rows if used is None else used.searchsorted(rows)], labels)
            for part, (rows, labels) in distinct.items()
        }
        origin = replace(origin, columns=encoding, notes=origin.notes + roles.notes + notes)
        statistics, layout = (np.zeros(features.shape[1]), np.ones(features.shape[1])), Layout.of(encoding)
        origin = _with_texts(origin, roles.table, distinct, splits, layout) if layout.embedded else origin
    elif embedding:
        images = [
            Unencoded(part, 0, list(_gathered(source, part, one).inputs)) for part, one in distinct.items()
        ]
        splits = {
            part: Split(np.zeros((one.rows, embedding), np.float32), one.labels)
            for part, one in distinct.items()
        }
        origin = replace(origin, unencoded=tuple(images))
        statistics, layout = (np.zeros(embedding), np.ones(embedding)), Layout(embedded=(range(embedding),))
    else:
        splits = {part: _gathered(source, part, split) for part, split in distinct.items()}
        inputs = splits["train"].inputs
        statistics = _channel_statistics(inputs)
        layout = Layout(tuple(range(inputs.shape[1])) if inputs.ndim == 2 else ())
    dataset = Dataset(
        splits["train"],
        splits.get("validation", splits["train"]),
        splits["test"],
        len(origin.class_names),
        *statistics,
        origin=origin,
        folds=rows.folds,
        weights=rows.weights,
        layout=layout,
        units=rows.units,
    )
    if dataset.classes:
        return replace(dataset, positive=_positive_class(source))
    from ans_tune.tables.number_features import exact_moments

    mean, std = exact_moments(dataset.train.labels, origin.target or "y")
    return replace(dataset, target_mean=mean, target_std=std)


def _with_texts(
    origin: Origin, table: "Table", places: dict[str, Split], splits: dict[str, Split], layout: Layout
) -> Origin:
    """The texts stand for their features in the fingerprint, since logarithms differ in the last bit."""
    from ans_tune.tables.cells import words

    digest, unencoded, validated = hashlib.sha256(), [], {}
    for part, (rows, _) in sorted(places.items()):
        digest.update(splits[part].inputs[:, layout.plain].tobytes())
        for column in (one for one in origin.columns if one["kind"] == "text"):
            texts = words(table.cells[column["name"]]).iloc[rows].tolist()
            digest.update(json.dumps(texts).encode())
            if part == ("validation" if "validation" in splits else "train"):
                validated[column["name"]] = texts
            if column["embedded"]:
                unencoded.append(Unencoded(part, layout.columns[column["name"]].start, texts))
    return replace(origin, checksum=digest.digest(), unencoded=tuple(unencoded), validation_texts=validated)


def _positive_class(source: Source) -> int:
    """Of two: the higher number, true or yes. Of other names, the rarer, which is mostly what is looked for."""
    names = source.origin.class_names
    if len(names) != 2 or not isinstance(names[0], str):
        return 1
    says_yes = [str(name).casefold() in _YES for name in names]
    if sum(says_yes) == 1:
        return says_yes.index(True)
    first, second = np.bincount(source.splits["train"].labels, minlength=2)
    return int(second <= first)


def _gathered(source: Source, part: str, places: Split) -> Split:
    given = source.splits.get(part, source.splits["train"])
    return given if places.rows == given.rows else given.take(places.inputs)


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
