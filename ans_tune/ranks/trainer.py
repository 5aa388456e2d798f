"""Runs a job by calling a user's function in several processes, which are children of the worker."""

import contextlib
import threading
import time
from dataclasses import replace

import torch

from ans_tune.functions.channel import TrialChannel
from ans_tune.functions.folder import TrialFolder
from ans_tune.functions.output import Capture
from ans_tune.functions.turns import TurnTrainer
from ans_tune.jobs import JobTrial, JobUpdate, Program, join_output
from ans_tune.ranks.checkpoints import holds_all
from ans_tune.ranks.meeting import Meeting, RankLostError
from ans_tune.ranks.messages import Broken, Setup, StartAgain
from ans_tune.ranks.processes import RankProcesses

_SECONDS_TO_BE_HEARD = 1.5


class RanksTrainer(TurnTrainer):
    def __init__(self, content: tuple[Program, int, dict[str, str]], device: torch.device) -> None:
        """`content` is the function, the number of its processes, and variables for the environment of each."""
        self._program, self._count, self._variables = content
        super().__init__(self._program)
        self._on_gpu, self._output = device.type == "cuda", _SharedOutput()
        self._printing: int | None = None
        self._turn, self._observed = threading.Lock(), threading.Event()
        self._processes: RankProcesses | None = self._start()

    def run_trial(self, channel: TrialChannel) -> JobUpdate:
        folder, update = TrialFolder(channel), None
        try:
            with contextlib.suppress(StartAgain):
                if (saved := channel.checkpoint) and holds_all(saved.content, self._count):
                    update = self._call(channel, channel.member, folder)
            if not update:
                channel.restart()
                folder.saved.clear()
                update = self._call(channel, replace(channel.member, checkpoint=None, curve=()), folder)
        except RankLostError:
            self._observed.clear()  # What the driver has not collected is lost with this worker.
            self._observed.wait(_SECONDS_TO_BE_HEARD)
            raise
        finally:
            folder.close(update)
            with self._turn:
                self._printing, text = None, self._output.take(last=True)
        if text := text + update.output.get(channel.number, b""):
            update.output[channel.number] = text
        return update

    def observe(self, report: JobUpdate) -> None:
        super().observe(report)
        with self._turn:
            if self._printing is None:  # The time in which ranks start is not the trial's.
                report.busy = None
            elif text := self._output.take():
                join_output(report.output, {self._printing: text})
        self._observed.set()

    def _call(self, channel: TrialChannel, member: JobTrial, folder: TrialFolder) -> JobUpdate:
        processes = self._processes = self._processes or self._start()
        channel.since, self._printing = time.perf_counter(), channel.number
        meeting = Meeting(processes, self._count, channel)
        try:
            folder.open()
            folder.saved.clear()
            return meeting.hold(member, str(folder.path))
        finally:
            if not meeting.ended_well:
                self._processes = None
                processes.close()

    def _start(self) -> RankProcesses:
        processes = RankProcesses(self._count, self._variables, self._output.descriptor)
        starting = set(range(self._count))
        for rank in starting:
            processes.send([rank], Setup(self._program, rank, self._count, self._on_gpu))
        while starting and (heard := processes.receive(starting)):
            rank, message = heard
            if isinstance(message, Broken):
                processes.close()
                raise RankLostError(f"rank {rank} {message.cause}")
            starting.remove(rank)
        return processes


class _SharedOutput(Capture):
    @property
    def descriptor(self) -> int:
        return self._file.fileno()
