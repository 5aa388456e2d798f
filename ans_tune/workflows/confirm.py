"""Retrains a study's finalists and its baseline on fresh seeds, and scores each run on the test rows."""

from collections.abc import Callable

from ans_tune.errors import InputError
from ans_tune.jobs import Checkpoint, Metrics, Params
from ans_tune.ledger.database import Database
from ans_tune.ledger.reading import Entry, get_entry, read_confirmations, read_study
from ans_tune.records import Changes, Confirmation, Study, Trial
from ans_tune.search import confirmation, function_confirmation
from ans_tune.search.confirmation import fresh_seeds, key_of
from ans_tune.spec.function_study import FunctionSpec
from ans_tune.workflows.hosting import Options, on_cluster
from ans_tune.workflows.own_function import load_function
from ans_tune.workflows.planning import Inputs, StudyInputs, reload_inputs
from ans_tune.workflows.progress import ProgressReporter
from ans_tune.workflows.signals import Signals

_MOST = 100


def confirm_study(
    database: Database, name: str, top: int, seed_count: int, options: Options, signals: Signals
) -> Confirmation:
    """Runs that an earlier call has stored are not repeated."""
    if not 1 <= top <= _MOST or not 2 <= seed_count <= _MOST:
        raise InputError(f"--top must be from 1 to {_MOST}, and --seeds from 2 to {_MOST}.")
    entry = get_entry(database, name)
    is_function = isinstance(entry.spec, FunctionSpec)
    rules = function_confirmation if is_function else confirmation
    if not is_function and not entry.data.test_rows:
        raise InputError(f"The study '{name}' kept no test rows. Fork it with --set data.test=0.2.")
    study = read_study(database, entry, ())
    (finalists, baseline), seeds = rules.choose_entrants(study, top), fresh_seeds(study, seed_count)
    wanted = {key_of(one.seeded(seed)): one.seeded(seed) for one in (*finalists, baseline) for seed in seeds}
    done = {key_of(settings) for settings, _ in read_confirmations(database, entry)}
    if missing := [settings for key, settings in wanted.items() if key not in done]:
        inputs = load_function(entry.spec) if is_function else reload_inputs(entry)
        _retrain(database, entry, inputs, missing, options, signals)
    result = rules.conclude(study, finalists, baseline, seeds, read_confirmations(database, entry))
    if is_function and (reused := len(wanted) - len(missing)):
        remark = f"Of the runs, {reused} are from an earlier confirm, of the function as it was then."
        ProgressReporter(options.on_progress, study).tell(remark)
    return result


def _retrain(
    database: Database,
    entry: Entry,
    inputs: Inputs,
    runs: list[Params],
    options: Options,
    signals: Signals,
) -> None:
    """The runs go through the coordinator as a study of their own, which is never stored or pruned."""
    spec = entry.spec.model_copy(update={"pruning": None, "keep_weights": len(runs), "time_limit": None})
    reporter = ProgressReporter(options.on_progress, Study(spec, len(runs), entry.data, [], "this process"))
    for notice in inputs.notices_since(entry.data):
        reporter.tell(notice)
    reporter.announce()
    with on_cluster(spec, options, reporter, signals) as cluster:
        from ans_tune.ledger.writing import store_confirmation

        scores_of = (
            _test_scores(inputs) if isinstance(inputs, StudyInputs) else lambda trial, _: trial.metrics
        )

        def score(trial: Trial, checkpoint: Checkpoint | None) -> None:
            settings, scores = trial.params, scores_of(trial, checkpoint)
            database.write(
                lambda connection: store_confirmation(connection, entry, key_of(settings), settings, scores)
            )

        cluster.run(inputs, _Scorer(score, reporter.tell), reporter, given=runs)


def _test_scores(inputs: StudyInputs) -> Callable[[Trial, Checkpoint | None], Metrics]:
    from ans_tune.workflows.finalists import Finalist, ModelEvaluator

    evaluator = ModelEvaluator(inputs)

    def scores(trial: Trial, checkpoint: Checkpoint | None) -> Metrics:
        assert checkpoint
        return evaluator.calibrate([Finalist.of(trial.number, trial.params, checkpoint)], test=True)[
            "scores"
        ]["test"]

    return scores


class _Scorer:
    """Takes the recorder's place. It holds unfinished runs' checkpoints in memory, and hands on the final ones."""

    lagging = False

    def __init__(
        self, score: Callable[[Trial, Checkpoint | None], None], tell: Callable[[str], None]
    ) -> None:
        self._score, self._tell = score, tell
        self._checkpoints: dict[int, Checkpoint] = {}

    def submit(self, changes: Changes) -> None:
        self._checkpoints |= changes.checkpoints
        for trial in changes.trials.values():
            if trial.state == "COMPLETE":
                self._score(trial, self._checkpoints.pop(trial.number, None))
            elif trial.state == "FAIL":
                self._tell(f"A run with seed {trial.params['seed']} failed, and is left out: {trial.reason}")

    def load_checkpoint(self, number: int) -> Checkpoint | None:
        return self._checkpoints.get(number)

    def check(self) -> None:
        """Nothing is written behind the driver's back, so there is no failure to raise."""
