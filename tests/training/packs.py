"""Small data sets and jobs for the training tests."""

from dataclasses import replace

import numpy as np
import safetensors.torch
import torch

from ans_tune.catalog.settings import SETTINGS
from ans_tune.jobs import Job, JobTrial, JobUpdate
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.tables.features import Layout
from ans_tune.training.device import DeviceData
from ans_tune.training.engine import run_job

CPU = torch.device("cpu")
ROWS = 62
FOLD_OF_ROW = np.arange(ROWS) % 3
LAYOUT = Layout((0, 2), (1,), {3: 5}, {"a": range(2), "b": range(2, 3), "c": range(3, 4)})
_SMALL = {
    "width": 6,
    "layers": 2,
    "batch_size": 16,
    "lr": 1e-2,
    "depth.truncation": 3,
    "depth.prediction_draws": 4,
}


def patterns(rows=70, device=CPU, resident=None):
    """Three classes of 8×8 images: a fixed pattern each, under noise."""
    random = np.random.default_rng(0)
    templates = random.uniform(0, 128, (3, 1, 8, 8))

    def split(count):
        labels = random.integers(3, size=count)
        return Split((templates[labels] + random.uniform(0, 127, (count, 1, 8, 8))).astype(np.uint8), labels)

    dataset = Dataset(split(rows), split(37), split(0), 3, np.array([128.0]), np.array([52.0]))
    return DeviceData(dataset, device, resident)


def table(classes=2, **changes):
    """Two numbers, a flag and a code, in three folds of unequal size."""
    random = np.random.default_rng(0)
    columns = random.normal(size=ROWS), random.integers(2, size=ROWS), random.normal(size=ROWS)
    inputs = np.stack([*columns, random.integers(5, size=ROWS)], 1).astype(np.float32)
    target = inputs[:, 0] + inputs[:, 3] % 2 + random.normal(size=ROWS)
    rows = Split(inputs, (target > 0.5).astype(np.int64) if classes else target)
    dataset = Dataset(rows, rows, rows, classes, np.zeros(4), np.ones(4), folds=FOLD_OF_ROW, layout=LAYOUT)
    return replace(dataset, **changes)


def member(method, number=0, **changes):
    defaults = {name: setting.default for name, setting in SETTINGS.items()}
    return JobTrial(number, defaults | _SMALL | {"method": method} | changes)


def varied_members(method, seeds=(0, 1, 0), **shared):
    """Members of one shape that differ in every setting that a stack lets differ."""

    def own(step):
        return {
            "lr": 1e-2 / step,
            "weight_decay": 1e-2 * step,
            "momentum": 0.9 / step,
            "dropout.rate": 0.1 * step,
            "ans.alpha": 0.5 * step,
            "ans.beta": 2 / step,
            "depth.alpha": 2.0 * step,
            "depth.beta": 1.5 / step,
            "depth.temperature": 0.3 * step,
            "depth.structure_lr": 0.02 * step,
        }

    return [member(method, n, seed=seed, **own(n + 1), **shared) for n, seed in enumerate(seeds)]


def job(members, model="mlp", until=2, epochs=3, **options):
    return Job(tuple(members), until, epochs, model, **options)


def train(members, data, **options):
    """All the reports of a job, as one."""
    whole = JobUpdate()
    for report in run_job(job(members, **options), data):
        whole.absorb(report)
    assert whole.finished
    assert whole.error is None
    return whole


def resumed(members, report):
    return [replace(one, checkpoint=report.checkpoints[one.number]) for one in members]


def tensors(report, number):
    return safetensors.torch.load(report.checkpoints[number].content)


def curve(report, number):
    """A trial's metrics by epoch, without the timings."""
    return {
        result.epoch: {name: value for name, value in result.metrics.items() if name != "seconds"}
        for result in report.results
        if result.number == number
    }


def assert_same_training(actual, expected, tolerance=0.0):
    """Every trial of `expected` has the same weights, optimiser state and curve in `actual`."""
    assert expected.checkpoints
    for number in expected.checkpoints:
        for read in (tensors, curve):
            torch.testing.assert_close(
                read(actual, number), read(expected, number), rtol=tolerance, atol=tolerance
            )
