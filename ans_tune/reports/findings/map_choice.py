"""Choosing the heatmaps that a study's report shows."""

import contextlib
import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

from ans_tune.catalog.metrics import METRICS
from ans_tune.errors import InputError
from ans_tune.jobs import Metrics
from ans_tune.records import Fill, Study
from ans_tune.reports.findings.filled_map import fill_for, map_fill
from ans_tune.reports.findings.metric_map import MetricMap, map_metric
from ans_tune.reports.findings.scores import reported_metrics, varying_settings

_PAPER_PAIRS = [("ans.alpha", "ans.beta"), ("depth.alpha", "depth.beta"), ("depth.truncation", "width")]
_GENERAL_PAIRS = [("lr", "width"), ("method", "lr")]
# Final scores are preferred as long as they fill this share of the cells that the first rung does.
_ENOUGH_CELLS = 0.75


class MapPair(NamedTuple):
    """The two headline scores over the same cells. A function may have only one.

    `epoch` is None for final scores. `mixed` are the other settings that differ between the trials.
    `others` are the maps of the other metrics that all those trials have.
    """

    fit: MetricMap
    calibration: MetricMap | None
    epoch: int | None
    mixed: list[str]
    others: list[MetricMap]


def choose_maps(study: Study, *, others: bool = True) -> list[MapPair]:
    """The maps of the `others` among the metrics take most of the time."""
    space = study.spec.search_space
    varying = varying_settings(space)

    def usable(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        return [pair for pair in pairs if set(pair) <= set(varying) and space.uses_together(*pair)]

    pairs = usable(_PAPER_PAIRS) + usable(_GENERAL_PAIRS)[:1]
    pairs = pairs or usable(list(itertools.combinations(varying, 2)))[:1]
    for plan in (fill.plan for fill in reversed(study.fills)):
        if (
            (plan.x, plan.y) not in pairs
            and (plan.y, plan.x) not in pairs
            and fill_for(study, plan.x, plan.y)
        ):
            pairs.append((plan.x, plan.y))
    chosen = (
        _filled_pair(study, fill, x, y) if (fill := fill_for(study, x, y)) else _map_pair(study, x, y, others)
        for x, y in pairs
    )
    return sorted(filter(None, chosen), key=lambda pair: pair.fit.kind != "filled")


def _filled_pair(study: Study, fill: Fill, x: str, y: str) -> MapPair:
    entries = [run.metrics for run in fill.runs if run.state == "COMPLETE"]
    map_of = functools.partial(map_fill, study, fill, x, y)
    return _with_other_metrics(study, MapPair(map_of(), None, None, [], []), entries, map_of)


def _map_pair(study: Study, x: str, y: str, others: bool) -> MapPair | None:
    epoch, fit = None, map_metric(study, x, y)
    for rung in study.spec.rungs[:1]:
        with contextlib.suppress(InputError):  # A function may not have reported by then.
            early = map_metric(study, x, y, epoch=rung)
            if len(fit.cells) < _ENOUGH_CELLS * len(early.cells):
                epoch, fit = rung, early
    if len(fit.cells) < 2:
        return None
    drawn = [trial.params for trial in study.trials if x in trial.params and y in trial.params]
    mixed = [
        name
        for name in study.spec.search_space.dimensions
        if name not in (x, y) and len({params[name] for params in drawn if name in params}) > 1
    ]
    entries = [
        entry
        for trial in study.trials
        if {x, y} <= trial.params.keys() and (epoch or trial.state == "COMPLETE")
        for entry in (trial.curve[:epoch] if epoch else [trial.metrics])
        if fit.metric in entry and (not epoch or entry["epoch"] == epoch)
    ]
    if not others:
        headline = study.spec.headline
        entries = [{name: entry[name] for name in headline if name in entry} for entry in entries]
    pair = MapPair(fit, None, epoch, mixed, [])
    return _with_other_metrics(
        study, pair, entries, lambda name: map_metric(study, x, y, metric=name, epoch=epoch)
    )


def _with_other_metrics(
    study: Study, pair: MapPair, entries: list[Metrics], map_of: Callable[[str], MetricMap]
) -> MapPair:
    known = dict.fromkeys([*METRICS, *reported_metrics(study)] if entries else [])
    metrics = [name for name in known if name != pair.fit.metric and all(name in own for own in entries)]
    maps = {name: map_of(name) for name in metrics}
    second = next((maps.pop(name) for name in study.spec.headline[1:] if name in maps), None)
    return pair._replace(calibration=second, others=list(maps.values()))
