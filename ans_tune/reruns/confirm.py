"""Retrains a study's finalists and its baseline on fresh seeds, and scores each run on the test rows."""

from ans_tune.driver.hosting import RunOptions
from ans_tune.driver.progress import ProgressReporter
from ans_tune.errors import InputError, named
from ans_tune.records import Confirmation
from ans_tune.reruns.rerun import Purpose, rerun
from ans_tune.search.confirmation import Basis, choose_entrants, conclude, fresh_seeds
from ans_tune.signals import Signals
from ans_tune.spec.versus.refusal import refuse_a_comparison
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry, read_confirmations, read_study
from ans_tune.store.verdicts import write_basis

CONFIRM = Purpose("confirm", on_test_rows=True, stores_failures=False)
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
    refuse_a_comparison(entry.spec)
    workload = entry.spec.workload
    if per_method and not workload.has_methods:
        raise InputError(
            f"--per-method is for the built-in loop, and '{name}' tunes a {workload.key}. Use --top."
        )
    if workload.has_test_rows and not entry.data.test_rows:
        raise InputError(
            f"The study '{name}' kept no test rows, and the rows that chose its winner cannot confirm it. Fork it "
            "with --set data.test=0.2, and resume the fork."
        )
    study = read_study(database, entry, ())
    finalists, baseline = choose_entrants(study, top, per_method=per_method)
    seeds, tell = fresh_seeds(study, seed_count), ProgressReporter(options.on_progress, study).tell
    tried = {study.spec.method_of(trial.params) for trial in study.trials if trial.params}
    if per_method and (unheard := tried - {one.settings["method"] for one in finalists}):
        tell(f"No trial of {named(sorted(unheard))} is complete. `ans-tune enqueue` trains one to its end.")

    def tell_reused(count: int) -> None:
        if count and not workload.has_data:  # Data that the code reads itself may have changed unseen.
            tell(f"Of the runs, {count} are from an earlier confirm.")

    runs = [one.seeded(seed) for one in (*finalists, baseline) for seed in seeds]
    rerun(database, entry, runs, CONFIRM, options, signals, tell_reused)
    database.write(lambda connection: write_basis(connection, entry, Basis(finalists, baseline, seeds)))
    return conclude(study, finalists, baseline, seeds, read_confirmations(database, entry))
