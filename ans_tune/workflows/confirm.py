"""Retrains a study's finalists and its baseline on fresh seeds, and scores each run on the test rows."""

from collections.abc import Callable

from ans_tune.errors import InputError
from ans_tune.jobs import Checkpoint, Params
from ans_tune.ledger.database import Database
from ans_tune.ledger.reading import Entry, get_entry, read_confirmations, read_study
from ans_tune.records import Changes, Confirmation, Study
from ans_tune.search.confirmation import choose_entrants, conclude, fresh_seeds, key_of
from ans_tune.workflows.hosting import Options, on_cluster
from ans_tune.workflows.planning import StudyInputs, reload_inputs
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
    if not entry.data.test_rows:
        raise InputError(f"The study '{name}' kept no test rows. Fork it with --set data.test=0.2.")
    study = read_study(database, entry, ())
    (finalists, baseline), seeds = choose_entrants(study, top), fresh_seeds(study, seed_count)
    wanted = {key_of(one.seeded(seed)): one.seeded(seed) for one in (*finalists, baseline) for seed in seeds}
    done = {key_of(settings) for settings, _ in read_confirmations(database, entry)}
    if missing := [settings for key, settings in wanted.items() if key not in done]:
        _retrain(database, entry, reload_inputs(entry), missing, options, signals)
    return conclude(study, finalists, baseline, seeds, read_confirmations(database, entry))


def _retrain(
    database: Database,
    entry: Entry,
    inputs: StudyInputs,
    runs: list[Params],
    options: Options,
    signals: Signals,
) -> None:
    """The runs go through the coordinator as a study of their own, which is never stored or pruned."""
    spec = entry.spec.model_copy(update={"pruning": None, "keep_weights": len(runs), "time_limit": None})
    reporter = ProgressReporter(options.on_progress, Study(spec, len(runs), entry.data, [], "this process"))
    reporter.announce()
    with on_cluster(spec, options, reporter, signals) as cluster:
        from ans_tune.ledger.writing import store_confirmation
        from ans_tune.workflows.finalists import Finalist, ModelEvaluator

        evaluator = ModelEvaluator(inputs)

        def score(number: int, checkpoint: Checkpoint) -> None:
            settings = runs[number]
            scores = evaluator.calibrate([Finalist.of(number, settings, checkpoint)], test=True)["scores"][
                "test"
            ]
            database.write(
                lambda connection: store_confirmation(connection, entry, key_of(settings), settings, scores)
            )

        cluster.run(inputs, _Scorer(spec.epochs, score, reporter.tell), reporter, given=runs)


class _Scorer:
    """Takes the recorder's place. It holds unfinished runs' checkpoints in memory, and hands on the final ones."""

    lagging = False

    def __init__(
        self, epochs: int, score: Callable[[int, Checkpoint], None], tell: Callable[[str], None]
    ) -> None:
        self._epochs, self._score, self._tell = epochs, score, tell
        self._checkpoints: dict[int, Checkpoint] = {}

    def submit(self, changes: Changes) -> None:
        self._checkpoints |= changes.checkpoints
        for number, checkpoint in changes.checkpoints.items():
            if checkpoint.epoch == self._epochs:
                self._score(number, self._checkpoints.pop(number))
        for trial in changes.trials.values():
            if trial.state == "FAIL":
                self._tell(f"A run with seed {trial.params['seed']} failed, and is left out: {trial.reason}.")

    def load_checkpoint(self, number: int) -> Checkpoint | None:
        return self._checkpoints.get(number)

    def check(self) -> None:
        """Nothing is written behind the driver's back, so there is no failure to raise."""
