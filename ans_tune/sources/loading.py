"""From a source to a data set: cut it down, split it, and fit the preprocessing on its training rows."""

import contextlib
import hashlib
import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, TooFewForFoldsError, named
from ans_tune.sources.dataset import Dataset, Origin, Split, Unencoded
from ans_tune.sources.images import in_memory
from ans_tune.sources.reading import read_source
from ans_tune.sources.source import Source
from ans_tune.sources.splits.assignment import Assignment, assign_rows
from ans_tune.sources.tasks import into_tasks
from ans_tune.tables.features import Layout
from ans_tune.tables.reading_version import FIRST_READING, FOURTH_READING, READING

if TYPE_CHECKING:
    from ans_tune.tables.roles import Roles
    from ans_tune.tables.table import Table

_FOUND_KEYS, _NO_COLUMN = ("order_by", "group"), "none"
_LEAST_TRAINED, _MOST_OF_UNSEEN_CLASSES = 0.25, 0.5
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
    if tasks:  # These are cut by class, and take no order or groups.
        splitting |= dict.fromkeys(_FOUND_KEYS, _NO_COLUMN)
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
    `columns` are the names that `read_roles` takes. An `order_by` or a `group` that is not given is looked for,
    unless it is "none". Each text or image leaves room for an encoder's `embedding`
    features, and is listed in the origin as unencoded.
    """
    source = _pooled(source) if folds else source
    roles = roles_of(source, columns)
    if embedding and not (roles.texts if roles else source.has_images):
        raise InputError(
            "An encoder reads images or text, and these data have neither. Name a column with --text (`data.text`), "
            "or leave the encoder out."
        )
    shares: dict[str, Any] = {"validation": validation, "test": test, "limit": limit, "seed": seed}
    if not roles or not source.table:
        rows = assign_rows(source, None, **shares, folds=folds, encodes_images=bool(embedding))
        return _encoded(source, None, rows, coded, embedding)
    from ans_tune.sources.splits.found_roles import Proposal, proposals
    from ans_tune.sources.splits.split_notes import doubts_about

    stated = {key: source.table.find(columns.get(key) or "") for key in _FOUND_KEYS}

    def finished(proposal: Proposal, rows: Assignment) -> Dataset:
        names: dict[str, Any] = {key: stated[key] or getattr(proposal, key) for key in _FOUND_KEYS}
        with_names = replace(source, origin=replace(source.origin, **names))
        dataset = _encoded(with_names, proposal.roles, rows, coded, embedding)
        doubts = doubts_about(dataset, of_dates=not columns.get("order_by"))
        return replace(dataset, origin=replace(dataset.origin, notes=dataset.origin.notes + doubts))

    finds = source.origin.reading >= FOURTH_READING
    *found, plain = proposals(source, roles, columns) if finds else [Proposal(roles)]
    for proposal in found:
        # What nobody asked for must not get the data refused.
        with contextlib.suppress(InputError):
            rows = _in_possible_folds(source, proposal.roles, shares, folds)
            if _can_train(rows, min(source.rows, limit or source.rows) * (1 - validation) * (1 - test), test):
                return finished(proposal, rows)
    return finished(plain, assign_rows(source, plain.roles, **shares, folds=folds))


def _in_possible_folds(
    source: Source, roles: "Roles", shares: dict[str, Any], folds: int | None
) -> Assignment:
    try:
        return assign_rows(source, roles, **shares, folds=folds)
    except TooFewForFoldsError as error:
        rows = assign_rows(source, roles, **shares, folds=max(error.found, 2))
        note = f"There are too few groups or times for {folds} folds, so there are {error.found}."
        return replace(rows, notes=[*rows.notes, note])


def _can_train(rows: Assignment, usual_rows: float, test: float) -> bool:
    """Whether each model has enough rows, unlike targets, and the classes of most rows that it is scored on."""
    train, validation, tested = (rows.splits[part].labels for part in ("train", "validation", "test"))
    pairs = [(train, validation)]
    if rows.folds is not None:
        pairs = [(train[rows.folds != fold], train[rows.folds == fold]) for fold in np.unique(rows.folds)]
    if (test and not len(tested)) or len(train) < _LEAST_TRAINED * usual_rows:
        return False
    if any(len(np.unique(trained)) < 2 for trained, _ in pairs):
        return False
    unseen = np.concatenate([~np.isin(scored, trained) for trained, scored in [*pairs, (train, tested)]])
    return bool(train.dtype.kind == "f" or unseen.mean() <= _MOST_OF_UNSEEN_CLASSES)


def _encoded(source: Source, roles: "Roles | None", rows: Assignment, coded: bool, embedding: int) -> Dataset:
    places, origin, has_folds = rows.splits, source.origin, rows.folds is not None
    if origin.checksum and origin.reading > FIRST_READING:
        # The checksum stands for the files, so it must also say which of them went where.
        where = repr([sorted(source.splits), *(places[part].inputs.tolist() for part in sorted(places))])
        origin = replace(origin, checksum=hashlib.sha256(origin.checksum + where.encode()).digest())
    _check_enough(places, origin)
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
        units=rows.units,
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
    """Those that are named. "none" is a column only if the table has one of that name."""
    columns = {
        key: name
        for key, name in columns.items()
        if key not in _FOUND_KEYS
        or str(name).strip().casefold() != _NO_COLUMN
        or (name and source.table and source.table.find(name))
    }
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
