"""Trains given settings to the end beside a study, and leaves its trials and its budget alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from ans_tune.driver.hosting import RunOptions, on_cluster
from ans_tune.driver.progress import ProgressReporter
from ans_tune.jobs import Checkpoint, Metrics, Params
from ans_tune.records import Changes, Study, Trial
from ans_tune.search.confirmation import key_of, with_parts
from ans_tune.search.trial_source import GivenTrials
from ans_tune.signals import Signals
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy, read_reruns
from ans_tune.workloads.built_in import StudyInputs
from ans_tune.workloads.planning import inputs_for_runs

_Scorer = Callable[[Trial, Checkpoint | None], Metrics]


class Purpose(NamedTuple):
    """Runs are stored under its `name`, with their last epoch's scores unless they are scored `on_test_rows`."""

    name: str
    on_test_rows: bool
    stores_failures: bool


def rerun(
    database: Database,
    entry: StoredStudy,
    settings: Sequence[Params],
    purpose: Purpose,
    options: RunOptions,
    signals: Signals,
    tell_reused: Callable[[int], None],
) -> None:
    """Trains and stores each of the `settings`, which name their seeds, unless an earlier call has.

    The runs go through the coordinator as a study of their own, which is never stored or pruned.
    """
    stored, space = read_reruns(database, entry, purpose.name), entry.spec.search_space
    wanted = {key_of(space.settings(one)): one for one in settings}
    runs = [one for key, one in wanted.items() if not (key in stored and _is_final(stored[key]))]
    tell_reused(len(wanted) - len(runs))
    if not runs:
        return
    inputs = inputs_for_runs(entry, runs)
    spec = entry.spec.model_copy(update={"pruning": None, "keep_weights": len(runs), "time_limit": None})
    reporter = ProgressReporter(
        options.on_progress, Study(spec, len(runs), entry.data, [], "this process", unit="run")
    )
    reporter.announce()
    with on_cluster(spec, options, reporter, signals) as cluster:
        # The heavy imports come here, while the workers start.
        from ans_tune.store.writing import store_rerun

        tests = purpose.on_test_rows and spec.workload.has_test_rows
        score = _test_scorer(cast(StudyInputs, inputs)) if tests else lambda run, _: run.metrics

        def store(run: Trial, checkpoint: Checkpoint | None) -> None:
            if run.state == "COMPLETE":
                run = replace(run, metrics=score(run, checkpoint))
            if run.state == "COMPLETE" or purpose.stores_failures:
                database.write(lambda connection: store_rerun(connection, entry, purpose.name, run))
            if run.state == "FAIL":
                reporter.tell(f"A run with seed {run.params['seed']} failed, and is left out: {run.reason}")

        cluster.run(inputs, _EndedRuns(store), reporter, GivenTrials(runs))


def _is_final(run: Trial) -> bool:
    """A run that diverged would again. Any other failure may have been the machine's or the code's."""
    return run.state == "COMPLETE" or run.diverged


def _test_scorer(inputs: StudyInputs) -> _Scorer:
    from ans_tune.exporting.finalists import Finalist, ModelEvaluator

    evaluator = ModelEvaluator(inputs)

    def scores(trial: Trial, checkpoint: Checkpoint | None) -> Metrics:
        assert checkpoint
        return with_parts(*evaluator.test_scores(Finalist.of(trial.number, trial.params, checkpoint)))

    return scores


class _EndedRuns:
    """Takes the recorder's place. It holds checkpoints in memory, and hands on each run with its last one."""

    lagging, requests, folder = False, (), ""

    def __init__(self, on_end: Callable[[Trial, Checkpoint | None], None]) -> None:
        self._on_end = on_end
        self._checkpoints: dict[int, Checkpoint] = {}

    def submit(self, changes: Changes) -> None:
        self._checkpoints |= changes.checkpoints
        for trial in changes.trials.values():
            if trial.finished:
                self._on_end(trial, self._checkpoints.pop(trial.number, None))

    def load_checkpoint(self, number: int) -> Checkpoint | None:
        return self._checkpoints.get(number)

    def check(self) -> None:
        """Nothing is written behind the driver's back, so there is no failure to raise."""
