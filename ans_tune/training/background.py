"""Trains in a thread of its own, so that a worker never waits for a busy driver."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from ans_tune.jobs import Emit, Job, JobUpdate, Trainer
from ans_tune.training.device import DeviceData
from ans_tune.training.engine import run_job
from ans_tune.training.memory_watch import MemoryWatch
from ans_tune.usercode.directory import enter_directory

_LONGEST_WAIT_TO_CANCEL = 10.0


class _Cancelled(BaseException):
    pass


class EngineTrainer:
    """The built-in loop, as a `Trainer`."""

    def __init__(self, data: DeviceData) -> None:
        self._data, self._memory = data, MemoryWatch()

    def train(self, job: Job, emit: Emit, on_step: Callable[[], None]) -> None:
        if job.directory:
            emit(JobUpdate(notices=enter_directory(job.directory)))
        for report in run_job(job, self._data, on_step):
            if not report.finished:
                emit(report)
        # The last report has waited for the job's networks to be dropped.
        if job.directory:
            is_short = len(job.members) == 1 and report.lacked_memory
            self._memory.review(report, job.members[0].number if is_short else None)
        emit(report)

    def observe(self, report: JobUpdate) -> None:
        """Its steps already show that it is alive."""


class BackgroundJob:
    def __init__(self, job: Job, trainer: Trainer) -> None:
        self._trainer, self._pending = trainer, JobUpdate()
        self._failure: Exception | None = None
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._has_news = threading.Event()
        self._answers = SimpleQueue[bool]()
        self._cancelled = False
        _idle_inbox().put((self, job))

    def collect(self, wait: float) -> JobUpdate:
        """All that has happened since the previous call. Waits up to `wait` seconds for the job to end or ask."""
        self._has_news.wait(wait)
        if self._failure:
            raise self._failure
        with self._lock:
            report, self._pending = self._pending, JobUpdate()
            if report.asks is not None:
                self._has_news.clear()
        self._trainer.observe(report)
        return report

    def answer(self, is_pruned: bool) -> None:
        self._answers.put(is_pruned)

    def cancel(self) -> None:
        """Stop at the next step, and wait for it: the next job's set-up needs the device to itself."""
        self._cancelled = True
        self.answer(is_pruned=True)
        self._ended.wait(_LONGEST_WAIT_TO_CANCEL)

    def _work(self, job: Job) -> None:
        try:
            self._trainer.train(job, self._emit, self._on_step)
        except _Cancelled:
            pass
        except Exception as error:
            self._failure = error

    def _emit(self, report: JobUpdate) -> bool:
        with self._lock:
            self._pending.absorb(report)
            if report.asks is None:
                return False
            self._has_news.set()
        # Ray ends a worker whose driver is gone, so this wait needs no limit.
        return self._cancelled or self._answers.get()

    def _on_step(self) -> None:
        if self._cancelled:
            raise _Cancelled
        self._pending.progressed = True


_Inbox = SimpleQueue[tuple[BackgroundJob, Job]]
_IDLE: list[_Inbox] = []


def _idle_inbox() -> _Inbox:
    """A thread outlives its job, since cuDNN keeps the kernels that it has timed for each thread apart."""
    if _IDLE:
        return _IDLE.pop()
    inbox = _Inbox()
    threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    return inbox


def _serve(inbox: _Inbox) -> None:
    while True:
        running, job = inbox.get()
        running._work(job)
        _IDLE.append(inbox)
        running._ended.set()
        running._has_news.set()
        del running, job
