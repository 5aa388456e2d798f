"""Trains the cells of a heatmap, with every other setting held."""

from collections.abc import Mapping
from typing import Any

from ans_tune.driver.hosting import RunOptions
from ans_tune.driver.progress import ProgressReporter
from ans_tune.errors import InputError
from ans_tune.jobs import Checkpoint
from ans_tune.records import Trial
from ans_tune.reports.findings.scores import check_axes, known_metric
from ans_tune.reruns.retraining import retrain
from ans_tune.search.filling import plan_fill, runs_to_train
from ans_tune.signals import Signals
from ans_tune.store.database import Database
from ans_tune.store.fills import read_fills, read_with_fills
from ans_tune.store.reading import get_entry
from ans_tune.store.writing import store_fill_plan, store_fill_run

_MOST_SEEDS = 100


def fill_map(
    database: Database,
    name: str,
    axes: tuple[str, str],
    metric: str | None,
    where: Mapping[str, Any],
    seed_count: int,
    options: RunOptions,
    signals: Signals,
) -> None:
    """Runs that an earlier call has stored are not repeated. `metric` is only checked, before anything trains."""
    if not 1 <= seed_count <= _MOST_SEEDS:
        raise InputError(f"--seeds must be from 1 to {_MOST_SEEDS}.")
    entry = get_entry(database, name)
    study = read_with_fills(database, entry, ())
    check_axes(study, *axes)
    plan = plan_fill(study, *axes, where, seed_count)
    known_metric(study, metric or study.spec.scores[0])
    database.write(lambda connection: store_fill_plan(connection, entry, plan))
    fill = next(one for one in read_fills(database, entry) if one.plan == plan)
    missing = runs_to_train(fill)

    def keep(run: Trial, _: Checkpoint | None) -> None:
        database.write(lambda connection: store_fill_run(connection, entry, run))

    notice = (
        f"The map has {len(plan.xs)} × {len(plan.ys)} cells and {len(fill.runs):,} runs, with the other settings "
        f"held at trial {plan.trial}'s."
    )
    if stored := len(fill.runs) - len(missing):
        notice += f" Of the runs, {stored:,} are from an earlier fill."
    ProgressReporter(options.on_progress, study).tell(notice)
    if missing:
        retrain(entry, missing, lambda _: keep, options, signals)
