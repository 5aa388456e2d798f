"""Trains the cells of a heatmap, with every other setting held."""

from collections.abc import Mapping
from typing import Any

from ans_tune.driver.hosting import RunOptions
from ans_tune.driver.progress import ProgressReporter
from ans_tune.errors import InputError
from ans_tune.reports.findings.scores import check_axes, known_metric
from ans_tune.reruns.rerun import Purpose, rerun
from ans_tune.search.filling import given_grids, plan_fill, runs_of
from ans_tune.signals import Signals
from ans_tune.spec.versus.refusal import refuse_a_comparison
from ans_tune.store.database import Database
from ans_tune.store.fills import read_with_fills
from ans_tune.store.reading import get_entry
from ans_tune.store.writing import store_fill_plan

FILL = Purpose("fill", on_test_rows=False, stores_failures=True)
_MOST_SEEDS = 100


def fill_map(
    database: Database,
    name: str,
    axes: tuple[str, str],
    metric: str | None,
    where: Mapping[str, Any],
    values: Mapping[str, Any],
    seed_count: int,
    options: RunOptions,
    signals: Signals,
) -> None:
    """Runs that an earlier call has stored are not repeated. `metric` is only checked, before anything trains."""
    if not 1 <= seed_count <= _MOST_SEEDS:
        raise InputError(f"--seeds must be from 1 to {_MOST_SEEDS}.")
    entry = get_entry(database, name)
    refuse_a_comparison(entry.spec)
    study = read_with_fills(database, entry, ())
    grids = given_grids(study, *axes, values)
    check_axes(study, *axes, study.spec.search_space.with_choices(grids))
    plan = plan_fill(study, *axes, where, seed_count, grids)
    known_metric(study, metric or study.spec.scores[0])
    database.write(lambda connection: store_fill_plan(connection, entry, plan))
    runs = runs_of(plan, study.spec.search_space)

    def tell_reused(count: int) -> None:
        notice = (
            f"The map has {len(plan.xs)} × {len(plan.ys)} cells and {len(runs):,} runs, with the other settings "
            f"held at trial {plan.trial}'s."
        )
        if count:
            notice += f" Of the runs, {count:,} are from an earlier fill."
        ProgressReporter(options.on_progress, study).tell(notice)

    rerun(database, entry, runs, FILL, options, signals, tell_reused)
