"""What a worker takes, and how many of them the cluster can hold just now."""

import contextlib
import functools
import re
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import ray

from ans_tune.cluster.gpu_probe import GpuProbe
from ans_tune.cluster.resources import Resources
from ans_tune.cluster.share import SHARE
from ans_tune.errors import InputError

_POLL_SECONDS = 1
_SILENCE_SECONDS = 8
_APPLE_CHIP = re.compile(r"accelerator_type:(Apple-Silicon|M\d(-\w+)?)")


class Capacity:
    """Follows nodes that join and leave, in a thread, since a call to a lost head does not return.

    `on_silence` is called, in another thread, when the head stops answering. `tell` takes a notice.
    """

    def __init__(
        self,
        gpus_per_worker: float | None,
        most: int | None,
        wait_seconds: float,
        on_silence: Callable[[], None],
        tell: Callable[[str], None] = lambda _: None,
        *,
        cores: int | None = None,
        processes: int = 1,
    ) -> None:
        self._nodes = _live_nodes()
        has_gpus = any(resources.get("GPU") for resources in self._nodes)
        self._chooses_gpus = has_gpus and gpus_per_worker is None
        gpus = float(has_gpus * processes) if gpus_per_worker is None else gpus_per_worker
        self._asked = Resources(gpus, cores, processes)
        self._probe: GpuProbe | None = None
        self._most, self._wait_seconds = most, wait_seconds
        self._deadline = time.monotonic() + wait_seconds
        self._has_had_workers = False
        self._on_silence, self._tell = on_silence, tell
        self._closed = threading.Event()
        self._poller = threading.Thread(target=self._poll, daemon=True)

    def __enter__(self) -> Self:
        self._probe = GpuProbe() if self._chooses_gpus else None
        # With a GPU that torch can use, the least of workers always fits, and nothing need wait for the probe.
        if not self._probe or self._asked != Resources(1.0):
            self.check()
        self._poller.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._poller.join(_POLL_SECONDS)

    @functools.cached_property
    def gpus(self) -> float:
        """For each worker. A number that the study gives is kept: its function may use a GPU without torch."""
        if self._probe and (fault := self._probe.fault()):
            self._tell(
                f"torch cannot use the GPUs that Ray counts ({fault}), so the study trains on all CPU cores."
            )
            return 0.0
        return self._asked.gpus or 0.0

    @property
    def worker(self) -> Resources:
        return replace(self._asked, gpus=self.gpus)

    @property
    def available(self) -> int:
        fit = sum(map(self.worker.workers_on, self._nodes))
        return SHARE.of(min(fit, self._most or fit))

    @property
    def wanted(self) -> int:
        """How many jobs to keep out. Jobs without a worker are the demand that an autoscaler acts on."""
        return max(self.available, SHARE.of(self._most or 1) if self._wait_seconds else 1)

    def check(self) -> None:
        """Raise if the cluster has never had room for a worker, and the time to wait for one is up."""
        self._has_had_workers |= self.available > 0
        if not self._has_had_workers and time.monotonic() >= self._deadline:
            raise InputError(self._shortage())

    def _shortage(self) -> str:
        worker, nodes = self.worker, self._nodes
        gpus, cores = worker.bundle.get("GPU", 0), worker.bundle.get("CPU", 0)
        counts = ((gpus, "GPU"), (cores, "CPU core"))
        needs = " and ".join(f"{count:g} {noun}{'s' * (count > 1)}" for count, noun in counts if count)
        if worker.processes > 1:
            needs += f" for `processes: {worker.processes}`"
        largest = max(
            nodes, key=lambda node: (bool(gpus) * node.get("GPU", 0), node.get("CPU", 0)), default={}
        )
        has_gpus, has_cores = largest.get("GPU", 0), largest.get("CPU", 0)
        where = " on one node, and the largest" if len(nodes) > 1 else ", and the cluster"
        key = "gpus_per_worker" if gpus > has_gpus else "cpus_per_worker"
        sharing = ", which the processes share" * (worker.processes > 1)
        return (
            f"A worker needs {needs}{where} has {has_gpus:g} GPUs and {has_cores:g} CPU cores. Add a node or "
            f"change `{key}`{sharing}. To wait for an autoscaler, set `wait_for_workers: 10m`."
        )

    def _poll(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            alarm = threading.Timer(_SILENCE_SECONDS, self._on_silence)
            alarm.start()
            with contextlib.suppress(Exception):  # Ray ends the process by itself if the head stays away.
                self._nodes = _live_nodes()
            alarm.cancel()


def _live_nodes() -> list[dict[str, float]]:
    return [_usable(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def _usable(resources: dict[str, float]) -> dict[str, float]:
    """Ray counts Apple's GPU, and we train on CUDA. Such a node would have one worker, on one of its cores."""
    return resources | {"GPU": 0} if any(map(_APPLE_CHIP.fullmatch, resources)) else resources
