"""Runs a job by calling a user's function for each of its members, in turn."""

import gc
import linecache
import pickle
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

import torch

from ans_tune.errors import first_line
from ans_tune.functions.channel import TrialChannel, TrialError
from ans_tune.functions.folder import TrialFolder
from ans_tune.functions.output import Capture
from ans_tune.functions.reports import Habit
from ans_tune.functions.trial import run_function
from ans_tune.functions.turns import TurnTrainer
from ans_tune.jobs import JobUpdate, Pickled, Program, join_output
from ans_tune.training.failures import is_out_of_memory, is_usable
from ans_tune.training.memory_watch import MemoryWatch
from ans_tune.usercode import importing
from ans_tune.usercode.directory import enter_directory, holds_code

_LONGEST_TRACEBACK = 8000
_OUR_FOLDERS = [Path(__file__).parents[1] / name for name in ("functions", "ranks")]


class FunctionTrainer(TurnTrainer):
    def __init__(self, program: Program, device: torch.device) -> None:
        super().__init__(program)
        self._program, self._device = program, device
        self._capture, self._memory = Capture(), MemoryWatch()
        self._printing: int | None = None
        self._habit = Habit()
        self._turn = threading.Lock()
        # On a node that has the driver's folders, relative paths and `__file__` lead where they do for the driver.
        enter_directory(program.directory)
        sys.path += [entry for entry in program.search_path if entry not in sys.path]
        is_here = holds_code(program.folder, program.code)
        importing.use_folder(program.folder) if is_here else importing.use_code(program.code)
        with importing.on_path():
            pickled = program.pickled
            self._function = _unpickled(pickled) if pickled else importing.find(program.reference, "function")

    def run_trial(self, channel: TrialChannel) -> JobUpdate:
        # For each call, since the one before may have gone elsewhere.
        for notice in enter_directory(self._program.directory):
            channel.tell(notice)
        self._printing = channel.number
        with importing.on_path(), self._capture.catching():
            report, reason, is_short = self._outcome(channel)
        with self._turn:
            self._printing, text = None, self._capture.take(last=True)
        if text := text + (reason and f"{reason.partition(chr(10))[2] or reason}\n").encode():
            report.output[channel.number] = text
        if reason and self._device.type == "cuda" and not self._free_gpu():
            raise RuntimeError(f"the GPU is unusable after {reason}")  # This worker must be replaced.
        self._memory.review(report, channel.number if is_short else None)
        return report

    def observe(self, report: JobUpdate) -> None:
        super().observe(report)
        with self._turn:
            if self._printing is not None and (text := self._capture.take()):
                join_output(report.output, {self._printing: text})

    def _outcome(self, channel: TrialChannel) -> tuple[JobUpdate, str, bool]:
        """The call's last report, its error if it had one, and whether it failed for lack of memory."""
        folder, report = TrialFolder(channel), None
        try:
            report = self._call(channel, folder)
            return report, "", False
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            # What the frames hold may leave no memory to describe the error.
            traceback.clear_frames(error.__traceback__)
            reason = _reason(channel.fault or error).encode(errors="backslashreplace").decode()
            report = channel.failure(reason)
            return report, reason, bool(report.diverged) and is_out_of_memory(error)
        finally:
            folder.close(report)

    def _call(self, channel: TrialChannel, folder: TrialFolder) -> JobUpdate:
        return run_function(self._function, self._program, channel, self._device, folder, self._habit)

    def _free_gpu(self) -> bool:
        """Returns whether it still works."""
        gc.collect()
        return is_usable(self._device)


def _unpickled(pickled: Pickled) -> Any:
    """It comes from the driver's memory, and never from a file."""
    for name, lines in pickled.lines.items():
        linecache.cache[name] = (0, None, lines, name)
    return pickle.loads(pickled.content)


def _reason(error: BaseException) -> str:
    """One line, and then the traceback without our own frames."""
    if isinstance(error, TrialError):
        return str(error)
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if Path(frame.filename).parent not in _OUR_FOLDERS]
    summary = (
        f"the function called sys.exit({error.code!r})"
        if isinstance(error, SystemExit)
        else first_line(error)
    )
    return f"{summary}\n{''.join(trace.format())[-_LONGEST_TRACEBACK:].rstrip()}"
