"""Runs a job: trains its members up to the rung, and reports after every epoch."""

import gc
import math
import time
import traceback
from collections.abc import Callable, Iterator

import torch

from ans_tune.jobs import EpochResult, Job, Metrics, Report
from ans_tune.models.user_code import use_code
from ans_tune.training.device import DeviceData, flushing_denormals
from ans_tune.training.failures import describe_failure, is_usable
from ans_tune.training.learner import Learner
from ans_tune.training.paths import build_learners, forget_refusals

_MOST_TIME_SPENT_SAVING = 0.05


def run_job(job: Job, data: DeviceData, on_step: Callable[[], None] = lambda: None) -> Iterator[Report]:
    """Yields a report for each epoch. The last is marked `finished`, and holds the error, if any."""
    try:
        yield from _Run(job, data, on_step).reports()
    except Exception as error:
        if not is_usable(data.device):
            raise  # This worker must be replaced.
        cause, trace = describe_failure(error), traceback.format_exc()
    else:
        return
    forget_refusals(data)
    if data.device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()  # cuBLAS and cuDNN cannot use what torch's allocator holds back.
    yield Report(finished=True, error=cause, traceback=trace)


class _Run:
    def __init__(self, job: Job, data: DeviceData, on_step: Callable[[], None]) -> None:
        self._job, self._on_step = job, on_step
        self._on_gpu = data.device.type == "cuda"
        self._notices: list[str] = []
        if job.code:
            use_code(job.code)
        self._learners = build_learners(job, data, self._notices)
        self._diverged: set[int] = set()

    def reports(self) -> Iterator[Report]:
        report = Report(notices=self._notices)
        next_save = time.monotonic() + self._job.checkpoint_seconds
        # Finished learners are kept: beyond 32 they share streams, and so their graphs' cuBLAS workspaces.
        live = self._learners
        while live:
            for together in self._groups(live):
                self._train_epoch(together, report)
            started = time.monotonic()
            for learner in live:
                if started >= next_save or learner.epoch >= self._job.until:
                    self._save(learner, report)
            if started >= next_save:
                now = time.monotonic()
                wait = self._job.checkpoint_seconds
                next_save = now + (wait and max(wait, (now - started) / _MOST_TIME_SPENT_SAVING))
            live = [learner for learner in live if learner.epoch < self._job.until and self._alive(learner)]
            report.finished = not live
            yield report
            report = Report()

    def _groups(self, learners: list[Learner]) -> list[list[Learner]]:
        """A GPU overlaps the learners. A core is quicker with one at a time, which stays in its cache.

        Graphs that draw from torch's generator would race for it, so they take turns on a GPU too.
        """
        overlapping = [learner for learner in learners if self._on_gpu and not learner.draws_random_numbers]
        alone = [[learner] for learner in learners if learner not in overlapping]
        return [overlapping, *alone] if overlapping else alone

    def _train_epoch(self, learners: list[Learner], report: Report) -> None:
        started = time.perf_counter()
        if self._on_gpu:
            self._take_turns(learners)
        else:
            with flushing_denormals():
                for _ in learners[0].train_epoch():
                    self._on_step()
        scores = [learner.evaluate() for learner in learners]
        seconds = (time.perf_counter() - started) / sum(len(learner.members) for learner in learners)
        for learner, own_scores in zip(learners, scores, strict=True):
            for index in self._alive(learner):
                number, metrics = learner.members[index].number, own_scores[index] | {"seconds": seconds}
                if broken := _not_finite(metrics):
                    self._diverged.add(number)
                    report.diverged[number] = f"diverged in epoch {learner.epoch}: {broken} is not finite"
                else:
                    report.results.append(EpochResult(number, learner.epoch, metrics))

    def _take_turns(self, learners: list[Learner]) -> None:
        """Queue one step at a time on each learner's stream, so that all the streams have work."""
        torch.cuda.synchronize()
        home = torch.cuda.current_stream()
        turns = [(learner.stream or home, learner.train_epoch()) for learner in learners]
        try:
            while turns:
                for turn in list(turns):
                    torch.cuda.set_stream(turn[0])
                    if next(turn[1], StopIteration) is StopIteration:
                        turns.remove(turn)
                self._on_step()
        finally:
            torch.cuda.set_stream(home)
            torch.cuda.synchronize()

    def _save(self, learner: Learner, report: Report) -> None:
        indices = self._alive(learner)
        numbers = [learner.members[index].number for index in indices]
        report.checkpoints.update(zip(numbers, learner.checkpoints(indices), strict=True))

    def _alive(self, learner: Learner) -> list[int]:
        """A diverged member stays in its stack, where it harms no other, but is no longer reported."""
        return [index for index, member in enumerate(learner.members) if member.number not in self._diverged]


def _not_finite(metrics: Metrics) -> str | None:
    in_order = sorted(metrics, key=lambda name: name != "train_loss")
    return next(
        (n for n in in_order if isinstance(metrics[n], float) and not math.isfinite(metrics[n])), None
    )
