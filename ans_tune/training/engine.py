"""Runs a job: trains its members up to the rung, and reports after every epoch."""

import gc
import math
import time
import traceback
from collections.abc import Callable, Iterator

import torch

from ans_tune.jobs import EpochResult, Job, JobUpdate, Metrics, divergence
from ans_tune.training.cohort import Cohort, cohorts_of
from ans_tune.training.device import DeviceData, flushing_denormals
from ans_tune.training.failures import describe_failure, is_out_of_memory, is_usable
from ans_tune.training.fast.paths import build_learners, forget_refusals
from ans_tune.training.learner import Learner
from ans_tune.usercode.directory import holds_code
from ans_tune.usercode.importing import use_code, use_folder

_MOST_TIME_SPENT_SAVING = 0.05


def run_job(job: Job, data: DeviceData, on_step: Callable[[], None] = lambda: None) -> Iterator[JobUpdate]:
    """Yields a report for each epoch. The last is marked `finished`, and holds the error, if any."""
    try:
        yield from _Run(job, data, on_step).reports()
    except Exception as error:
        if not is_usable(data.device):
            raise  # This worker must be replaced.
        cause, trace = describe_failure(error), traceback.format_exc()
        lacked_memory = is_out_of_memory(error)
    else:
        return
    forget_refusals(data)
    if data.device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()  # cuBLAS and cuDNN cannot use what torch's allocator holds back.
    yield JobUpdate(finished=True, error=cause, lacked_memory=lacked_memory, traceback=trace)


class _Run:
    def __init__(self, job: Job, data: DeviceData, on_step: Callable[[], None]) -> None:
        self._job, self._on_step = job, on_step
        self._end = time.monotonic() + job.seconds
        self._seconds_to_validate = 0.0
        self._on_gpu = data.device.type == "cuda"
        self._notices: list[str] = []
        if job.code and holds_code(job.folder, job.code):
            use_folder(job.folder, forget=False)
        elif job.code:
            use_code(job.code)
        self._cohorts = cohorts_of(build_learners(job, data, self._notices), job, data)
        self._diverged: set[int] = set()

    def reports(self) -> Iterator[JobUpdate]:
        report = JobUpdate(notices=self._notices)
        next_save = time.monotonic() + self._job.checkpoint_seconds
        # Finished learners are kept: beyond 32 they share streams, and so their graphs' cuBLAS workspaces.
        live = self._cohorts
        while live:
            for together in self._groups(live):
                self._train_epoch(together, report)
            started = time.monotonic()
            for cohort in live:
                if started >= next_save or cohort.epoch >= self._job.until:
                    self._save(cohort, report)
            if started >= next_save:
                now = time.monotonic()
                wait = self._job.checkpoint_seconds
                next_save = now + (wait and max(wait, (now - started) / _MOST_TIME_SPENT_SAVING))
            live = [cohort for cohort in live if cohort.epoch < self._job.until and self._alive(cohort)]
            report.finished = not live
            yield report
            report = JobUpdate()

    def _groups(self, cohorts: list[Cohort]) -> list[list[Cohort]]:
        overlapping = [cohort for cohort in cohorts if self._overlaps(cohort)]
        alone = [[cohort] for cohort in cohorts if cohort not in overlapping]
        return [overlapping, *alone] if overlapping else alone

    def _overlaps(self, cohort: Cohort) -> bool:
        """A GPU overlaps the learners. A core is quicker with one at a time, which stays in its cache.

        Graphs that draw from torch's generator would race for it, so they take turns on a GPU too.
        """
        return self._on_gpu and not cohort.draws_random_numbers

    def _train_epoch(self, cohorts: list[Cohort], report: JobUpdate) -> None:
        started = time.monotonic()
        learners = [learner for cohort in cohorts for learner in cohort.learners]
        turns = [learners] if self._overlaps(cohorts[0]) else [[learner] for learner in learners]
        # Each epoch that is left has an even share of the job's time, so that the schedule always ends.
        allowed = (self._end - started) / (self._job.until - cohorts[0].epoch) - self._seconds_to_validate
        for number, together in enumerate(turns, 1):
            self._train(together, deadline=started + allowed * number / len(turns))
        trained = time.monotonic()
        scores = [cohort.evaluate() for cohort in cohorts]
        self._seconds_to_validate = time.monotonic() - trained
        seconds = (time.monotonic() - started) / sum(len(cohort.members) for cohort in cohorts)
        for cohort, own_scores in zip(cohorts, scores, strict=True):
            for index in self._alive(cohort):
                number = cohort.members[index].number
                if broken := _not_finite(own_scores[index]):
                    self._diverged.add(number)
                    report.diverged[number] = divergence(f"{broken} is not finite", cohort.epoch)
                else:
                    metrics = cohort.listed(index, own_scores[index]) | {"seconds": seconds}
                    report.results.append(EpochResult(number, cohort.epoch, metrics))

    def _train(self, learners: list[Learner], deadline: float) -> None:
        if self._on_gpu:
            self._take_turns(learners, deadline)
            return
        with flushing_denormals():
            for _ in learners[0].train_epoch(deadline):
                self._on_step()

    def _take_turns(self, learners: list[Learner], deadline: float) -> None:
        """Queue one step at a time on each learner's stream, so that all the streams have work."""
        torch.cuda.synchronize()
        home = torch.cuda.current_stream()
        turns = [(learner.stream or home, learner.train_epoch(deadline)) for learner in learners]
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

    def _save(self, cohort: Cohort, report: JobUpdate) -> None:
        indices = self._alive(cohort)
        numbers = [cohort.members[index].number for index in indices]
        report.checkpoints.update(zip(numbers, cohort.checkpoints(indices), strict=True))

    def _alive(self, cohort: Cohort) -> list[int]:
        """A diverged member stays in its stack, where it harms no other, but is no longer reported."""
        return [index for index, member in enumerate(cohort.members) if member.number not in self._diverged]


def _not_finite(metrics: Metrics) -> str | None:
    in_order = sorted(metrics, key=lambda name: name != "train_loss")
    return next(
        (n for n in in_order if isinstance(metrics[n], float) and not math.isfinite(metrics[n])), None
    )
