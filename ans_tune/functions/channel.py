"""The one way in which a user's code, of whatever kind, talks to its study."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import Protocol

from ans_tune.errors import named
from ans_tune.jobs import (
    Checkpoint,
    Emit,
    EpochResult,
    Job,
    JobTrial,
    JobUpdate,
    Metrics,
    divergence,
    latest_of,
    rewind,
)

_MOST_TIME_SPENT_SAVING = 0.05


class TrialError(Exception):
    """The code has broken its side of the interface. The message is the reason that the trial fails with."""


class Goals(Protocol):
    @property
    def objectives(self) -> tuple[str, ...]: ...

    @property
    def required(self) -> tuple[str, ...]:
        """The objectives, and any other metric that a complete trial must have."""


class Verdict(Enum):
    """What follows an epoch. After any but `GO_ON`, the code should end, and `finish` be called."""

    GO_ON = auto()
    LAST = auto()
    """The study asks for no more epochs."""
    REST = auto()
    """The trial may be called again."""
    PRUNED = auto()


class TrialChannel:
    """One call of one trial: `resume` if it can, then `record` and `end_epoch` in turn, and at last `finish`.

    A trial that does not `resume` starts again from epoch 1, so that no curve mixes two runs.
    """

    rank, world_size = 0, 1
    """Of this process, among those that run the trial."""

    def __init__(self, goals: Goals, job: Job, member: JobTrial, emit: Emit) -> None:
        self.goals, self.job, self.member, self.emit = goals, job, member, emit
        self.number = member.number
        self.checkpoint = member.checkpoint
        """What the trial may be restored from."""
        self.epoch = 0
        """The last one that has ended."""
        self.verdict = Verdict.GO_ON
        self.fault: TrialError | None = None
        """Kept, since the user's code may catch it."""
        self.since = time.perf_counter()
        """When the present epoch began."""
        self._has_begun = False
        self._curve = list(member.curve)
        self._earlier: Metrics = {}
        self._last: Metrics = {}
        self._recorded: Metrics = {}
        self._unsent = JobUpdate()
        self._next_save = time.monotonic() + job.checkpoint_seconds

    @property
    def latest(self) -> Metrics:
        """The latest value of each metric."""
        return self._earlier | self._recorded

    def missing(self, names: Iterable[str]) -> list[str]:
        """Those that the trial has never reported."""
        latest = self.latest
        return [name for name in names if name not in latest and name != "seconds"]

    def resume(self, epoch: int) -> None:
        """The trial is as it was after `epoch`. The study drops what it has of later ones."""
        if epoch < len(self._curve):
            del self._curve[epoch:]
            rewind(self._unsent, {self.number: epoch})
            self._send()
        self._has_begun, self.epoch, self.verdict = True, len(self._curve), Verdict.GO_ON
        self._earlier, self._last, self._recorded = latest_of(self._curve), latest_of(self._curve[-1:]), {}
        self._skip_to(epoch)

    def restart(self) -> None:
        """The trial starts from epoch 1. The study drops its curve, its results at rungs and its checkpoint."""
        self.checkpoint = None
        self.resume(0)

    def record(self, scores: Mapping[str, float]) -> None:
        """Add scores to the present epoch or, if no other ends, to the last one."""
        if self.verdict is Verdict.PRUNED:
            return
        for name, value in scores.items():
            if math.isfinite(value):
                self._recorded |= {} if name == "epoch" else {name: value}
            elif name in self.goals.required:
                epoch = self.epoch + (self.verdict is Verdict.GO_ON)
                raise self.fail(
                    divergence(f"{name} is not finite ({value})", epoch if self._has_begun else None)
                )
            else:
                # An earlier value must not stand in for it, and pass a constraint.
                self._earlier.pop(name, None)
                self._recorded.pop(name, None)
                self.tell(f"Where `{name}` is not finite, it is left out.")

    def amend(self, scores: Mapping[str, float]) -> None:
        """Add scores to the last epoch that has ended."""
        present, self._recorded = self._recorded, {}
        self.record(scores)
        late, self._recorded = self._recorded, present
        if not late:
            return
        self._earlier |= late
        self._last = self._curve[-1] = self._last | late
        is_held = bool(self._unsent.results)
        self._unsent.results[-1:] = [EpochResult(self.number, self.epoch, self._last)]
        if not is_held:
            self._send()

    def end_epoch(
        self, save: Callable[[], bytes] | None = None, *, epoch: int | None = None, last: bool = False
    ) -> Verdict:
        """At a rung, this waits for the study's decision.

        `save` is called when a checkpoint is due. An `epoch` beyond the next leaves those between without scores.
        `last` says that the code ends here by itself.
        """
        if self.fault:
            raise self.fault
        if self.verdict in (Verdict.PRUNED, Verdict.REST):
            return self.verdict
        if self.verdict is Verdict.LAST:
            self._send()
        before = self.epoch
        self._close_epoch(max(epoch or 0, before + 1))
        if last or self.epoch >= self.job.epochs:
            self.verdict = Verdict.LAST  # Its scores are held back, since the code may yet add to them.
            return self.verdict
        rung = self._rung_after(before)
        if rung == self.epoch and not self.job.waits and self.epoch >= self.job.until:
            self._rest(save)
            return self.verdict
        if save and (started := time.monotonic()) >= self._next_save:
            self._unsent.checkpoints[self.number] = Checkpoint(self.epoch, save())
            now, wait = time.monotonic(), self.job.checkpoint_seconds
            self._next_save = now + (wait and max(wait, (now - started) / _MOST_TIME_SPENT_SAVING))
        self._unsent.asks = self.number if rung and self.job.waits else None
        self.verdict = Verdict.PRUNED if self._send() else Verdict.GO_ON
        self.since = time.perf_counter()
        return self.verdict

    def finish(self, state: bytes | None = None) -> JobUpdate:
        """The call's last update, for its trainer to send. `state` is kept if the trial is complete."""
        if self.verdict is Verdict.PRUNED:
            return JobUpdate(ended={self.number})
        if self.fault:
            raise self.fault
        if not self.epoch:
            self._close_epoch(1)
        update, scores = self._unsent, self._last | self._recorded
        if self.verdict is Verdict.REST:
            update.ended.add(self.number)
        else:
            self._require_scores(scores)
            # The end has the latest value of every metric, since some are measured only once.
            scores = update.completed[self.number] = self.latest | {"seconds": scores["seconds"]}
            if state is not None:
                update.checkpoints[self.number] = Checkpoint(self.epoch, state)
        is_held = bool(update.results)
        if is_held and "seconds" not in self._recorded:
            scores["seconds"] += time.perf_counter() - self.since
        if is_held or scores != self._last:
            update.results[-1:] = [EpochResult(self.number, self.epoch, scores)]
        return update

    def failure(self, reason: str) -> JobUpdate:
        """In place of `finish`. A pruned trial stays pruned, however its code ends."""
        if self.verdict is Verdict.PRUNED:
            return self.finish()
        return JobUpdate(self._unsent.results, diverged={self.number: reason})

    def fail(self, reason: str) -> TrialError:
        """The error to raise. The trial fails even if the user's code catches it."""
        self.fault = self.fault or TrialError(reason)
        return self.fault

    def tell(self, notice: str) -> None:
        self.emit(JobUpdate(notices=[notice]))

    def log(self, text: bytes) -> None:
        self.emit(JobUpdate(output={self.number: text}))

    def _send(self) -> bool | None:
        update, self._unsent = self._unsent, JobUpdate()
        return self.emit(update)

    def _close_epoch(self, epoch: int) -> None:
        scores, self._recorded = self._recorded, {}
        if not self._has_begun:
            self.restart()
        self._skip_to(epoch - 1)
        began, self.since = self.since, time.perf_counter()
        self._add_epoch({"seconds": self.since - began} | scores)
        self._earlier |= scores

    def _skip_to(self, epoch: int) -> None:
        while self.epoch < epoch:
            self._add_epoch({"seconds": 0.0})

    def _add_epoch(self, scores: Metrics) -> None:
        self.epoch, self._last = self.epoch + 1, scores
        self._curve.append(scores)
        self._unsent.results.append(EpochResult(self.number, self.epoch, scores))

    def _rung_after(self, before: int) -> int | None:
        """The highest that the trial has just reached, if it can be judged."""
        rung = max((rung for rung in self.job.rungs if before < rung <= self.epoch), default=None)
        if rung and (missing := self.missing(self.goals.objectives)):
            self.tell(
                f"A trial has not reported {named(missing)} by epoch {rung}, so it cannot be pruned there."
            )
            return None
        return rung

    def _rest(self, save: Callable[[], bytes] | None) -> None:
        self.verdict = Verdict.REST
        if save:
            self._unsent.checkpoints[self.number] = Checkpoint(self.epoch, save())
        else:
            self.tell(
                "A trial has no state to restore, so it starts again from epoch 1 each time that it is promoted. "
                "With `pruning: {scheduler: halving}` it never does."
            )

    def _require_scores(self, last: Metrics) -> None:
        objectives = self.goals.objectives
        if missing := self.missing(self.goals.required):
            given = f"only {named(self.latest)}" if self.latest else "nothing"
            raise self.fail(
                f"the objective {named(missing)} is missing: the trial reported {given}. Report it, or change "
                "`objectives`"
            )
        scored = [name for name in objectives if name != "seconds"]
        if scored and not any(name in last for name in scored):
            raise self.fail(
                f"the trial ended without reporting {named(scored)} in its last epoch, {self.epoch}. An earlier "
                "score would not be that of its end, so report it there too"
            )
