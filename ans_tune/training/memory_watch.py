"""Tells when a worker that runs a user's code must be replaced, since only its end frees what that code has leaked."""

import gc

import psutil
import torch

from ans_tune.jobs import JobUpdate

_MOST_GROWTH, _MOST_GROWTH_SHARE = 2**29, 0.25
_NOTICEABLE_GROWTH = 2**26


class MemoryWatch:
    """Growth counts from the end of the first call, which may rightly keep its imports and its data."""

    def __init__(self) -> None:
        self._first: int | None = None
        self._growth = 0

    def review(self, report: JobUpdate, out_of_memory: int | None) -> None:
        """Called after each call, with its last report and the trial that ran out of memory in it, if one did."""
        if out_of_memory is not None:
            report.out_of_memory[out_of_memory] = self._growth > _NOTICEABLE_GROWTH
            self._retire(
                report, "A trial ran out of memory. Such a trial is tried once more, on a new worker."
            )
        elif self._has_grown():
            self._retire(
                report,
                "Your code keeps memory from one trial to the next, so workers are replaced as they grow.",
            )

    def _has_grown(self) -> bool:
        held = _held_bytes()
        self._first = self._first or held
        limit = max(_MOST_GROWTH, _MOST_GROWTH_SHARE * self._first)
        if held - self._first > limit:
            gc.collect()
            held = _held_bytes()
        self._growth = held - self._first
        return self._growth > limit

    def _retire(self, report: JobUpdate, notice: str) -> None:
        report.notices.append(notice)
        report.finished = report.retires = True
        self._first, self._growth = None, 0


def _held_bytes() -> int:
    """On the host and on the GPU, without what is shared, such as the data in Ray's object store."""
    memory = psutil.Process().memory_info()
    on_gpu = torch.cuda.memory_allocated() if torch.cuda.is_initialized() else 0
    return memory.rss - getattr(memory, "shared", 0) + on_gpu
