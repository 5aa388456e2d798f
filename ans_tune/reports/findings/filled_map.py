"""The maps that `heatmap --fill` has trained, in which only the axes and the seed differ."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ans_tune.errors import InputError
from ans_tune.records import Fill, Study
from ans_tune.reports.findings.axes import Axis
from ans_tune.reports.findings.metric_map import MetricMap, tabulate
from ans_tune.reports.findings.scores import Score, is_finite, known_metric, varying_settings
from ans_tune.reports.labels import counted
from ans_tune.search.filling import runs_left
from ans_tune.spec.shared_paths import without_folders


def fill_for(study: Study, x: str, y: str, where: Mapping[str, Any] | None = None) -> Fill | None:
    """The latest that has a run in every cell; failing that, the latest that has any."""
    fills = [
        fill
        for fill in study.fills
        if {fill.plan.x, fill.plan.y} == {x, y}
        and any(run.finished for run in fill.runs)
        and all(_holds(study, fill, name, written) for name, written in (where or {}).items())
    ]

    def has_gaps(fill: Fill) -> bool:
        return any(not run.finished for run in fill.runs if run.params["seed"] == fill.plan.seeds[0])

    return min(fills, key=has_gaps, default=None)


def map_fill(study: Study, fill: Fill, x: str, y: str, metric: str | None = None) -> MetricMap:
    """`x` and `y` are the fill's axes, either way round."""
    plan, space = fill.plan, study.spec.search_space
    metric = known_metric(replace(study, trials=study.trials + fill.runs), metric or study.spec.scores[0])
    scores = [
        Score(run, float(run.metrics[metric]), run.metrics)
        for run in fill.runs
        if is_finite(run.metrics.get(metric))
    ]
    if not scores and any(run.state == "COMPLETE" for run in fill.runs):
        raise InputError(f"No run on this map has a value of '{metric}'. Choose another metric.")
    grids = {plan.x: plan.xs, plan.y: plan.ys}
    x_axis, y_axis = (Axis(name, tuple(grids[name]), label=space.table.label(name)) for name in (x, y))
    unscored = [run for run in fill.runs if not is_finite(run.metrics.get(metric))]
    but = " but for --where" if plan.pinned else ""
    caption = f"{counted(len(plan.seeds), 'seed')} a cell, other settings as in trial {plan.trial}{but}"
    held = {name: value for name, value in plan.held.items() if name in varying_settings(space)}
    tabulated = tabulate(study, (x_axis, y_axis), metric, scores, unscored, caption, _note(fill))
    return replace(tabulated, kind="filled", held=held, trial=plan.trial, seeds=plan.seeds)


def _holds(study: Study, fill: Fill, name: str, written: object) -> bool:
    space = study.spec.search_space
    try:
        return (space.fixed | fill.plan.held).get(name, ...) == space.table.setting(name).parse(written)
    except ValueError:  # The map of the trials then says what is wrong with the condition.
        return False


def _note(fill: Fill) -> str | None:
    total = counted(len(fill.runs), "run")
    if left := runs_left(fill):
        return f"The map lacks {left:,} of its {total}. `ans-tune heatmap --fill` goes on with it."
    if failed := [run for run in fill.runs if run.state == "FAIL"]:
        cause = without_folders(failed[0].reason or "").partition("\n")[0][:200]
        return f"Of its {total}, {len(failed):,} failed. The first: {cause}"
    return None
