"""One run of a command, from its start to the trial's last update."""

import shlex
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from ans_tune.commands.epochs import Epoch, Epochs
from ans_tune.commands.journal import Journal
from ans_tune.commands.log import Log
from ans_tune.commands.process import Process
from ans_tune.commands.reader import Reader
from ans_tune.commands.reports import Reports
from ans_tune.commands.script import Script
from ans_tune.commands.values import ValueFinder, any_values
from ans_tune.errors import named
from ans_tune.functions.channel import TrialChannel, TrialError, Verdict
from ans_tune.jobs import EpochResult, JobUpdate

_POLL_SECONDS = 0.1
_LONG_SILENCE = 600
_SIGNALS = {128 + one: f" ({one.name})" for one in signal.Signals}


class NotResumedError(Exception):
    """The command found an earlier run's files, and did not say that it goes on from them."""


class _EnoughError(Exception):
    """The study wants no more of the command."""


class Run:
    def __init__(
        self, script: Script, channel: TrialChannel, arguments: Sequence[str], journal: Journal | None
    ) -> None:
        self._script, self._channel, self._arguments, self._journal = script, channel, arguments, journal
        self._finder = ValueFinder(script.wanted, script.patterns)
        self._reports, self._log = Reports(self._finder), Log(channel.log)
        objectives, offset = self._finder.wanted & {*script.objectives}, journal.offset if journal else None
        self._epochs = Epochs(objectives, self._finder.wanted, channel.job.epochs, offset)
        self._earlier = journal.epochs if journal else {}
        self._has_begun = False
        self._reported = len(self._earlier)
        self._seconds_left = script.time_limit or float("inf")
        self._seconds = 0.0
        """Of the latest epoch."""
        self._late: dict[str, float] = {}
        """What has come for that epoch since it ended."""

    def outcome(self) -> JobUpdate:
        channel = self._channel
        try:
            self._run()
            channel.record(self._late)
            if channel.verdict in (Verdict.GO_ON, Verdict.LAST):
                self._require_scores()
                self._tell_if_unprunable()
            return channel.finish()
        except TrialError as error:
            lines = self._log.last_lines()
            ending = ["Its last lines:", *lines] if lines else ["It printed nothing."]
            reason = "\n".join([str(error), f"$ {shlex.join(self._arguments)}", *ending])
            return channel.failure(reason.encode(errors="backslashreplace").decode())
        finally:
            self._log.flush()
            if self._reports.mixes_in_tests:
                channel.tell(
                    "The command prints a score both in lines that speak of a test and in others. Give `patterns`, so "
                    "that only the right ones are read."
                )
            if ambiguous := sorted(self._finder.ambiguous):
                channel.tell(
                    f"A line has several values of {named(ambiguous)}, and the last counts. `patterns` can pick one."
                )

    def _run(self) -> None:
        try:
            if code := self._follow():
                if self._earlier and not self._has_begun:  # The kill may have cut its own checkpoint short.
                    raise NotResumedError
                raise TrialError(f"the command ended with exit code {code}{_SIGNALS.get(code, '')}")
            if self._earlier and not self._has_begun:  # It had nothing left to do.
                if max(self._earlier) < self._channel.job.epochs:  # Its last epoch may have gone unread.
                    raise NotResumedError
                self._begin(max(self._earlier) + 1)
        except _EnoughError:
            pass

    def _follow(self) -> int:
        """Returns the exit code."""
        try:
            process = Process(self._arguments, str(Path.cwd()))
        except (OSError, ValueError) as error:
            raise TrialError(f"the command cannot be started ({error})") from None
        reader = Reader(process, self._reports, self._epochs, self._journal)
        started = heard = time.monotonic()
        try:
            while not isinstance(event := reader.next(_POLL_SECONDS), int):
                if (now := time.monotonic()) - started > self._seconds_left:
                    raise TrialError(f"ran past the time limit of {self._script.time_limit:g} s")
                self._take_epoch(event) if isinstance(event, Epoch) else self._log.add(event)
                if event:
                    heard = now
                elif now - heard > _LONG_SILENCE:
                    heard = now
                    self._channel.tell(
                        f"Trial {self._channel.number} has printed nothing for {_LONG_SILENCE // 60} minutes. "
                        "`ans-tune logs` shows its last lines, and `trial_time_limit` ends a command that hangs."
                    )
        finally:
            reader.close()
        return event

    def _take_epoch(self, epoch: Epoch) -> None:
        channel = self._channel
        if not self._has_begun:
            self._begin(epoch.number)
        if epoch.number > channel.job.epochs and channel.verdict is Verdict.LAST:
            self._take_surplus(epoch)
        elif epoch.number > channel.epoch:
            self._end_epoch(epoch)
        elif channel.verdict is Verdict.LAST:
            channel.record(epoch.values)
        else:
            self._correct(epoch)

    def _begin(self, first: int) -> None:
        """Give the study the epochs before this run's `first`, as the run that left the folder reported them."""
        channel, earlier = self._channel, self._earlier
        if earlier and first == 1:
            raise NotResumedError
        self._has_begun, kept = True, 0
        for number, stored in enumerate(channel.member.curve[: first - 1] if earlier else (), 1):
            if any(stored.get(name) != earlier.get(number, {}).get(name) for name in self._finder.wanted):
                break
            kept, self._seconds_left = number, self._seconds_left - stored["seconds"]
        channel.resume(min(kept, channel.job.epochs - 1))
        for number in sorted(earlier):
            if channel.epoch < number < first:
                self._take_epoch(Epoch(number, earlier[number]))

    def _end_epoch(self, epoch: Epoch) -> None:
        channel, self._late = self._channel, {}
        channel.record(epoch.values)
        self._reported += 1
        self._seconds = time.perf_counter() - channel.since
        verdict = channel.end_epoch(epoch=min(epoch.number, channel.job.epochs))
        if verdict in (Verdict.PRUNED, Verdict.REST):
            raise _EnoughError

    def _correct(self, epoch: Epoch) -> None:
        """An epoch that the study has already. It may turn out to be the last."""
        channel, self._late = self._channel, epoch.values
        finite = {name: value for name, value in epoch.values.items() if abs(value) < float("inf")}
        scores = {"seconds": self._seconds} | finite
        channel.emit(JobUpdate([EpochResult(channel.number, channel.epoch, scores)]))

    def _take_surplus(self, epoch: Epoch) -> None:
        """One report after the last epoch is a summary, unless it names a later epoch."""
        most = self._channel.job.epochs
        if epoch.is_named and epoch.number == most + 1 and self._epochs.offset == 1:
            self._channel.tell(
                f"The command reports epochs 0 to {most}, one more than the study has. Its epoch 0 is shown as epoch "
                "1, and so on. If it ends there, its last report is the final score."
            )
        elif epoch.number > most + 1 and "epochs" in self._script.line.placeholders:
            self._channel.tell(
                f"The command reports more than {most} times, so its curves are not by epoch. The last point is its "
                "last report. Have it report once an epoch, or print epoch=N in each report."
            )
        elif "epochs" not in self._script.line.placeholders and (epoch.number > most + 1 or epoch.is_named):
            self._late = {}
            self._channel.tell(
                f"The command trains for more than the study's {most} epochs, and is ended there, maybe before it "
                "saves anything. Pass it {epochs}, or raise `epochs`."
            )
            raise _EnoughError
        self._late |= epoch.values

    def _tell_if_unprunable(self) -> None:
        if self._reported == 1 and self._channel.job.rungs and "epochs" in self._script.line.placeholders:
            self._channel.tell(
                "The command has reported only once, so its trials cannot be ended early. Have it print a line with "
                "the objectives in each epoch."
            )

    def _require_scores(self) -> None:
        if missing := self._channel.missing(self._script.required):
            seen = [*dict.fromkeys(name for line in self._log.last_lines() for name in any_values(line))]
            raise TrialError(
                f"the command never printed {named(missing)}. Print it as {missing[0]}=0.5, or describe its line in "
                "`patterns`" + (f"\nIt did print {named(seen[:20])}." if seen else "")
            )
