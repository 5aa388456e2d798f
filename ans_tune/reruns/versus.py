"""Runs a comparison of methods as one study: a split for each repeat, and test scores for each fresh run."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ans_tune.driver.deadline import Deadline
from ans_tune.driver.hosting import Cluster
from ans_tune.driver.progress import ProgressReporter
from ans_tune.errors import InputError, suggest
from ans_tune.jobs import Code, Params, Work
from ans_tune.records import Trial
from ans_tune.search.trial_table import TrialTable
from ans_tune.search.versus.draws import split_seed
from ans_tune.search.versus.experiment import possible_metrics
from ans_tune.search.versus.source import VersusTrials, seconds_of
from ans_tune.search.versus.standing import Standing
from ans_tune.spec.study import StudySpec
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy
from ans_tune.workloads.inputs import Inputs, Steering
from ans_tune.workloads.memory import Need
from ans_tune.workloads.planning import inputs_class

# Of the time left, the share that is planned. Scoring the runs takes some too, and a pace is never exact.
_PLANNED_SHARE = 0.85
# For the report: this share of the time limit, up to so many seconds.
_REPORT_SHARE, _REPORT_SECONDS = 0.1, 8.0


@dataclass(frozen=True)
class VersusInputs(Inputs):
    """`repeats` has the workload's own inputs for each split. Code that reads its own data has one for all."""

    repeats: tuple[Inputs, ...]
    started: float

    @classmethod
    def prepare(cls, spec: StudySpec, stored: StoredStudy | None = None) -> "VersusInputs":
        started, prepare = time.monotonic(), inputs_class(spec).prepare
        if stored:
            _refuse_fewer(stored.spec, spec)
        first = prepare(spec, stored)
        spec = first.spec
        assert spec.versus
        for name in spec.versus.margins.keys() - (known := possible_metrics(spec)):
            raise InputError(f"--margin {name}: no such score is compared. {suggest(name, known)}")
        if not spec.workload.has_data:
            return cls(spec, first.data, (first,), started)
        if not first.data.test_rows:
            raise InputError("A comparison needs test rows, which choose nothing. Give --set data.test=0.2.")
        seeds = [split_seed(spec, repeat) for repeat in range(1, spec.versus.repeats)]
        others = [prepare(spec.model_copy(update={"seed": seed}), stored) for seed in seeds]
        spec = spec if stored else _with_enough_steps(spec, first.data.train_rows)
        return cls(spec, first.data, (replace(first, spec=spec), *others), started)

    def completed_on(self, cluster: Cluster, reporter: ProgressReporter) -> "VersusInputs":
        return replace(self, repeats=tuple(one.completed_on(cluster, reporter) for one in self.repeats))

    def for_workers(self) -> Any:
        return [one.work for one in self.repeats]

    @property
    def work(self) -> Work:
        if not self.spec.workload.has_data:
            return self.repeats[0].work
        return Work("ans_tune.reruns.repeats_trainer:RepeatsTrainer", self.for_workers())

    @property
    def code(self) -> Code:
        return self.repeats[0].code

    def notices(self) -> list[str]:
        return self.repeats[0].notices()

    def fixed(self) -> Params:
        return self.repeats[0].fixed()

    def need(self, *, least: bool = False) -> Need:
        return self.repeats[0].need(least=least)

    def need_at(self, settings: Params) -> Need:
        return self.repeats[0].need_at(settings)

    def steering(
        self, usual: Steering, database: Database, entry: StoredStudy, reporter: ProgressReporter
    ) -> Steering:
        from ans_tune.store.budgets import store_budget

        def on_cut(size: int, total: int) -> None:
            database.write(lambda connection: store_budget(connection, entry, total))
            reporter.study = replace(reporter.study, budget=total)
            reporter.tell(f"To fit the time, each method tries {size} settings in each repeat.")

        sink, clock = usual.sink, None
        if self.spec.workload.has_test_rows:
            from ans_tune.reruns.tested_runs import TestedRuns

            sink = TestedRuns(sink, self.repeats, database, entry)
        if limit := self.spec.time_limit:
            end = self.started + limit - min(_REPORT_SHARE * limit, _REPORT_SECONDS)
            clock = _Clock(end, self.spec, reporter.study.trials)
        return Steering(sink, VersusTrials(self.spec, clock.time_left if clock else None, on_cut), clock)


class _Clock(Deadline):
    """Until one repeat is whole there is nothing to compare, so the study gets overtime."""

    def __init__(self, at: float, spec: StudySpec, trials: Sequence[Trial]) -> None:
        super().__init__(at)
        self._spec, self._before = spec, sum(map(seconds_of, trials))
        self._since: float | None = None

    def holds(self, table: TrialTable) -> bool:
        return time.monotonic() >= self.at and bool(Standing(self._spec, table.trials).whole_repeats())

    def on_training(self) -> None:
        self._since = self._since or time.monotonic()

    def time_left(self, trials: Sequence[Trial]) -> float:
        now, trained = time.monotonic(), sum(map(seconds_of, trials)) - self._before
        # Before anything has trained in this session, one worker's pace is taken.
        pace = trained / (now - self._since) if self._since and now > self._since and trained > 0 else 1.0
        return _PLANNED_SHARE * pace * (self.at - now)


def _refuse_fewer(stored: StudySpec, given: StudySpec) -> None:
    for key in ("repeats", "seeds"):
        if getattr(given.versus, key) < (count := getattr(stored.versus, key, 0)):
            raise InputError(
                f"The comparison '{stored.name}' has {count} {key}, and can only get more. Its report shows those "
                "that are done. `--name NEW` starts afresh."
            )


def _with_enough_steps(spec: StudySpec, rows: int) -> StudySpec:
    """Few rows get several passes in an epoch. It is stored among the study's defaults."""
    assert spec.versus
    space = spec.search_space
    batch = space.fixed.get("batch_size", spec.space.get("batch_size"))
    if "passes" in spec.space or not isinstance(batch, int):
        return spec
    passes = math.ceil(spec.versus.least_steps / (spec.epochs * max(rows // batch, 1)))
    return spec.model_copy(update={"defaults": {"passes": min(passes, 1000)}}) if passes > 1 else spec
