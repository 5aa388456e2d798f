"""One metric over two settings: the mean, spread and number of the trials in each visited cell."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ans_tune.catalog.metrics import Metric
from ans_tune.jobs import Params, Value
from ans_tune.records import Study, Trial
from ans_tune.reports.findings.axes import Axis, axis_for
from ans_tune.reports.findings.scores import Score, known_metric, select_scores
from ans_tune.reports.labels import counted, listed, spell_params


@dataclass(frozen=True)
class Cell:
    """`x` and `y` are the settings' values, or the centres of their bins.

    `value` is the mean of `count` trials, and `spread` their sample standard deviation: 0 for a lone trial.
    """

    x: Value
    y: Value
    value: float
    spread: float
    count: int


@dataclass(frozen=True)
class MetricMap:
    """One metric over two settings.

    `cells` holds the cells with a score only, and `caption` says which trials are in them. `note` is a warning
    for the reader, such as why the map is empty. `left_out` counts, by `(x, y)` and then by cause, the trials
    that gave no score. A map of the `kind` "filled" has the other settings `held` at those of a `trial`, and
    each cell trained on the `seeds`.
    """

    x: str
    y: str
    metric: str
    cells: list[Cell]
    caption: str
    note: str | None
    left_out: dict[tuple[Value, Value], Counter[str]] = field(repr=False)
    axes: tuple[Axis, Axis] = field(repr=False)
    _described: Metric = field(repr=False)
    kind: Literal["grid", "filled", "search"] = field(default="search", kw_only=True)
    held: Params = field(default_factory=dict, kw_only=True)
    trial: int | None = field(default=None, kw_only=True)
    seeds: list[int] = field(default_factory=list, kw_only=True)


def full_caption(metric_map: MetricMap) -> str:
    """The map's kind, and then what is in it."""
    kinds = {"grid": "Grid", "filled": "Filled map", "search": "Points of a search"}
    return f"{kinds[metric_map.kind]}: {metric_map.caption}"


def described(metric_map: MetricMap) -> Metric:
    """The metric's title and direction in the map's own study."""
    return metric_map._described


def best_cells(metric_map: MetricMap) -> list[Cell]:
    """The best cell, with any that tie. None where no cell is worse, or the metric has no better end."""
    better, values = described(metric_map).better, {cell.value for cell in metric_map.cells}
    if not better or len(values) < 2:
        return []
    best = max(values) if better == "higher" else min(values)
    return [cell for cell in metric_map.cells if cell.value == best]


def map_metric(
    study: Study,
    x: str,
    y: str,
    *,
    metric: str | None = None,
    epoch: int | None = None,
    where: Mapping[str, Any] | None = None,
) -> MetricMap:
    """Map the COMPLETE trials or, with `epoch`, every trial that got that far.

    `where` keeps the trials whose settings have the given values. A request that no further trial could
    satisfy raises InputError; a map with too few trials so far says so in its `note`.
    """
    metric, where = known_metric(study, metric or study.spec.scores[0]), where or {}
    scores, unscored, shortage = select_scores(study, x, y, metric, epoch, where)
    axes, caption = (axis_for(study, x), axis_for(study, y)), _caption(study, len(scores), epoch, where)
    tabulated = tabulate(study, axes, metric, scores, unscored, caption, shortage, epoch)
    return replace(tabulated, kind="grid" if study.spec.search == "grid" else "search")


def tabulate(
    study: Study,
    axes: tuple[Axis, Axis],
    metric: str,
    scores: list[Score],
    unscored: list[Trial],
    caption: str,
    note: str | None,
    epoch: int | None = None,
) -> MetricMap:
    x_axis, y_axis = axes
    x, y = x_axis.name, y_axis.name
    slots = defaultdict(list)
    for trial, value in scores:
        slots[x_axis.slot(trial.params[x]), y_axis.slot(trial.params[y])].append(value)
    cells = [
        Cell(
            x=x_axis.positions[column],
            y=y_axis.positions[row],
            value=statistics.fmean(values),
            spread=statistics.stdev(values) if len(values) > 1 else 0.0,
            count=len(values),
        )
        for (column, row), values in sorted(slots.items())
    ]
    left_out: dict[tuple[Value, Value], Counter[str]] = {}
    for trial in unscored:
        across, up = (axis.positions[axis.slot(trial.params[axis.name])] for axis in (x_axis, y_axis))
        left_out.setdefault((across, up), Counter())[_why_left_out(trial, epoch)] += 1
    note = note or _width_caveat(scores, metric)
    return MetricMap(x, y, metric, cells, caption, note, left_out, axes, study.spec.metric(metric))


def _why_left_out(trial: Trial, epoch: int | None) -> str:
    if trial.state == "COMPLETE" or (epoch and trial.epochs >= epoch):
        return "no value"
    return "failed" if trial.state == "FAIL" else trial.state.lower()


def _caption(study: Study, count: int, epoch: int | None, where: Mapping[str, Any]) -> str:
    last = study.spec.epochs
    trials = counted(count, "trial" if epoch else "complete trial")
    conditions = f" with {listed(spell_params(dict(where), study.spec.search_space.table))}" if where else ""
    if not epoch and any(trial.epochs < last for trial in study.trials if trial.state == "COMPLETE"):
        return f"{trials}{conditions}"
    return f"{trials}{conditions}, at epoch {epoch or last} of {last}"


def _width_caveat(scores: list[Score], metric: str) -> str | None:
    if metric == "depth_nonempty" and len({trial.params.get("width") for trial, _ in scores}) > 1:
        return "Non-empty layers grow with the width by construction. Compare widths by the metric 'depth'."
    return None
