"""Trains the trials of a comparison, each on the split of its repeat. Workers import this module."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pkgutil import resolve_name

import torch

from ans_tune.catalog.settings import REPEAT
from ans_tune.jobs import Emit, Job, JobUpdate, Trainer, Work

# Repeats follow one another, so only two are under way at once, and a device need hold no more.
_REPEATS_HELD = 2


class RepeatsTrainer:
    def __init__(self, works: Sequence[Work], device: torch.device) -> None:
        @lru_cache(_REPEATS_HELD)
        def trainer_of(repeat: int) -> Trainer:
            trainer: Trainer = resolve_name(works[repeat].trainer)(works[repeat].content, device)
            return trainer

        self._trainer_of = trainer_of

    def train(self, job: Job, emit: Emit, on_step: Callable[[], None]) -> None:
        """A job of several repeats is trained as one job for each, in turn."""
        left, error = sorted({member.settings[REPEAT] for member in job.members}), None

        def pass_on(report: JobUpdate) -> bool | None:
            nonlocal error
            error = error or report.error
            report.finished &= bool(error) or not left
            return emit(report)

        while left and not error:
            repeat = left.pop(0)
            members = tuple(
                replace(
                    member, settings={name: one for name, one in member.settings.items() if name != REPEAT}
                )
                for member in job.members
                if member.settings[REPEAT] == repeat
            )
            self._trainer_of(repeat).train(replace(job, members=members), pass_on, on_step)

    def observe(self, report: JobUpdate) -> None:
        """The built-in loop's steps already show that it is alive."""
