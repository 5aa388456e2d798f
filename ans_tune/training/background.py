"""Trains in a thread of its own, so that a worker never waits for a busy driver."""

import threading

from ans_tune.jobs import Job, Report
from ans_tune.training.device import DeviceData
from ans_tune.training.engine import run_job

_LONGEST_WAIT_TO_CANCEL = 10.0


class _Cancelled(BaseException):
    pass


class BackgroundJob:
    def __init__(self, job: Job, data: DeviceData) -> None:
        self._pending = Report()
        self._failure: Exception | None = None
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._cancelled = False
        threading.Thread(target=self._work, args=(job, data), daemon=True).start()

    def collect(self, wait: float) -> Report:
        """All that has happened since the previous call. Waits up to `wait` seconds for the job to end."""
        self._ended.wait(wait)
        if self._failure:
            raise self._failure
        with self._lock:
            report, self._pending = self._pending, Report()
        return report

    def cancel(self) -> None:
        """Stop at the next step, and wait for it: the next job's set-up needs the device to itself."""
        self._cancelled = True
        self._ended.wait(_LONGEST_WAIT_TO_CANCEL)

    def _work(self, job: Job, data: DeviceData) -> None:
        try:
            for report in run_job(job, data, self._on_step):
                with self._lock:
                    self._pending.absorb(report)
        except _Cancelled:
            pass
        except Exception as error:
            self._failure = error
        self._ended.set()

    def _on_step(self) -> None:
        if self._cancelled:
            raise _Cancelled
        self._pending.progressed = True
