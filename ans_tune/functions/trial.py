"""The object that a user's function is given, and one call of that function."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from ans_tune.errors import first_line, named
from ans_tune.functions import state
from ans_tune.functions.state import StateError
from ans_tune.jobs import Checkpoint, EpochResult, Job, JobTrial, JobUpdate, Metrics, Program

_MOST_TIME_SPENT_SAVING = 0.05


class TrialError(Exception):
    """The function has broken its side of the interface. The message is the reason that the trial fails with."""


class RunningTrial:
    """What a study's `function` is called with.

    `params` holds the settings that were drawn: one whose `when` does not hold is absent. Python's, NumPy's and
    torch's generators have been seeded with `seed`. `device` is the worker's GPU, or the CPU.
    """

    def __init__(
        self, call: "Call", number: int, params: dict[str, Any], seed: int, device: torch.device
    ) -> None:
        self._call = call
        self.number, self.params, self.seed, self.device = number, params, seed, device

    def epochs(self, /, **state: Any) -> Iterator[int]:
        """The epochs to train now, counted from 1. The loop ends where the trial should rest or stop.

        Each object is restored from the trial's last checkpoint, and saved as the loop goes.
        """
        return self._call.epochs(state)

    def report(self, /, **metrics: Any) -> None:
        """Record numbers for the present epoch. It may be called several times in one, or not at all."""
        self._call.record(metrics)


class Call:
    """Takes a member from its checkpoint to the first rung at which it can be judged, or to its end."""

    def __init__(
        self,
        program: Program,
        job: Job,
        member: JobTrial,
        device: torch.device,
        emit: Callable[[JobUpdate], None],
    ) -> None:
        self._program, self._job, self._member, self._device = program, job, member, device
        self._emit = emit
        self.number, self.since = member.number, time.perf_counter()
        self.fault: TrialError | None = None
        """Kept, since the function may catch it."""
        self._epoch = member.epochs_done
        self._objects: dict[str, Any] | None = None
        self._reported: Metrics = {}
        self._latest: Metrics = {}
        self._final: Checkpoint | None = None
        self._has_looped = False

    def run(self, function: Callable[[RunningTrial], object]) -> JobUpdate:
        """Returns the last report, which says that the member rests or is complete."""
        settings = self._member.settings
        params = {name: settings[name] for name in self._program.settings if name in settings}
        state.seed_everything(settings["seed"])
        returned = function(RunningTrial(self, self.number, params, settings["seed"], self._device))
        if self.fault:
            raise self.fault
        if self._objects is not None and not self._has_looped:
            raise TrialError("the function called trial.epochs() and did not loop over it")
        self._take_returned(returned)
        rests = self._final is not None and self._epoch < self._job.epochs
        if not rests:
            self._require_scores()
        result = self._result(judged=True)
        report = JobUpdate([result], completed={} if rests else {self.number: result.metrics})
        if self._objects is not None:  # After a `break` there is no checkpoint yet.
            report.checkpoints[self.number] = self._final or self._checkpoint(goes_on=False)
        return report

    def epochs(self, objects: dict[str, Any]) -> Iterator[int]:
        if self._objects is not None:
            raise self._fail("trial.epochs() was called twice. A trial has one loop; put any other inside it")
        self._objects = objects
        if odd := [name for name in objects if not name.isidentifier()]:
            raise self._fail(f"trial.epochs() takes names that could be variables, and not {named(odd)}")
        if self._member.checkpoint:
            self._restore(objects, state.load(self._member.checkpoint.content))
        else:
            with self._saving():  # Better now than after the first epochs.
                for name, thing in objects.items():
                    state.capture(name, thing)
        return self._loop()

    def record(self, metrics: Mapping[str, Any]) -> None:
        for name, value in metrics.items():
            if (number := _as_number(value)) is None:
                raise self._fail(f"`{name}` must be one number, and is {_described(value)}")
            if not math.isfinite(number) and name in self._program.required:
                where = f" in epoch {self._epoch}" if self._has_looped else ""
                raise self._fail(f"diverged{where}: {name} is not finite ({number})")
            if not math.isfinite(number):
                self._emit(JobUpdate(notices=[f"Where `{name}` is not finite, it is left out."]))
            elif name != "epoch":
                self._reported[name] = self._latest[name] = number

    def _loop(self) -> Iterator[int]:
        self._has_looped, job = True, self._job
        next_save = time.monotonic() + job.checkpoint_seconds
        while True:
            self._epoch += 1
            yield self._epoch
            if self.fault:
                raise self.fault
            if self._epoch >= job.epochs or self._rests():
                # Its scores wait for the function's end, since the lines after the loop may add to them.
                self._final = self._checkpoint(goes_on=self._epoch < job.epochs)
                return
            report = JobUpdate([self._result(judged=self._epoch in self._program.rungs)])
            if (started := time.monotonic()) >= next_save:
                report.checkpoints[self.number] = self._checkpoint(goes_on=True)
                now, wait = time.monotonic(), job.checkpoint_seconds
                next_save = now + (wait and max(wait, (now - started) / _MOST_TIME_SPENT_SAVING))
            self._emit(report)

    def _rests(self) -> bool:
        if self._epoch < self._job.until or self._epoch not in self._program.rungs:
            return False
        if missing := self._missing(self._program.objectives):
            notice = f"A trial has not reported {named(missing)} by epoch {self._epoch}, so it cannot be pruned there."
            self._emit(JobUpdate(notices=[notice]))
        return not missing

    def _result(self, *, judged: bool) -> EpochResult:
        """An epoch holds what was reported in it or, where the trial is `judged`, the latest of everything."""
        before, self.since = self.since, time.perf_counter()
        scores, self._reported = self._latest if judged else self._reported, {}
        return EpochResult(self.number, max(self._epoch, 1), {"seconds": self.since - before} | scores)

    def _take_returned(self, returned: object) -> None:
        """What holds no scores, such as a model, is ignored."""
        objectives, required = self._program.objectives, self._program.required
        if isinstance(returned, Mapping):
            self.record(
                {
                    str(name): value
                    for name, value in returned.items()
                    if name in required or _as_number(value) is not None
                }
            )
        elif _as_number(returned) is not None and len(objectives) == 1:
            self.record({objectives[0]: returned})
        elif returned is not None and self._missing(objectives):
            wanted = "a number" if len(objectives) == 1 else f"a mapping with the keys {named(objectives)}"
            raise TrialError(
                f"the function returned {_described(returned)}. Return {wanted}, or change `objectives`"
            )

    def _require_scores(self) -> None:
        if missing := self._missing(self._program.required):
            given = f"only {named(self._latest)}" if self._latest else "nothing"
            raise TrialError(
                f"the objective {named(missing)} is missing: the function reported {given}. Pass it to "
                "trial.report() or return it, or change `objectives`"
            )

    def _missing(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if name not in self._latest and name != "seconds"]

    def _checkpoint(self, *, goes_on: bool) -> Checkpoint:
        with self._saving():
            saved = {name: state.capture(name, thing) for name, thing in (self._objects or {}).items()}
            if goes_on:
                saved |= {state.RANDOM: state.random_state(self._device), state.SCORES: self._latest}
            return Checkpoint(self._epoch, state.dump(saved))

    def _restore(self, objects: dict[str, Any], saved: dict[str, Any]) -> None:
        for name, thing in objects.items():
            if name not in saved:
                raise self._fail(
                    f"the state `{name}` is not in the checkpoint, which an earlier function wrote"
                )
            try:
                state.restore(thing, saved[name])
            except Exception as error:
                raise self._fail(f"the state `{name}` cannot be restored ({first_line(error)})") from error
        self._latest, self._reported = saved[state.SCORES], {}
        state.set_random_state(saved[state.RANDOM], self._device)

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except StateError as error:
            raise self._fail(str(error)) from None

    def _fail(self, reason: str) -> TrialError:
        self.fault = self.fault or TrialError(reason)
        return self.fault


def _as_number(value: Any) -> float | None:
    """Python's and NumPy's numbers, and tensors and arrays of one element."""
    with contextlib.suppress(TypeError, ValueError, RuntimeError, OverflowError):
        value = value.item() if hasattr(value, "item") else value
        return None if isinstance(value, str | bytes) else float(value)
    return None


def _described(value: object) -> str:
    if shape := tuple(getattr(value, "shape", ())):
        return f"a {type(value).__name__} of shape {shape}"
    return " ".join(f"{value!r:.60}".split())
