"""Trains each method on each fast path of a device, and compares it with the plain path."""

import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch

from ans_tune.catalog.methods import METHODS
from ans_tune.catalog.settings import completed
from ans_tune.errors import AnsTuneError
from ans_tune.jobs import Job, JobTrial, JobUpdate, Params
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.training.device import DeviceData
from ans_tune.training.engine import run_job

_CLASSES, _SIDE, _BATCH_SIZE = 4, 8, 16
_EPOCHS, _STEPS_PER_EPOCH = 3, 34
_TOLERANCE = 1e-6
_SMALL: Params = {"width": 16, "layers": 2, "batch_size": _BATCH_SIZE, "depth.truncation": 4}


class UnavailableError(Exception):
    """This machine does not offer the path, which is no fault."""


class FastPath(NamedTuple):
    name: str
    model: str
    members: int
    stack: bool = False
    compile: bool = False


_PATHS = {
    "cpu": [FastPath("replayed", "mlp", 1), FastPath("stacked", "mlp", 8, stack=True)],
    "cuda": [
        FastPath("CUDA graph", "mlp", 1),
        FastPath("stacked in a CUDA graph", "mlp", 8, stack=True),
        FastPath("CUDA graphs side by side", "cnn", 4),
        FastPath("compiled", "cnn", 1, compile=True),
    ],
}


def self_tests(device: torch.device) -> Iterator[tuple[str, Callable[[], str]]]:
    """Named tests. Each returns what it measured, or raises."""
    for path in _PATHS[device.type]:
        for method in METHODS:
            yield f"{method}, {path.name}", functools.partial(_test, method, path, device)


def _test(method: str, path: FastPath, device: torch.device) -> str:
    if path.compile and not _has_compiler():
        raise UnavailableError("torch.compile needs Triton on a GPU")
    members = tuple(
        JobTrial(
            number, completed({**_SMALL, "method": method, "seed": number % 2, "lr": 1e-3 * (1 + number)})
        )
        for number in range(path.members)
    )
    fast = Job(members, _EPOCHS, _EPOCHS, path.model, stack=path.stack, compile=path.compile)
    plain = Job(members[-1:], _EPOCHS, _EPOCHS, path.model, replay=False)
    data = DeviceData(_patterns(), device)
    (_, fast_seconds), (_, plain_seconds) = _train(fast, data), _train(plain, data)
    speed = f"{plain_seconds / fast_seconds:.1f}× the plain path's speed"
    # Training has compared its first steps. Compiling again for float64 would double a long wait.
    if path.compile:
        return f"{speed}; its first steps agree"
    # In less than float64, rounding alone would drive the two apart.
    ours, theirs = (
        safetensors.torch.load(
            _train(replace(job, precision="float64"), data)[0].checkpoints[members[-1].number].content
        )
        for job in (fast, plain)
    )
    gap = max(float((ours[name] - theirs[name]).abs().max()) for name in theirs)
    found = f"weights differ by {gap:.0e} after {_EPOCHS * _STEPS_PER_EPOCH} steps"
    if not gap <= _TOLERANCE:
        raise AnsTuneError(found)
    return f"{speed}; {found}"


def _train(job: Job, data: DeviceData) -> tuple[JobUpdate, float]:
    """The job's whole report, and the seconds of one member's quickest epoch."""
    whole, ends = JobUpdate(), []
    for report in run_job(job, data):
        whole.absorb(report)
        ends.append(time.perf_counter())
    if problem := whole.error or next(iter([*whole.notices, *whole.diverged.values()]), None):
        raise AnsTuneError(problem)
    return whole, float(np.diff(ends).min()) / len(job.members)


def _patterns() -> Dataset:
    random = np.random.default_rng(0)
    templates = random.normal(size=(_CLASSES, 1, _SIDE, _SIDE))

    def split(rows: int) -> Split:
        labels = random.integers(_CLASSES, size=rows)
        return Split(random.normal(templates[labels]).astype(np.float32), labels)

    return Dataset(
        split(_BATCH_SIZE * _STEPS_PER_EPOCH), split(32), split(0), _CLASSES, np.zeros(1), np.ones(1)
    )


def _has_compiler() -> bool:
    from torch.utils._triton import has_triton

    return has_triton()
