"""One metric over two settings: the score, spread and number of the trials in each visited cell."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ans_tune.catalog.metrics import SCORES, Metric
from ans_tune.jobs import Metrics, Params, Value
from ans_tune.records import Study, Trial
from ans_tune.reports.findings.axes import Axis, axis_for
from ans_tune.reports.findings.cell_effects import measure_effects
from ans_tune.reports.findings.chance import chance_test
from ans_tune.reports.findings.scores import Score, is_finite, known_metric, select_scores
from ans_tune.reports.labels import counted, listed, spell_params
from ans_tune.search.ranking import by_setting, means_of
from ans_tune.spec.constraints import meets

_MOST_NAMED = 3
AT_CHANCE = "† marks trials that learned no more than a constant guess."


@dataclass(frozen=True)
class Cell:
    """`x` and `y` are the settings' values, or the centres of their bins.

    `value` is the mean of `count` trials, and `spread` their sample standard deviation: 0 for a lone trial.
    On a map that holds other settings equal, `value` is the estimate with those held, and the mean is `raw_mean`.
    """

    x: Value
    y: Value
    value: float
    spread: float
    count: int
    raw_mean: float | None = None


class CellFit(NamedTuple):
    """What a cell's trials have learned: their mean `score` by the study's first `metric`, and those `at_chance`."""

    metric: str
    score: float | None
    at_chance: int


@dataclass(frozen=True)
class MetricMap:
    """One metric over two settings.

    `cells` holds the cells with a score only, and `caption` says which trials are in them. `note` is a warning
    for the reader, such as why the map is empty. `left_out` counts, by `(x, y)` and then by cause, the trials
    that gave no score. A map of the `kind` "filled" has the other settings `held` at those of a `trial`, and
    each cell trained on the `seeds`. `held_equal` are the settings whose effect was taken out of the cells.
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
    held_equal: list[str] = field(default_factory=list, kw_only=True)
    _best: list[Cell] = field(default_factory=list, kw_only=True, repr=False)
    _resolution: float = field(default=0.0, kw_only=True, repr=False)
    _fits: dict[tuple[Value, Value], CellFit] = field(default_factory=dict, kw_only=True, repr=False)


def full_caption(metric_map: MetricMap) -> str:
    """The map's kind, and then what is in it."""
    kinds = {"grid": "Grid", "filled": "Filled map", "search": "Points of a search"}
    return f"{kinds[metric_map.kind]}: {metric_map.caption}"


def described(metric_map: MetricMap) -> Metric:
    """The metric's title and direction in the map's own study."""
    return metric_map._described


def best_cells(metric_map: MetricMap) -> list[Cell]:
    """The cell that is measurably the best, with any that tie. None where the metric has no better end."""
    return metric_map._best


def fit_of(metric_map: MetricMap, cell: Cell) -> CellFit:
    return metric_map._fits[cell.x, cell.y]


def resolution(metric_map: MetricMap) -> float:
    """The least difference between cells that deserves the whole range of colours."""
    return metric_map._resolution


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
    space, about = study.spec.search_space, study.spec.metric(metric)
    slots: dict[tuple[int, int], list[Score]] = defaultdict(list)
    for score in scores:
        slots[x_axis.slot(score.trial.params[x]), y_axis.slot(score.trial.params[y])].append(score)
    slots = dict(sorted(slots.items()))
    cells = [
        _cell(x_axis.positions[column], y_axis.positions[row], [score.value for score in own])
        for (column, row), own in slots.items()
    ]
    barred = [place for place, own in enumerate(slots.values()) if _breaks_constraints(study, own)]
    is_at_chance, first = chance_test(study), study.spec.scores[0]
    fits = [_fit(own, first, is_at_chance) for own in slots.values()]
    # A trial at chance flatters its cell's calibration. It lowers the other scores of itself.
    flatters = metric in [headline[1] for headline in SCORES.values()]
    unlearned = [
        place for place, fit in enumerate(fits) if fit.at_chance >= (1 if flatters else cells[place].count)
    ]
    effects = measure_effects(slots, space, (x, y), about.better, {*barred, *unlearned})
    if effects.values:
        cells = [
            replace(cell, value=one, raw_mean=cell.value)
            for cell, one in zip(cells, effects.values, strict=True)
        ]
    if names := [space.table.label(name) for name in effects.others]:
        others = listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} other settings"
        caption += f", with {others} held equal" if effects.values else f", too few to hold {others} equal"
    if barred and about.better:
        caption += f"; {counted(len(barred), 'cell')} outside the constraints cannot be the best"
    left_out: dict[tuple[Value, Value], Counter[str]] = {}
    for trial in unscored:
        across, up = (axis.positions[axis.slot(trial.params[axis.name])] for axis in (x_axis, y_axis))
        left_out.setdefault((across, up), Counter())[_why_left_out(trial, epoch)] += 1
    note = note or _width_caveat(scores, metric)
    by_place = {(cell.x, cell.y): fit for cell, fit in zip(cells, fits, strict=True)}
    plain = MetricMap(x, y, metric, cells, caption, note, left_out, axes, about, _fits=by_place)
    best = [cells[index] for index in effects.best]
    if any("seed" in trial.params for trial in unscored):  # The seeds that survive are the lucky ones.
        best = [cell for cell in best if cell.count == max(one.count for one in cells)]
    return replace(
        plain, held_equal=effects.others if effects.values else [], _best=best, _resolution=effects.resolution
    )


def _breaks_constraints(study: Study, scores: list[Score]) -> bool:
    """Whether any of a cell's settings does, by the mean of its seeds. The cell's value would profit from it."""
    settings = by_setting(score.trial for score in scores) if study.spec.constraints else []
    return not all(meets(study.spec.constraints, means_of(repeats)) for repeats in settings)


def _fit(scores: list[Score], metric: str, is_at_chance: Callable[[Metrics], bool]) -> CellFit:
    values = [one.metrics[metric] for one in scores if is_finite(one.metrics.get(metric))]
    mean = statistics.fmean(values) if values else None
    return CellFit(metric, mean, sum(is_at_chance(one.metrics) for one in scores))


def _cell(x: Value, y: Value, values: list[float]) -> Cell:
    return Cell(
        x, y, statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else 0.0, len(values)
    )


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
    if metric == "depth_nonempty" and len({score.trial.params.get("width") for score in scores}) > 1:
        return "Non-empty layers grow with the width by construction. Compare widths by the metric 'depth'."
    return None
