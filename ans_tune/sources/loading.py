"""From a source to a data set: cut it down and split it."""

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, TooFewForFoldsError
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.sources.images import in_memory
from ans_tune.sources.preprocessing import preprocessed
from ans_tune.sources.reading import read_source
from ans_tune.sources.source import Source
from ans_tune.sources.splits.assignment import Assignment, assign_rows, of_one_class
from ans_tune.sources.tasks import into_tasks
from ans_tune.tables.reading_version import READING

if TYPE_CHECKING:
    from ans_tune.sources.splits.found_roles import Proposal
    from ans_tune.tables.roles import Roles

_FOUND_KEYS, _NO_COLUMN = ("order_by", "group"), "none"
_LEAST_TRAINED, _MOST_OF_UNSEEN_CLASSES = 0.25, 0.5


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
        return preprocessed(source, None, rows, coded, embedding)
    from ans_tune.sources.splits.found_roles import find_roles
    from ans_tune.sources.splits.split_notes import split_notes

    found = find_roles(source, roles, columns)
    stated = {key: source.table.find(columns.get(key) or "") for key in _FOUND_KEYS}

    def finished(proposal: "Proposal", rows: Assignment) -> Dataset:
        names: dict[str, Any] = {key: stated[key] or getattr(proposal, key) for key in _FOUND_KEYS}
        with_names = replace(source, origin=replace(source.origin, **names))
        dataset = preprocessed(with_names, proposal.roles, rows, coded, embedding)
        notes = split_notes(dataset, of_dates=not (columns.get("order_by") or found.is_sorted))
        return replace(dataset, origin=replace(dataset.origin, notes=dataset.origin.notes + notes))

    for proposal in found.proposals:
        with contextlib.suppress(InputError):  # The next one may suit the data.
            rows = _in_possible_folds(source, proposal.roles, shares, folds)
            usual_rows = min(source.rows, limit or source.rows) * (1 - validation) * (1 - test)
            if _can_train(rows, usual_rows, test) and set(of_one_class(rows.splits)) <= set(source.splits):
                return finished(proposal, rows)
    dataset = finished(found.plain, assign_rows(source, found.plain.roles, **shares, folds=folds))
    if found.leaks:  # Only now, so that any plainer fault of the data is named first.
        raise InputError(" ".join(found.leaks))
    return dataset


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
