"""Decides what each free worker does next, and what becomes of a trial. It has no clock, store or cluster."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ans_tune.jobs import Checkpoint, Code, Job, JobTrial, JobUpdate, Params
from ans_tune.records import Request, Study, Trial
from ans_tune.search.failure_watch import FailureWatch
from ans_tune.search.packing import Segment
from ans_tune.search.promotion import Promotion
from ans_tune.search.pruning import rule_of
from ans_tune.search.sampling import STARTUP_TRIALS, Sampler
from ans_tune.search.scheduler import Halving, Scheduler, WaitingHalving
from ans_tune.search.timed_packing import packer_for
from ans_tune.search.trial_source import SampledTrials, TrialSource
from ans_tune.search.trial_table import TrialTable

MOST_ATTEMPTS = 4
_STALL_SECONDS = 1800
_LARGEST_WAVE = 1024


@dataclass
class _Assignment:
    """A job on its way. `segments` are those of its trials that have yet to arrive or fail."""

    segments: dict[int, Segment]
    size: int
    started: bool = False
    since_step: float = 0
    since_epoch: float = 0
    condemned: bool = False
    """Whether its worker must be killed, to stop a trial that has failed already."""


class Coordinator:
    """A trial waits, trains for a segment, and rests at a rung, until it is pruned or complete.

    The scheduler is asked only when a worker has nothing else to do. Resting trials thus have as many peers as
    can be had without a barrier, and those that go on can be packed together.
    """

    def __init__(
        self,
        study: Study,
        load_checkpoint: Callable[[int], Checkpoint | None],
        *,
        source: TrialSource | None = None,
        on_gpu: bool = False,
        code: Code = (),
        directory: str = "",
        obstacle: Callable[[Params], str | None] = lambda _: None,
        requests: Callable[[], Sequence[Request]] = tuple,
    ) -> None:
        """`obstacle` says why a trial of some settings must not begin, if it must not.

        `requests` gives what has been enqueued so far. Those trials go first, and straight to their end.
        """
        self._requests = requests
        self._requested = {one.id: one.trial for one in requests() if one.trial is not None}
        self._obstacle = obstacle
        self._spec, self._budget = study.spec, study.budget
        self._load_checkpoint, self._code, self._directory = load_checkpoint, code, directory
        self.table = TrialTable(study.spec, study.trials)
        self._source = source or SampledTrials(
            Sampler(study.spec, study.trials, self.table.rungs, study.prior)
        )
        self._packer = packer = packer_for(study, on_gpu=on_gpu)
        self._waits = study.spec.workload.waits_at_rungs(study.spec)
        self._scheduler: Scheduler
        if study.spec.promotes:
            kept = study.spec.keep_weights
            self._scheduler = Promotion(
                self.table, in_step=packer.in_step, pack=packer.at_once, checkpoints=kept
            )
        elif self._waits:
            self._scheduler = WaitingHalving(self.table)
        else:
            self._scheduler = Halving(self.table, in_step=packer.in_step)
        self._failures = FailureWatch(self.table, suspects_a_bug=packer.suspects_a_bug)
        self._waiting: list[Segment] = []
        self._running: dict[int, _Assignment] = {}
        self._tickets = itertools.count()
        self._losses: Counter[int] = Counter()
        self._ran_out_of_memory: set[int] = set()
        self._leaders_first = self._winds_down = False
        for trial in study.trials:
            if not trial.finished:
                self._take_up(trial)

    @property
    def done(self) -> bool:
        busy = self._waiting or self._running or not self._scheduler.is_empty
        busy = busy or len(self._requests()) > len(self._requested)
        return not busy and len(self.table.trials) >= self._budget

    @property
    def running(self) -> int:
        """Jobs, each on its worker."""
        return len(self._running)

    @property
    def hopeless(self) -> bool:
        return self._failures.hopeless

    @property
    def _hurries(self) -> bool:
        return self._leaders_first and not self.table.counts["COMPLETE"]

    def finish_leaders_first(self) -> None:
        """Until a trial is complete, packs break up, and each worker takes one leader to its last epoch."""
        self._leaders_first = True

    def wind_down(self) -> None:
        """The study may end at any moment. Leaders go on at once, and ahead of the trials that have not begun."""
        self._winds_down = True

    def next_job(self, workers: int) -> tuple[int, Job] | None:
        """A ticket and a job, if one of `workers` is free and there is work."""
        self._take_requests()
        if len(self._running) >= workers or self._failures.sees_a_bug:
            return None
        trials = self.table.trials
        running = [
            segment for assignment in self._running.values() for segment in assignment.segments.values()
        ]
        chances = self._failures.last_chances(self._waiting, running)
        if not self._waiting or self._hurries or self._winds_down:
            self._promote(running)
        if not self._waiting:
            self._sample(workers)
        if not self._waiting:
            if not running and not self._scheduler.has_news and len(trials) >= self._budget:
                self._promote(running)  # The last wave may have failed before it began.
                if not self._waiting:
                    self._scheduler.close()
            return None
        ahead = sum(
            segment.epoch_seconds * (segment.until - trials[segment.number].epochs) for segment in running
        )
        share = (ahead + sum(segment.seconds for segment in self._waiting)) / workers
        urgent = [segment for segment in self._waiting if segment.number in chances]
        urgent = urgent or [
            segment for segment in self._waiting if segment.number in self._requested.values()
        ]
        if self._hurries and not urgent:
            urgent = [replace(min(self._waiting, key=self._lag), until=self._spec.epochs)]
        if self._winds_down and not urgent:
            urgent = [segment for segment in self._waiting if trials[segment.number].epochs]
        pack = self._packer.choose(urgent or self._waiting, share, workers)
        segments = {segment.number: segment for segment in pack.segments}
        self._waiting = [segment for segment in self._waiting if segment.number not in segments]
        ticket, spec = next(self._tickets), self._spec
        self._running[ticket] = _Assignment(segments, len(segments))
        return ticket, Job(
            members=tuple(self._member(segment) for segment in pack.segments),
            until=pack.segments[0].until,
            epochs=spec.epochs,
            model=spec.model,
            precision=spec.precision,
            checkpoint_seconds=spec.checkpoint_every,
            stack=pack.stack,
            compile=pack.compile,
            code=self._code,
            directory=self._directory,
            folder=spec.model_folder or "",
            rungs=tuple(self.table.rungs),
            waits=self._waits,
        )

    def sample_ahead(self, workers: int) -> None:
        """Draw the next wave, if nothing else is in hand. Called as a job starts, it overlaps training."""
        if self._source.draws_ahead and not self._packer.in_step:
            self._sample(workers)

    def _sample(self, workers: int) -> None:
        trials = self.table.trials
        if not self._waiting and not self._scheduler.has_news and len(trials) < self._budget:
            size = min(self._wave_size(workers), self._budget - len(trials))
            wave = self._source.draw(size, self._scheduler.for_sampler())
            for params in wave:
                self._queue(self.table.add(params))
            if not wave and not self._running:
                self._budget = len(trials)

    def started(self, ticket: int) -> None:
        assignment = self._running[ticket]
        assignment.started = True
        for number in assignment.segments:
            self.table.move(self.table.trials[number], "RUNNING")
            self._failures.begun(self.table.trials[number])

    def report(self, ticket: int, report: JobUpdate) -> bool:
        """Take in a job's report. Returns whether the job should go on."""
        assignment, table = self._running[ticket], self.table
        if report.progressed or report.results or report.busy:
            assignment.since_step = 0
        if report.results:
            assignment.since_epoch = 0
        for number, epoch in report.rewound.items():
            table.rewind(table.trials[number], epoch)
        for result in report.results:
            table.record(result)
        table.log(report.output)
        table.keep_files(report.files)
        self._packer.observe(report)
        for number, is_excused in report.out_of_memory.items():
            if is_excused or number not in self._ran_out_of_memory:
                self._retry_on_a_new_worker(assignment.segments.pop(number))
        for number, reason in report.diverged.items():
            if assignment.segments.pop(number, None):
                table.move(table.trials[number], "FAIL", reason)
        for number, metrics in report.completed.items():
            del assignment.segments[number]
            if number in report.checkpoints:
                table.keep(number, report.checkpoints[number])
            table.complete(table.trials[number], metrics)
        for number, checkpoint in report.checkpoints.items():
            if number in assignment.segments:
                self._checkpointed(assignment, table.trials[number], checkpoint)
        for number in report.ended:
            if assignment.segments.pop(number, None) and not table.trials[number].finished:
                self._take_up(table.trials[number])
        if report.asks in assignment.segments and report.asks not in self._requested.values():
            self._scheduler.rest(table.trials[report.asks])

        if report.busy and self._overruns(assignment, *report.busy):
            assignment.condemned = True
            return True
        overran = self._fail_overruns(assignment) if report.progressed else False
        can_cancel = not self._spec.workload.reports_itself
        breaks_up = self._hurries and can_cancel and len(assignment.segments) > 1 and report.checkpoints
        if assignment.segments and not report.finished and not overran and not breaks_up:
            return True
        if report.lacked_memory and assignment.segments:
            self._packer.halve(list(assignment.segments.values()), assignment.size)
            for segment in self._waiting:
                segment.most = min(segment.most, self._packer.most_for(segment.settings))
        for segment in self._running.pop(ticket).segments.values():
            if report.error and assignment.size == 1:
                table.move(table.trials[segment.number], "FAIL", report.error)
            else:
                self._queue(
                    table.trials[segment.number], math.ceil(assignment.size / 2) if report.error else None
                )
        return False

    def is_pruned(self, number: int) -> bool:
        return self.table.trials[number].state == "PRUNED"

    def is_condemned(self, ticket: int) -> bool:
        return self._running[ticket].condemned

    def lost(self, ticket: int, cause: str) -> None:
        """The job's worker is gone. Its trials are retried, in ever smaller packs if that keeps happening."""
        assignment = self._running.pop(ticket)
        for segment in assignment.segments.values():
            if (trial := self.table.trials[segment.number]).finished:
                continue  # It was pruned, and its code had yet to end.
            self._losses[segment.number] += not assignment.condemned
            losses = self._losses[segment.number]
            if losses >= MOST_ATTEMPTS and assignment.size == 1:
                self.table.move(trial, "FAIL", f"gave up after {MOST_ATTEMPTS} attempts: {cause}")
            else:
                self._queue(trial, math.ceil(assignment.size / 2) if losses > 1 else segment.most)

    def pass_time(self, seconds: float) -> list[int]:
        """Returns the tickets of the jobs that have hung: they took no step for a trial's whole time limit."""
        started = {ticket: assignment for ticket, assignment in self._running.items() if assignment.started}
        for assignment in started.values():
            assignment.since_step += seconds
            assignment.since_epoch += seconds
        # Building a network, or a pass over the validation rows, is no hang under a very short limit.
        limit = max(self._spec.trial_time_limit or _STALL_SECONDS, 5)
        return [
            ticket for ticket, one in started.items() if one.condemned or one.since_step > limit * one.size
        ]

    def _retry_on_a_new_worker(self, segment: Segment) -> None:
        """Alone and ahead of the others, which would fill that worker's memory again."""
        self._ran_out_of_memory.add(segment.number)
        self._queue(self.table.trials[segment.number], 1)
        self._waiting.sort(key=lambda one: one.number != segment.number)

    def _lag(self, segment: Segment) -> tuple[float, ...]:
        """Least for the trial that is furthest on and then scores best or, if none has begun, is quickest."""
        metrics, rule = self.table.trials[segment.number].metrics, rule_of(self._spec)
        is_scored = metrics and all(name in metrics for name in rule.needs)
        return -segment.start, rule.scores(metrics)[0] if is_scored else segment.epoch_seconds

    def _take_requests(self) -> None:
        for request in (one for one in self._requests() if one.id not in self._requested):
            # The sampler may have drawn the same setting since it was enqueued.
            twin = next((trial for trial in self.table.trials if trial.params == request.params), None)
            trial = twin or self.table.add(request.params)
            self._requested[request.id] = trial.number
            self.table.answer(request, trial)
            if not twin:
                self._source.exclude(request.params)
                self._queue(trial)

    def _take_up(self, trial: Trial) -> None:
        space = self._spec.search_space
        if space.draw(lambda name, _: trial.params.get(name, "")) != trial.params:
            self.table.move(trial, "FAIL", "added to the study by another program")
        elif self._waits or trial.number in self._requested.values():
            self._queue(trial)  # Its verdict at any rung was stored with its scores there.
        elif self.table.can_judge(trial, trial.epochs):
            self._scheduler.rest(trial)
        else:
            self._queue(trial)

    def _queue(self, trial: Trial, most: int | None = None) -> None:
        settings = self._spec.search_space.settings(trial.params)
        if not trial.epochs and (cause := self._obstacle(settings)):
            self.table.move(trial, "FAIL", cause.rstrip("."))
            return
        until = next((rung for rung in self.table.rungs if rung > trial.epochs), self._spec.epochs)
        if self._waits or trial.number in self._requested.values():
            until = self._spec.epochs
        seconds = self._packer.epoch_seconds(settings)
        self._waiting.append(
            Segment(
                trial.number,
                settings,
                0 if self.table.lacks_checkpoint(trial.number) else trial.epochs,
                until,
                seconds,
                min(most or self._packer.most, self._packer.most_for(settings)),
            )
        )

    def _member(self, segment: Segment) -> JobTrial:
        number, checkpoint = segment.number, None
        if segment.start:
            checkpoint = self.table.unstored_checkpoint(number) or self._load_checkpoint(number)
        curve = self.table.trials[number].curve if self._spec.workload.reports_itself else ()
        return JobTrial(number, segment.settings, checkpoint, tuple(curve))

    def _checkpointed(self, assignment: _Assignment, trial: Trial, checkpoint: Checkpoint) -> None:
        self.table.keep(trial.number, checkpoint)
        self._losses.pop(trial.number, None)
        if checkpoint.epoch < assignment.segments[trial.number].until:
            return
        if checkpoint.epoch == self._spec.epochs:
            self.table.move(trial, "COMPLETE")
        elif self.table.can_judge(trial, checkpoint.epoch):
            self._scheduler.rest(trial)
        else:
            return  # A trial that has yet to report its objectives goes on past the rung.
        del assignment.segments[trial.number]

    def _fail_overruns(self, assignment: _Assignment) -> bool:
        count = len(assignment.segments)
        for number in list(assignment.segments):
            self._overruns(assignment, number, assignment.since_epoch / count)
        return len(assignment.segments) < count

    def _overruns(self, assignment: _Assignment, number: int, unreported_seconds: float) -> bool:
        """Fails the trial if so."""
        limit, trial = self._spec.trial_time_limit, self.table.trials[number]
        if not limit or number not in assignment.segments:
            return False
        if sum(entry["seconds"] for entry in trial.curve) + unreported_seconds <= limit:
            return False
        del assignment.segments[number]
        if not trial.finished:
            self.table.move(trial, "FAIL", f"ran past the time limit of {limit:g} s")
        return True

    def _promote(self, running: list[Segment]) -> None:
        full_below = min((segment.until for segment in running), default=math.inf)
        if len(self.table.trials) < self._budget:
            full_below = 0
        for trial in self._scheduler.promote(math.inf if self._hurries or self._winds_down else full_below):
            self._queue(trial)

    def _wave_size(self, workers: int) -> int:
        """Enough to fill the workers' packs, but few enough that a sampler still learns between waves."""
        packer, drawn = self._packer, len(self.table.trials)
        full = min(max(STARTUP_TRIALS, workers * packer.most), max(_LARGEST_WAVE, workers))
        if not self._source.learns:
            # A grid stacks best when seen whole, but every trial that rests at a rung holds a checkpoint.
            return max(full, _LARGEST_WAVE) if self._spec.search == "grid" and not self.table.rungs else full
        per_worker = packer.in_a_wave
        wanted = max(workers * per_worker, drawn // 5, STARTUP_TRIALS - drawn, 6 if self.table.rungs else 1)
        return min(wanted, full, max(workers, STARTUP_TRIALS, self._budget // 4))
