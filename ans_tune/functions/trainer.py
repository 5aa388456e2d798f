"""Runs a job by calling a user's function for each of its members, in turn."""

import gc
import linecache
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ans_tune.errors import first_line
from ans_tune.functions.output import Capture
from ans_tune.functions.trial import Call, TrialError
from ans_tune.jobs import Job, JobUpdate, Pickled, Program, join_output
from ans_tune.training.failures import is_out_of_memory, is_usable
from ans_tune.training.memory_watch import MemoryWatch
from ans_tune.usercode import importing
from ans_tune.usercode.directory import enter_directory, holds_code

_LONGEST_TRACEBACK = 8000


class FunctionTrainer:
    def __init__(self, program: Program, device: torch.device) -> None:
        self._program, self._device = program, device
        self._capture, self._memory = Capture(), MemoryWatch()
        self._call: Call | None = None
        self._turn = threading.Lock()
        # On a node that has the driver's folders, relative paths and `__file__` lead where they do for the driver.
        enter_directory(program.directory)
        sys.path += [entry for entry in program.search_path if entry not in sys.path]
        is_here = holds_code(program.folder, program.code)
        importing.use_folder(program.folder) if is_here else importing.use_code(program.code)
        with importing.on_path():
            pickled = program.pickled
            self._function = _unpickled(pickled) if pickled else importing.find(program.reference, "function")

    def train(self, job: Job, emit: Callable[[JobUpdate], None], on_step: Callable[[], None]) -> None:
        """A function cannot be cancelled. To stop one, the driver ends its worker."""
        for member in job.members:
            # For each call, since the one before may have gone elsewhere.
            if notices := enter_directory(self._program.directory):
                emit(JobUpdate(notices=notices))
            self._call = Call(self._program, job, member, self._device, emit)
            with importing.on_path(), self._capture.catching():
                report, is_short = _outcome(self._call, self._function)
            with self._turn:
                self._call, text = None, self._capture.take(last=True)
            reason = report.diverged.get(member.number, "")
            if text := text + (reason and f"{reason.partition(chr(10))[2] or reason}\n").encode():
                report.output[member.number] = text
            if reason and self._device.type == "cuda" and not self._free_gpu():
                raise RuntimeError(f"the GPU is unusable after {reason}")  # This worker must be replaced.
            self._memory.review(report, member.number if is_short else None)
            emit(report)
            if report.retires:
                return
        emit(JobUpdate(finished=True))

    def observe(self, report: JobUpdate) -> None:
        with self._turn:
            if call := self._call:
                report.busy = call.number, time.perf_counter() - call.since
                if text := self._capture.take():
                    join_output(report.output, {call.number: text})

    def _free_gpu(self) -> bool:
        """Returns whether it still works."""
        gc.collect()
        return is_usable(self._device)


def _unpickled(pickled: Pickled) -> Any:
    """It comes from the driver's memory, and never from a file."""
    for name, lines in pickled.lines.items():
        linecache.cache[name] = (0, None, lines, name)
    return pickle.loads(pickled.content)


def _outcome(call: Call, function: Callable[..., Any]) -> tuple[JobUpdate, bool]:
    """The call's last report, and whether it ran out of memory."""
    try:
        return call.run(function), False
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        traceback.clear_frames(
            error.__traceback__
        )  # What they hold may leave no memory to describe the error.
        reason = _reason(call.fault or error).encode(errors="backslashreplace").decode()
        return JobUpdate(diverged={call.number: reason}), is_out_of_memory(error)


def _reason(error: BaseException) -> str:
    """One line, and then the traceback without our own frames."""
    if isinstance(error, TrialError):
        return str(error)
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if Path(frame.filename).parent != Path(__file__).parent]
    summary = (
        f"the function called sys.exit({error.code!r})"
        if isinstance(error, SystemExit)
        else first_line(error)
    )
    return f"{summary}\n{''.join(trace.format())[-_LONGEST_TRACEBACK:].rstrip()}"
