"""A study's trials as the driver knows them, and what has changed since they were last stored."""

import logging
from collections import Counter
from dataclasses import replace

from ans_tune.catalog.families import is_network
from ans_tune.jobs import Checkpoint, EpochResult, Metrics, Params, join_output, latest_of, rewind
from ans_tune.records import Changes, Pruning, Request, State, Trial
from ans_tune.search.ranking import by_setting, candidates, front_of, ranked, shortlist
from ans_tune.search.rungs import rungs_of
from ans_tune.spec.study import StudySpec

_logger = logging.getLogger(__name__)


class TrialTable:
    """`trials` need their curves' entries at the rungs and, if they may yet go on, their whole curves.

    A user's code needs every entry up to a rung. Only trials that may go on keep a curve here, so memory does not
    grow with the epochs of complete trials.
    """

    def __init__(self, spec: StudySpec, trials: list[Trial]) -> None:
        self._spec, self.trials = spec, trials
        self.rungs = rungs_of(spec)
        self.counts = Counter(trial.state for trial in trials)
        self._changes = Changes()
        self._waits = spec.workload.waits_at_rungs(spec)
        for trial in trials:
            for index, metrics in enumerate(trial.curve):
                self._arrive(trial, metrics["epoch"], index)
            self._tell_rungs(trial)
            if self._has_ended(trial):
                trial.curve = []
        self._dropped = {trial.number for trial in trials if trial.state == "PRUNED"}
        self._with_weights = [trial for trial in trials if trial.state == "COMPLETE"]

    def add(self, params: Params) -> Trial:
        trial = Trial(len(self.trials), "WAITING", params)
        self.trials.append(trial)
        self.counts[trial.state] += 1
        self._changes.trials[trial.number] = trial
        return trial

    def answer(self, request: Request, trial: Trial) -> None:
        self._changes.answers[request.id] = trial.number

    def prune(self, trial: Trial, why: Pruning) -> None:
        self.move(trial, "PRUNED")
        trial.pruning = why

    def move(self, trial: Trial, state: State, reason: str | None = None) -> None:
        if state == trial.state:
            return
        _logger.info(
            "trial %d is %s after epoch %d: %s", trial.number, state, trial.epochs, reason or trial.params
        )
        self.counts[trial.state] -= 1
        self.counts[state] += 1
        trial.state, trial.reason, trial.pruning = state, reason, None
        self._changes.trials[trial.number] = trial
        if self._has_ended(trial):
            trial.curve = []
        self._tell_rungs(trial)
        if state == "COMPLETE":
            self._with_weights.append(trial)
        elif trial.finished:
            self.drop_checkpoint(trial.number)

    def record(self, result: EpochResult) -> None:
        """An epoch that is trained again, after a fall back to a checkpoint, replaces its first record."""
        trial, epoch = self.trials[result.number], result.epoch
        trial.curve[epoch - 1 : epoch] = [result.metrics]
        if epoch > trial.epochs or self._spec.workload.reports_itself:
            self._arrive(trial, epoch, epoch - 1)
        trial.epochs, trial.metrics = len(trial.curve), trial.curve[-1]
        self._changes.results.append(result)

    def rewind(self, trial: Trial, epoch: int) -> None:
        """The trial goes on from `epoch`. What an earlier run of it had done since then is dropped."""
        del trial.curve[epoch:]
        trial.epochs, trial.metrics = len(trial.curve), trial.curve[-1] if trial.curve else {}
        for rung in (rung for at, rung in self.rungs.items() if at > epoch):
            rung.forget(trial.number)
        rewind(self._changes, {trial.number: epoch})
        self._changes.trials[trial.number] = trial
        if not epoch:
            self.drop_checkpoint(trial.number)

    def complete(self, trial: Trial, metrics: Metrics) -> None:
        """Trained again from a checkpoint, a trial may end sooner than its curve. Its last scores are still these."""
        if trial.metrics != metrics:
            self.record(EpochResult(trial.number, trial.epochs, metrics))
        self.move(trial, "COMPLETE")

    def can_judge(self, trial: Trial, epoch: int) -> bool:
        return epoch in self.rungs and self.rungs[epoch].can_judge(self._scores(trial, epoch - 1))

    def log(self, output: dict[int, bytes]) -> None:
        join_output(self._changes.output, output)

    def keep_files(self, archives: dict[int, bytes]) -> None:
        self._changes.files |= archives

    def keep(self, number: int, checkpoint: Checkpoint) -> None:
        self._changes.checkpoints[number] = checkpoint
        self._changes.discarded.discard(number)
        self._dropped.discard(number)

    def drop_checkpoint(self, number: int) -> None:
        self._changes.checkpoints.pop(number, None)
        self._changes.discarded.add(number)
        self._dropped.add(number)

    def lacks_checkpoint(self, number: int) -> bool:
        """Whether it is known to have been dropped."""
        return number in self._dropped

    def unstored_checkpoint(self, number: int) -> Checkpoint | None:
        return self._changes.checkpoints.get(number)

    def take_changes(self) -> Changes:
        """A copy that later events do not touch."""
        self._discard_surplus_weights()
        changes, self._changes = self._changes, Changes()
        changes.trials = {number: replace(trial, curve=[]) for number, trial in changes.trials.items()}
        return changes

    def _arrive(self, trial: Trial, epoch: int, index: int) -> None:
        if epoch in self.rungs and self._climbs(trial):
            self.rungs[epoch].record(
                trial.number, self._scores(trial, index), self._spec.method_of(trial.params)
            )

    def _tell_rungs(self, trial: Trial) -> None:
        """Of the trial's end, if it has had one."""
        for rung in self.rungs.values():
            if trial.state == "COMPLETE":
                rung.conclude(trial.number, trial.metrics)
            elif not self._climbs(trial):
                rung.forget(trial.number)

    def _scores(self, trial: Trial, index: int) -> Metrics:
        """Those that a trial is judged by at an entry of its curve. A user's code need not report in every epoch."""
        return (
            latest_of(trial.curve[: index + 1]) if self._spec.workload.reports_itself else trial.curve[index]
        )

    def _climbs(self, trial: Trial) -> bool:
        """Trees and linear models are fitted at once, and take no network's place at a rung.

        Where places are few and verdicts final, a trial that has failed gives its own back.
        """
        if self._waits:
            return trial.state != "FAIL"
        return not self._spec.workload.has_methods or is_network(trial.params)

    def _has_ended(self, trial: Trial) -> bool:
        return trial.finished and not (trial.state == "PRUNED" and self._spec.promotes)

    def _discard_surplus_weights(self) -> None:
        spec, holders = self._spec, self._with_weights
        if len(holders) > spec.keep_weights and self._changes.trials:
            decided, leaders = self._decided_and_leaders() if spec.seed_count > 1 else (holders, [])
            wanted = [
                *ranked(decided, spec.selection)[: spec.keep_weights],
                *shortlist(decided, spec),
                *front_of(holders, spec),
                *leaders,
            ]
            kept = {trial.number for trial in wanted}
            self._changes.discarded |= {trial.number for trial in holders} - kept
            self._with_weights = [trial for trial in holders if trial.number in kept]

    def _decided_and_leaders(self) -> tuple[list[Trial], list[Trial]]:
        """The trials of settings that have had all their seeds, and the best of each other, which may yet win."""
        spec, decided, others = self._spec, list[Trial](), list[Trial]()
        for repeats in by_setting(self.trials):
            # A sampler may never come back to a setting.
            has_all = len(repeats) >= spec.seed_count or spec.search != "grid"
            (decided if has_all and all(map(self._has_ended, repeats)) else others).extend(repeats)
        return decided, [candidate.trials[0] for candidate in candidates(others, spec.selection)]
