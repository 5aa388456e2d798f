"""Makes a sequence of tasks out of one data set, for continual learning."""

from dataclasses import replace

import numpy as np

from ans_tune.errors import InputError
from ans_tune.sources.dataset import Dataset, Split


def into_tasks(dataset: Dataset, tasks: int, kind: str, seed: int) -> Dataset:
    """Each split becomes `tasks` runs of equal length. No row is in two, so the data do not grow."""
    if not dataset.classes or (kind == "permuted" and len(dataset.shape) < 3):
        raise InputError("`data.tasks` is for classification, and permuted tasks are for images.")
    if kind == "classes" and (dataset.classes % tasks or dataset.classes == tasks):
        raise InputError(f"{dataset.classes} classes cannot be cut into {tasks} tasks of two or more each.")
    random, pixels = np.random.RandomState(seed), int(np.prod(dataset.shape[1:]))
    orders = [np.arange(pixels), *(random.permutation(pixels) for _ in range(tasks - 1))]
    each = dataset.classes // tasks if kind == "classes" else dataset.classes

    def sequence(split: Split) -> Split:
        task_of = split.labels // each
        if kind == "permuted":  # Dealt out class by class, so that the tasks are stratified.
            task_of = np.argsort(np.argsort(split.labels, kind="stable"), kind="stable") % tasks
        length = np.bincount(task_of, minlength=tasks).min()
        parts = [split.take(np.flatnonzero(task_of == task)[:length]) for task in range(tasks)]
        for part, order in zip(parts, orders, strict=True):
            if kind == "permuted" and length:
                flat = part.inputs.reshape(length, -1, pixels)
                part.inputs[...] = flat[..., order].reshape(part.inputs.shape)
        inputs, labels = map(np.concatenate, zip(*parts, strict=True))
        return Split(inputs, labels % each)

    train, validation, test = map(sequence, (dataset.train, dataset.validation, dataset.test))
    if train.rows < 2 * tasks or not validation.rows:
        raise InputError(f"The data are too few to give each of {tasks} tasks training and validation rows.")
    origin = dataset.origin if kind == "permuted" else replace(dataset.origin, class_names=list(range(each)))
    if kind == "permuted" and origin.checksum and origin.rules.split_in_fingerprint:
        origin = replace(origin, checksum=origin.checksum + f"permuted by {seed}".encode())
    return replace(
        dataset,
        train=train,
        validation=validation,
        test=test,
        classes=each,
        tasks=tasks,
        origin=origin,
        units={},
    )
