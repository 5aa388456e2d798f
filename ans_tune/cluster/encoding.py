"""Runs an encoder on the cluster's workers. They are sent its files and the rows, and so need neither of their own."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray
from ray.exceptions import RayError

from ans_tune.cluster.capacity import Capacity
from ans_tune.cluster.worker_variables import variables_to_send
from ans_tune.encoders.encoder import Encoder
from ans_tune.encoders.items import Item, Portable, portable
from ans_tune.errors import AnsTuneError, first_line
from ans_tune.secret_variables import remove_secrets

_TICK_SECONDS, _MOST_LOSSES = 0.2, 5


class _Worker:
    def load(self, encoder: Encoder, on_gpu: bool, threads: int) -> AnsTuneError | None:
        import torch

        from ans_tune.encoders.runner import Runner
        from ans_tune.training.failures import gpu_fault

        remove_secrets()
        torch.set_num_threads(threads)
        try:
            gpu = torch.device("cuda")
            self._runner = Runner(encoder, gpu if on_gpu and not gpu_fault(gpu) else torch.device("cpu"))
        except AnsTuneError as error:
            return error
        return None

    def encode(
        self, items: list[Portable], side: int | None
    ) -> tuple[NDArray[np.float32], float] | AnsTuneError:
        started = time.perf_counter()
        try:
            return self._runner.encode(items, side), time.perf_counter() - started
        except AnsTuneError as error:  # Raised here, its message would arrive inside a traceback.
            return error


class RemoteEncoders:
    """Only a worker that has loaded the encoder is given rows, so one that never finds room delays nothing."""

    def __init__(self, capacity: Capacity, tick: Callable[[], None]) -> None:
        self._capacity, self._tick = capacity, tick
        self._idle: list[Any] = []
        self._busy: dict[Any, tuple[Any, int | None]] = {}
        self._loaded: tuple[str, Any] | None = None
        self._losses = 0

    def close(self) -> None:
        for worker in self._workers():
            ray.kill(worker)

    def encode(
        self, encoder: Encoder, chunks: Sequence[Sequence[Item]]
    ) -> Iterator[tuple[int, NDArray[np.float32], float]]:
        """Each chunk's index, its features and the seconds that they took, as they come."""
        if not self._loaded or self._loaded[0] != encoder.facts.sha256:
            workers, self._idle, self._busy = self._workers(), [], {}
            self._loaded = encoder.facts.sha256, ray.put(encoder)
            for worker in workers:
                self._load(worker)
        waiting, left = deque(range(len(chunks))), len(chunks)
        while left:
            self._tick()
            for _ in range(self._capacity.wanted - len(self._workers())):
                self._load(self._new_worker())
            while waiting and self._idle:
                worker, index = self._idle.pop(), waiting.popleft()
                items = list(map(portable, chunks[index]))
                self._busy[worker.encode.remote(items, encoder.facts.side)] = worker, index
            for answer in ray.wait(list(self._busy), timeout=_TICK_SECONDS)[0]:
                worker, chunk = self._busy.pop(answer)
                try:
                    result = ray.get(answer)
                except RayError as error:
                    self._lose(worker, error)
                    waiting += [] if chunk is None else [chunk]
                    continue
                self._idle.append(worker)
                if isinstance(result, AnsTuneError):
                    raise result
                if chunk is not None:
                    left -= 1
                    yield chunk, result[0], result[1]

    def _new_worker(self) -> Any:
        bundle, environment = self._capacity.worker.bundle, {"env_vars": variables_to_send()}
        return (
            ray.remote(_Worker)
            .options(num_cpus=bundle.get("CPU", 0), num_gpus=bundle.get("GPU", 0), runtime_env=environment)
            .remote()
        )

    def _workers(self) -> list[Any]:
        return [*self._idle, *(worker for worker, _ in self._busy.values())]

    def _load(self, worker: Any) -> None:
        assert self._loaded
        reserved = self._capacity.worker
        self._busy[worker.load.remote(self._loaded[1], bool(reserved.gpus), reserved.threads)] = worker, None

    def _lose(self, worker: Any, error: RayError) -> None:
        ray.kill(worker)
        self._losses += 1
        if self._losses >= _MOST_LOSSES + self._capacity.wanted:
            cause = first_line(getattr(error, "cause", None) or error)
            raise AnsTuneError(
                f"The workers keep failing to encode ({cause}). What they have encoded is kept."
            )


def encoding_workers(capacity: Capacity, tick: Callable[[], None]) -> contextlib.closing[RemoteEncoders]:
    return contextlib.closing(RemoteEncoders(capacity, tick))
