"""Choosing the heatmaps that a study's report shows."""

import itertools
from typing import NamedTuple

from ans_tune.catalog.metrics import METRICS
from ans_tune.records import Study
from ans_tune.reports.findings.metric_map import MetricMap, map_metric
from ans_tune.reports.findings.scores import varying_settings

_PAPER_PAIRS = [("ans.alpha", "ans.beta"), ("depth.alpha", "depth.beta"), ("depth.truncation", "width")]
_GENERAL_PAIRS = [("lr", "width"), ("method", "lr")]
# Final scores are preferred as long as they fill this share of the cells that the first rung does.
_ENOUGH_CELLS = 0.75


class MapPair(NamedTuple):
    """The two headline scores over the same cells.

    `epoch` is None for final scores. `mixed` are the other settings that differ between the trials.
    `others` are the maps of the other metrics that all those trials have.
    """

    fit: MetricMap
    calibration: MetricMap
    epoch: int | None
    mixed: list[str]
    others: list[MetricMap]


def choose_maps(study: Study) -> list[MapPair]:
    space = study.spec.search_space
    varying = varying_settings(space)

    def usable(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        return [pair for pair in pairs if set(pair) <= set(varying) and space.uses_together(*pair)]

    pairs = usable(_PAPER_PAIRS) + usable(_GENERAL_PAIRS)[:1]
    pairs = pairs or usable(list(itertools.combinations(varying, 2)))[:1]
    return [maps for x, y in pairs if (maps := _map_pair(study, x, y))]


def _map_pair(study: Study, x: str, y: str) -> MapPair | None:
    epoch, fit = None, map_metric(study, x, y)
    for rung in study.spec.rungs[:1]:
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
    recorded = {frozenset(t.metrics) for t in study.trials if t.metrics and {x, y} <= t.params.keys()}
    metrics = [name for name in METRICS if name != fit.metric and all(name in own for own in recorded)]
    maps = {name: map_metric(study, x, y, metric=name, epoch=epoch) for name in metrics}
    return MapPair(fit, maps.pop(study.spec.scores[1]), epoch, mixed, list(maps.values()))
