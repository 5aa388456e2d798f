"""From a source to a data set: cut it down, split it, and fit the preprocessing on its training rows."""

import hashlib
import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, named
from ans_tune.sources.assignment import assign_rows
from ans_tune.sources.dataset import Dataset, Origin, Split, Unencoded
from ans_tune.sources.images import in_memory
from ans_tune.sources.reading import read_source
from ans_tune.sources.source import Source
from ans_tune.sources.tasks import into_tasks
from ans_tune.tables.features import Layout
from ans_tune.tables.reading_version import FIRST_READING, READING

if TYPE_CHECKING:
    from ans_tune.tables.roles import Roles
    from ans_tune.tables.table import Table

_FEW_ROWS = 5
_YES = ("yes", "y", "true", "t", "positive", "pos", "1")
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
    embedding: int = 0,
    side: int | None = None,
    **splitting: Any,
) -> Dataset:
    """For a pretrained network, which takes squares of `side` pixels, image files are read no larger than those."""
    source = read_source(
        name, path, target, task, image_size, split, reading, for_encoder=bool(embedding or side)
    )
    source = in_memory(source, side) if side else source
    dataset = split_source(source, seed=seed, embedding=embedding, **splitting)
    return into_tasks(dataset, tasks, task_kind or "permuted", seed) if tasks else dataset


def split_source(
    source: Source,
    *,
    validation: float = 0.2,
    test: float = 0.2,
    limit: int | None = None,
    folds: int | None = None,
    coded: bool = False,
    seed: int = 0,
    embedding: int = 0,
    **columns: Any,
) -> Dataset:
    """Given splits are used as given. A missing one is taken from the training rows: test first.

    `limit` caps the rows left for training and validation, and a given validation split too. With `folds`, such a
    split joins the training rows. `coded` gives a category of many values one feature, in place of one for each.
    `columns` are the names that `read_roles` takes. Each text or image leaves room for an encoder's `embedding`
    features, and is listed in the origin as unencoded.
    """
    source = _pooled(source) if folds else source
    roles = roles_of(source, columns)
    if embedding and not (roles.texts if roles else source.has_images):
        raise InputError(
            "An encoder reads images or text, and these data have neither. Name a column with --text (`data.text`), "
            "or leave the encoder out."
        )
    shares: dict[str, Any] = {"validation": validation, "test": test, "limit": limit, "folds": folds}
    rows = assign_rows(source, roles, **shares, seed=seed, encodes_images=bool(embedding) and not roles)
    places, origin = rows.splits, source.origin
    if origin.checksum and origin.reading > FIRST_READING:
        # The checksum stands for the files, so it must also say which of them went where.
        where = repr([sorted(source.splits), *(places[part].inputs.tolist() for part in sorted(places))])
        origin = replace(origin, checksum=hashlib.sha256(origin.checksum + where.encode()).digest())
    _check_enough(places, origin)
    origin = replace(origin, notes=origin.notes + _rare_classes(source) + rows.notes)

    distinct = {part: split for part, split in places.items() if not (folds and part == "validation")}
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
        statistics, layout = (
            _channel_statistics(inputs),
            Layout(tuple(range(inputs.shape[1] * (inputs.ndim == 2)))),
        )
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
        ordered=bool(columns.get("order_by")),
        grouped=bool(columns.get("group")),
    )
    if roles:
        from ans_tune.sources.doubts import doubts_about

        dataset = replace(
            dataset, origin=replace(origin, notes=origin.notes + doubts_about(dataset, roles.table))
        )
    if dataset.classes:
        return replace(dataset, positive=_positive_class(source))
    from ans_tune.tables.columns import exact_moments

    mean, std = exact_moments(dataset.train.labels, origin.target or "y")
    return replace(dataset, target_mean=mean, target_std=std)


def _with_texts(
    origin: Origin, table: "Table", places: dict[str, Split], splits: dict[str, Split], layout: Layout
) -> Origin:
    """The texts stand for their features in the fingerprint, since logarithms differ in the last bit."""
    from ans_tune.tables.cells import words

    digest, unencoded = hashlib.sha256(), []
    for part, (rows, _) in sorted(places.items()):
        digest.update(splits[part].inputs[:, layout.plain].tobytes())
        for column in (one for one in origin.columns if one["kind"] == "text"):
            texts = words(table.cells[column["name"]]).iloc[rows].tolist()
            digest.update(json.dumps(texts).encode())
            if column["embedded"]:
                unencoded.append(Unencoded(part, layout.columns[column["name"]].start, texts))
    return replace(origin, checksum=digest.digest(), unencoded=tuple(unencoded))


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


def _pooled(source: Source) -> Source:
    splits = dict(source.splits)
    if (validation := splits.pop("validation", None)) is None:
        return source
    splits["train"] = Split(*map(np.concatenate, zip(splits["train"], validation, strict=True)))
    notes = [*source.origin.notes, "With folds, the given validation rows join the training rows."]
    return replace(source, splits=splits, origin=replace(source.origin, notes=notes))


def roles_of(source: Source, columns: dict[str, Any]) -> "Roles | None":
    if source.table:
        from ans_tune.tables.roles import read_roles

        rows = np.concatenate([split.inputs for split in source.splits.values()])
        return read_roles(source.table, source.origin.target or "", rows, **columns)
    if key := next((key for key, name in columns.items() if name), None):
        raise InputError(
            f"--{key.replace('_', '-')} (`data.{key}`) names a column, and these data are no table. Leave it out."
        )
    return None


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
