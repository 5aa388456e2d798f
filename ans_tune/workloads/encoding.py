"""Gives a study's rows their encoder's features: from the cache, and what that lacks from the workers."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from ans_tune.encoders.encoder import Encoder
from ans_tune.encoders.feature_cache import FeatureCache
from ans_tune.encoders.items import Item

if TYPE_CHECKING:
    from ans_tune.driver.hosting import Cluster
    from ans_tune.driver.progress import ProgressReporter
    from ans_tune.workloads.built_in import StudyInputs

# About a second's work for a core. A kill loses no more than a chunk for each worker.
_CHARACTERS_A_CHUNK, _PIXELS_A_CHUNK, _LARGER_ON_A_GPU = 12_000, 400_000, 16
_LEAST_CHARACTERS, _MOST_CHARACTERS = 20, 1200


class Encoders(Protocol):
    def encode(
        self, encoder: Encoder, chunks: Sequence[Sequence[Item]]
    ) -> Iterator[tuple[int, NDArray[np.float32], float]]:
        """Each chunk's index, its features and the seconds that they took, in any order."""


class LocalEncoders:
    """In this process, for a command that has no workers and finds the cache emptied."""

    def encode(
        self, encoder: Encoder, chunks: Sequence[Sequence[Item]]
    ) -> Iterator[tuple[int, NDArray[np.float32], float]]:
        from ans_tune.encoders.runner import Runner

        runner = Runner(encoder)
        for index, chunk in enumerate(chunks):
            started = time.perf_counter()
            yield index, runner.encode(chunk), time.perf_counter() - started


def workers_of(
    cluster: "Cluster", reporter: "ProgressReporter"
) -> contextlib.AbstractContextManager[Encoders]:
    """None is started until there is something to encode."""
    from ans_tune.cluster.encoding import encoding_workers

    def tick() -> None:
        cluster.capacity.check()
        reporter.workers = cluster.capacity.available
        reporter.tick()

    return encoding_workers(cluster.capacity, tick)


def encoded_on(cluster: "Cluster", inputs: "StudyInputs", reporter: "ProgressReporter") -> "StudyInputs":
    with workers_of(cluster, reporter) as encoders:
        return encoded(inputs, encoders, reporter, on_gpu=bool(cluster.capacity.gpus))


def work_of(item: Item, encoder: Encoder) -> float:
    """Its share of a chunk."""
    if isinstance(item, str):
        return min(len(item) + _LEAST_CHARACTERS, _MOST_CHARACTERS) / _CHARACTERS_A_CHUNK
    return float((encoder.facts.side or 0) ** 2 / _PIXELS_A_CHUNK)


def encoded(
    inputs: "StudyInputs",
    encoders: Encoders | None = None,
    reporter: "ProgressReporter | None" = None,
    *,
    on_gpu: bool = False,
) -> "StudyInputs":
    """The same inputs, if none of their rows waits for an encoder."""
    if not (pending := inputs.pending) or not (encoder := inputs.encoder):
        return inputs
    missing, chunks, work = pending.missing(encoder), list[list[bytes]](), math.inf
    for key in missing:
        if work >= (_LARGER_ON_A_GPU if on_gpu else 1):
            chunks.append([])
            work = 0
        chunks[-1].append(key)
        work += work_of(pending.items[key], encoder)
    cache, total = FeatureCache(encoder), len(pending.items)
    done, items = total - len(missing), [[pending.items[key] for key in chunk] for chunk in chunks]
    if reporter:
        reporter.encoded = (done, total) if chunks else None
    for index, features, _ in (encoders or LocalEncoders()).encode(encoder, items) if chunks else ():
        cache.write(chunks[index], features)
        done += len(features)
        if reporter:
            reporter.encoded = (done, total) if done < total else None
    dataset = pending.filled(inputs.dataset, encoder)
    for note in dataset.origin.notes[len(inputs.dataset.origin.notes) :]:
        if reporter:
            reporter.tell(note)
    return replace(inputs, dataset=dataset, pending=None)
