"""Retrains a study's finalists and its baseline on fresh seeds, and scores each run on the test rows."""

from collections.abc import Callable

from ans_tune.driver.hosting import RunOptions
from ans_tune.driver.progress import ProgressReporter
from ans_tune.errors import InputError, named
from ans_tune.jobs import Checkpoint, Metrics
from ans_tune.records import Confirmation, Trial
from ans_tune.reruns.retraining import OnEnd, retrain
from ans_tune.search import confirmation
from ans_tune.search.confirmation import fresh_seeds, key_of
from ans_tune.signals import Signals
from ans_tune.spec.function_study import FunctionSpec
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy, get_entry, read_confirmations, read_study
from ans_tune.workloads.planning import Inputs, StudyInputs

_MOST = 100


def confirm_study(
    database: Database,
    name: str,
    top: int,
    seed_count: int,
    options: RunOptions,
    signals: Signals,
    *,
    per_method: bool = False,
) -> Confirmation:
    """Runs that an earlier call has stored are not repeated."""
    if not 1 <= top <= _MOST or not 2 <= seed_count <= _MOST:
        raise InputError(f"--top must be from 1 to {_MOST}, and --seeds from 2 to {_MOST}.")
    entry = get_entry(database, name)
    is_function = isinstance(entry.spec, FunctionSpec)
    if is_function and per_method:
        raise InputError(f"--per-method is for the built-in loop, and '{name}' tunes a function. Use --top.")
    if not is_function and not entry.data.test_rows:
        raise InputError(
            f"The study '{name}' kept no test rows, and the rows that chose its winner cannot confirm it. Fork it "
            "with --set data.test=0.2, and resume the fork."
        )
    study = read_study(database, entry, ())
    finalists, baseline = confirmation.choose_entrants(study, top, per_method=per_method)
    seeds = fresh_seeds(study, seed_count)
    tried = {study.spec.method_of(trial.params) for trial in study.trials if trial.params}
    if per_method and (unheard := tried - {one.settings["method"] for one in finalists}):
        remark = (
            f"No trial of {named(sorted(unheard))} is complete. `ans-tune enqueue` trains one to its end."
        )
        ProgressReporter(options.on_progress, study).tell(remark)
    wanted = {key_of(one.seeded(seed)): one.seeded(seed) for one in (*finalists, baseline) for seed in seeds}
    done = {key_of(settings) for settings, _ in read_confirmations(database, entry)}
    if missing := [settings for key, settings in wanted.items() if key not in done]:
        retrain(entry, missing, lambda inputs: _keeper(database, entry, inputs), options, signals)
    result = confirmation.conclude(study, finalists, baseline, seeds, read_confirmations(database, entry))
    if is_function and (reused := len(wanted) - len(missing)):
        remark = f"Of the runs, {reused} are from an earlier confirm."
        ProgressReporter(options.on_progress, study).tell(remark)
    return result


def _keeper(database: Database, entry: StoredStudy, inputs: Inputs) -> OnEnd:
    from ans_tune.store.writing import store_confirmation

    scores_of = _test_scores(inputs) if isinstance(inputs, StudyInputs) else lambda trial, _: trial.metrics

    def keep(trial: Trial, checkpoint: Checkpoint | None) -> None:
        if trial.state == "COMPLETE":
            settings, scores = trial.params, scores_of(trial, checkpoint)
            database.write(
                lambda connection: store_confirmation(connection, entry, key_of(settings), settings, scores)
            )

    return keep


def _test_scores(inputs: StudyInputs) -> Callable[[Trial, Checkpoint | None], Metrics]:
    from ans_tune.exporting.finalists import Finalist, ModelEvaluator
    from ans_tune.scoring.predictions import assess_split, scores_without_parts

    evaluator, dataset = ModelEvaluator(inputs), inputs.dataset

    def scores(trial: Trial, checkpoint: Checkpoint | None) -> Metrics:
        assert checkpoint
        run = [Finalist.of(trial.number, trial.params, checkpoint)]
        scaling, prediction = (
            evaluator.calibrate(run, test=False)["scaling"],
            evaluator.predict(run, dataset.test),
        )
        whole = assess_split(prediction, dataset, "test", scaling)
        return confirmation.with_parts(whole, scores_without_parts(prediction, dataset, scaling))

    return scores
