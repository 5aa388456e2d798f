"""The object that a user's function is given, and one call of that function."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import torch

from ans_tune.errors import first_line, named
from ans_tune.functions import state
from ans_tune.functions.channel import TrialChannel, Verdict
from ans_tune.functions.folder import TrialFolder
from ans_tune.functions.loop_state import LoopState
from ans_tune.functions.numbers import reported_scores, returned_scores
from ans_tune.functions.reports import Habit, Reports
from ans_tune.jobs import JobUpdate, Program


class TrialEnded(BaseException):
    """Ends a function whose trial is pruned, or rests. `except Exception` does not catch it."""


class _StartAgain(BaseException):
    """The function cannot go on from its checkpoint."""


class RunningTrial:
    """What a study's `function` is called with.

    `params` holds the settings that were drawn: one whose `when` does not hold is absent. Python's, NumPy's and
    torch's generators have been seeded with `seed`. `device` is the worker's GPU, or the CPU. With `processes`,
    this one is `rank` of `world_size`.
    """

    def __init__(
        self,
        call: "Call",
        number: int,
        params: dict[str, Any],
        seed: int,
        device: torch.device,
    ) -> None:
        self._call = call
        self.number, self.params, self.seed, self.device = number, params, seed, device
        self.rank, self.world_size = call.channel.rank, call.channel.world_size

    @property
    def folder(self) -> Path:
        """A folder for this trial's own files. They are kept with the study, and `export` copies them."""
        return self._call.folder.path

    def epochs(self, /, **state: Any) -> Iterator[int]:
        """The epochs to train now, counted from 1. The loop ends where the trial is pruned.

        Each object is restored from the trial's last checkpoint, and saved as the loop goes.
        """
        return self._call.epochs(state, sys._getframe(1))

    def report(self, /, **metrics: Any) -> None:
        """Record numbers. In a loop over `epochs()`, they are the present epoch's.

        With no such loop, each report of the objectives is an epoch, which `epoch=` may number. If the trial is
        pruned there, the function is ended.
        """
        self._call.report(metrics)


def run_function(
    function: Callable[[RunningTrial], object],
    program: Program,
    channel: TrialChannel,
    device: torch.device,
    folder: TrialFolder,
    habit: Habit,
) -> JobUpdate:
    """Call it, and once more from epoch 1 if it cannot go on from its checkpoint. The caller closes the folder."""
    settings = channel.member.settings
    folder.open()
    while True:
        call = Call(channel, folder, device, habit)
        params = {name: settings[name] for name in program.settings if name in settings}
        trial = RunningTrial(call, channel.number, params, settings["seed"], device)
        state.seed_everything(settings["seed"])
        with contextlib.suppress(_StartAgain), contextlib.closing(call):
            return call.run(function, trial)
        channel.restart()
        folder.saved.clear()
        folder.empty()


