"""Trains every point of one space on real data, so that any search of that space can be replayed exactly."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tasks import EPOCHS, SPACE, TEST_ROWS, TRAINING_ROWS, VALIDATION_ROWS

from ans_tune.catalog.settings import shape_of
from ans_tune.jobs import Job, JobTrial
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.sources.loading import load_dataset
from ans_tune.spec.reader import read_study
from ans_tune.training.device import DeviceData, flushing_denormals
from ans_tune.training.fast.paths import build_learners

STACK = 30
# Searches are scored at the last epoch. The test rows at every epoch would cost more than the training.
TESTED_EPOCHS = (3, 9, EPOCHS)


def small_dataset(path: Path | None, task: str) -> Dataset:
    """Without a path, the digits, which have 516 rows left to test. Other images are averaged to half their side."""
    rows = TRAINING_ROWS + VALIDATION_ROWS
    source = (
        {"name": None, "path": str(path), "test": 0.4}
        if path
        else {"name": "digits", "path": None, "test": 0.287}
    )
    whole = load_dataset(**source, task=task, limit=rows, validation=VALIDATION_ROWS / rows)
    test = whole.test.take(np.random.default_rng(0).permutation(whole.test.rows)[:TEST_ROWS])
    splits = {"train": whole.train, "validation": whole.validation, "test": test}
    if path and len(whole.shape) == 3:
        for part, (images, labels) in splits.items():
            splits[part] = Split(
                torch.nn.functional.avg_pool2d(torch.tensor(images).float(), 2).numpy(), labels
            )
    return replace(whole, **splits)


def points() -> list[dict]:
    return list(read_study({"data": "digits", "space": SPACE}).search_space.points())


def stacks() -> Iterator[list[JobTrial]]:
    space, shapes = read_study({"data": "digits", "space": SPACE}).search_space, defaultdict(list)
    for number, params in enumerate(points()):
        settings = space.settings(params)
        shapes[shape_of(settings)].append(JobTrial(number, settings))
    for members in shapes.values():
        for start in range(0, len(members), STACK):
            yield members[start : start + STACK]


def record(dataset: Dataset, file: Path) -> None:
    """Saves each score as points × epochs. Those of the test rows are named `test.NAME`."""
    torch.set_num_threads(1)
    cpu, started = torch.device("cpu"), time.process_time()
    data, test = DeviceData(dataset, cpu), DeviceData(replace(dataset, validation=dataset.test), cpu)
    held_out = {
        "": (data.validation_inputs, data.validation_labels),
        "test.": (test.validation_inputs, test.validation_labels),
    }
    shape = len(points()), EPOCHS
    curves = defaultdict(lambda: np.full(shape, np.nan))
    for members in stacks():
        (learner,) = build_learners(Job(tuple(members), EPOCHS, EPOCHS, "mlp", stack=True), data, [])
        for epoch in range(EPOCHS):
            with flushing_denormals():
                list(learner.train_epoch())
            for prefix, rows in held_out.items():
                if prefix and epoch + 1 not in TESTED_EPOCHS:
                    continue
                data.validation_inputs, data.validation_labels = rows
                for member, scores in zip(members, learner.evaluate(), strict=True):
                    for name, value in scores.items():
                        if isinstance(value, float):
                            curves[prefix + name][member.number, epoch] = value
    np.savez_compressed(file, **curves)
    print(f"{file.stem}: {dataset.summarise()}; {time.process_time() - started:.0f} s", flush=True)
