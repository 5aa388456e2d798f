"""Trains given settings to the end beside a study, and leaves its trials and its budget alone."""

from collections.abc import Callable

from ans_tune.driver.hosting import RunOptions, on_cluster
from ans_tune.driver.progress import ProgressReporter
from ans_tune.jobs import Checkpoint, Params
from ans_tune.records import Changes, Study, Trial
from ans_tune.signals import Signals
from ans_tune.spec.function_study import FunctionSpec
from ans_tune.store.reading import StoredStudy
from ans_tune.workloads.code_changes import refuse_changed_code, require_same_code
from ans_tune.workloads.own_function import load_function
from ans_tune.workloads.planning import Inputs, reload_inputs

OnEnd = Callable[[Trial, Checkpoint | None], None]
"""Is given each run that is complete, with its weights, and each that has failed."""


def retrain(
    entry: StoredStudy,
    runs: list[Params],
    keeper_for: Callable[[Inputs], OnEnd],
    options: RunOptions,
    signals: Signals,
) -> None:
    """The runs go through the coordinator as a study of their own, which is never stored or pruned.

    `keeper_for` is called while the workers start, so it is the place for heavy imports.
    """
    inputs: Inputs
    if isinstance(entry.spec, FunctionSpec):
        inputs = load_function(entry.spec)
        refuse_changed_code(entry, inputs.data)
    else:
        inputs = reload_inputs(entry)
        require_same_code(entry, runs)
    spec = entry.spec.model_copy(update={"pruning": None, "keep_weights": len(runs), "time_limit": None})
    reporter = ProgressReporter(options.on_progress, Study(spec, len(runs), entry.data, [], "this process"))
    reporter.announce()
    with on_cluster(spec, options, reporter, signals) as cluster:
        cluster.run(inputs, _RunKeeper(keeper_for(inputs), reporter.tell), reporter, given=runs)


class _RunKeeper:
    """Takes the recorder's place. It holds unfinished runs' checkpoints in memory, and hands on the final ones."""

    lagging, requests = False, ()

    def __init__(self, on_end: OnEnd, tell: Callable[[str], None]) -> None:
        self._on_end, self._tell = on_end, tell
        self._checkpoints: dict[int, Checkpoint] = {}

    def submit(self, changes: Changes) -> None:
        self._checkpoints |= changes.checkpoints
        for trial in changes.trials.values():
            if trial.finished:
                self._on_end(trial, self._checkpoints.pop(trial.number, None))
            if trial.state == "FAIL":
                self._tell(f"A run with seed {trial.params['seed']} failed, and is left out: {trial.reason}")

    def load_checkpoint(self, number: int) -> Checkpoint | None:
        return self._checkpoints.get(number)

    def check(self) -> None:
        """Nothing is written behind the driver's back, so there is no failure to raise."""