class Call:
    """Epochs are ended by the loop of `trial.epochs`, by a callback that has called `drive`, or else by reports."""

    def __init__(
        self, channel: TrialChannel, folder: TrialFolder, device: torch.device, habit: Habit
    ) -> None:
        self.channel, self.folder, self._device = channel, folder, device
        self.saved_epoch = channel.checkpoint.epoch if channel.checkpoint else 0
        """The epoch that the folder's files belong to. At 0 it began empty."""
        self._reports: Reports | None = Reports(channel.goals.objectives, habit, self._end_reported_epoch)
        self._objects: LoopState | None = None
        self._final: bytes | None = None
        self._kept: bytes | None = None
        self._has_recorded = self._is_epoch_idle = False
        self._resumed_at: int | None = None
        self._has_looped = self._has_left_loop = self._starts_again = False

    def run(self, function: Callable[[RunningTrial], object], trial: RunningTrial) -> JobUpdate:
        channel = self.channel
        try:
            returned = function(trial)
        except TrialEnded:
            return channel.finish()
        except Exception as error:
            # One rank cannot start again without the others.
            is_just_restored = (
                self.saved_epoch and channel.epoch == (self._resumed_at or 0) and channel.world_size == 1
            )
            if is_just_restored and not channel.fault and channel.verdict is Verdict.GO_ON:
                self.start_again(f"it then raised {first_line(error)}")
            raise
        finally:
            self._has_left_loop = True
            if self._starts_again:  # Even if the function has caught it.
                raise _StartAgain
        if channel.verdict is Verdict.PRUNED or channel.fault:
            return channel.finish()
        if self._objects is not None and not self._has_looped:
            raise channel.fail("the function called trial.epochs() and did not loop over it")
        if self._reports:
            self._settle_start(None)
            self._reports.finish()
        self.record(returned_scores(returned, channel))
        if self._has_looped and channel.verdict is Verdict.GO_ON and not self._is_epoch_idle:
            channel.end_epoch(last=True)
        return channel.finish(self._final or self._for_export() or self._kept)

    def close(self) -> None:
        """The function's frame leads back here, and such a cycle would keep its tensors until a collection."""
        self._objects = None

    def report(self, metrics: Mapping[str, Any]) -> None:
        if not (reports := self._reports):
            return self.record(metrics)
        if self.channel.verdict in (Verdict.PRUNED, Verdict.REST):
            raise TrialEnded
        scores = reported_scores(metrics, self.channel)
        epoch = None
        if math.isfinite(given := scores.pop("epoch", math.nan)):
            reports.first = self.folder.saved.get(state.FIRST_EPOCH, reports.first)
            epoch = reports.number(given)
            if state.FIRST_EPOCH in self.folder.saved:
                self._settle_start(epoch)
        if reports.is_late(epoch):
            return self.channel.amend(scores)
        reports.before(scores, epoch)
        self.channel.record(scores)
        return reports.after()

    def record(self, metrics: Mapping[str, Any]) -> None:
        """Add to the present epoch or, if no other ends, to the last one."""
        self.channel.record(reported_scores(metrics, self.channel))
        self._has_recorded = True
        if self._has_left_loop and any(name in metrics for name in self.channel.goals.objectives):
            self._final = self._for_export()  # The score is that of the state as it is now.

    def keep(self, **things: Any) -> None:
        """For `export`, as they are now. A callback has no loop to pass them to."""
        with self._saving():
            self._kept = state.dump(LoopState(things, None).for_export())

    def drive(self) -> None:
        """The caller ends the epochs, and `trial.report` only adds to them."""
        self._reports = None

    def begin(self) -> None:
        """Train from epoch 1. What has been reported so far, such as the model's size, stays."""
        reported = self.channel.latest
        self.channel.restart()
        self.channel.record(reported)

    def resume(self) -> None:
        """Go on from `saved_epoch`, with the global generators as they were then."""
        self._resumed_at = self.saved_epoch
        self.channel.resume(self.saved_epoch)
        state.set_random_state(self.folder.saved[state.RANDOM], self._device)
        self.folder.saved.clear()

    def start_again(self, why: str) -> NoReturn:
        """End this call. The function is called afresh, with an empty folder."""
        self.channel.tell(f"A trial cannot go on from its checkpoint, and starts again from epoch 1: {why}.")
        self._starts_again = True
        raise _StartAgain

    def end_epoch(
        self,
        write: Callable[[], dict[str, Any] | None] | None = None,
        *,
        epoch: int | None = None,
        last: bool = False,
        stops: bool = True,
    ) -> Verdict:
        """`write` is called when a checkpoint is due. It puts the state in the folder, or returns it."""

        def save() -> bytes:
            assert write
            with self._saving():
                random = {state.RANDOM: state.random_state(self._device)}
                return self.folder.checkpoint((write() or {}) | random)

        verdict = self.channel.end_epoch(save if write else None, epoch=epoch, last=last)
        if stops and verdict in (Verdict.PRUNED, Verdict.REST):
            raise TrialEnded
        return verdict

    def epochs(self, things: dict[str, Any], frame: FrameType) -> Iterator[int]:
        channel = self.channel
        if self._objects is not None:
            raise channel.fail(
                "trial.epochs() was called twice. A trial has one loop; put any other inside it"
            )
        if odd := [name for name in things if not name.isidentifier()]:
            raise channel.fail(f"trial.epochs() takes names that could be variables, and not {named(odd)}")
        if channel.epoch:
            raise channel.fail(
                "the function reported several epochs before trial.epochs(). Report them in its loop"
            )
        self.drive()
        self._objects = objects = LoopState(things, frame)
        with self._saving():  # Better now than after the first epochs.
            objects.for_export()
        if not self.saved_epoch:
            self.begin()
        elif not objects:
            self.start_again("it passes no state to trial.epochs()")
        else:
            try:
                objects.restore(self.folder.saved)
                self.resume()
            except Exception as error:  # A user's `load_state_dict` may raise anything.
                self.start_again(first_line(error))
        return self._loop(objects)

    def _loop(self, objects: LoopState) -> Iterator[int]:
        self._has_looped, channel = True, self.channel
        while channel.verdict is Verdict.GO_ON:
            mark, self._has_recorded = objects.mark(), False
            try:
                yield channel.epoch + 1
            except GeneratorExit:  # What is raised from here reaches nobody, so `run` tries again.
                if not self._has_left_loop:
                    with contextlib.suppress(Exception):
                        self._has_left_loop, self._final = True, self._for_export()
                        # A `break` before any training ends the trial at the epoch before.
                        self._is_epoch_idle = not self._has_recorded and objects.is_at(mark)
                        if channel.world_size > 1:  # The other ranks wait at the epoch's end.
                            channel.end_epoch(last=True)
                raise
            if obstacle := objects and objects.obstacle():
                channel.tell(f"A trial that is stopped must repeat its epochs, since {obstacle}.")
            self.end_epoch(objects.for_going_on if objects and not obstacle else None, stops=False)
        self._has_left_loop, self._final = True, self._for_export()

    def _end_reported_epoch(self, epoch: int | None, last: bool) -> None:
        assert self._reports
        self._settle_start(None)
        if self.channel.verdict is Verdict.LAST:
            self.channel.tell(
                f"The function reports more than the study's {self.channel.job.epochs} epochs. It is left to end by "
                "itself, and is not pruned in those. Set `epochs` to its number."
            )
        # Only a function that numbers its epochs can say where it goes on from its files.
        counting = {state.FIRST_EPOCH: self._reports.first}
        can_resume = epoch is not None and self.folder.has_files
        self.end_epoch((lambda: counting) if can_resume else None, epoch=epoch, last=last)

    def _settle_start(self, epoch: int | None) -> None:
        """A function with no loop has got its files back. Its first `epoch` shows whether it went on from them."""
        if not self.saved_epoch or self._resumed_at is not None:
            return
        curve, objectives = self.channel.member.curve, self.channel.goals.objectives
        done = (epoch or 1) - 1
        if done > len(curve) or not any(
            name in entry for entry in curve[: max(done, 0)] for name in objectives
        ):
            self.start_again(f"its function did not go on after epoch {self.saved_epoch}")
        self._resumed_at = done
        self.channel.resume(done)

    def _for_export(self) -> bytes | None:
        if not self._objects or self.channel.verdict in (Verdict.PRUNED, Verdict.REST):
            return None
        with self._saving():
            return state.dump(self._objects.for_export())

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except state.StateError as error:
            raise self.channel.fail(str(error)) from None
