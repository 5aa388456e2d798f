"""Drawing what happened during training: the learning curves."""

import math
from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import Any

from plotly.graph_objects import Figure

from ans_tune.catalog.methods import METHODS
from ans_tune.jobs import Metrics
from ans_tune.records import Trial
from ans_tune.reports.figures.theme import THEME, as_label, as_text, method_style, themed_figure
from ans_tune.reports.findings.summary import Findings
from ans_tune.reports.labels import measured, method_label, metric_words, rounded, spell_params

_MOST_CURVES = 120
_MOST_POINTS = 100
_MOST_NAMED_SETTINGS = 2
HEIGHT = 380
EXACT = ".15~g"
"""A hover's format for numbers that are rounded already."""


def trials_to_draw(findings: Findings) -> list[Trial]:
    """Every trial with a curve or, of too many, the best and an even sample along the ranking."""
    trials = [trial for trial in findings.ranking if trial.curve]
    return trials[:: math.ceil(len(trials) / _MOST_CURVES) or 1]


def draw_curves(findings: Findings, trials: list[Trial], metric: str) -> Figure:
    """One line for each of the trials or, where there are few settings, for each of those."""
    groups = compared_settings(findings)
    traces = _setting_traces(groups, metric) if groups else _trial_traces(findings, trials, metric)
    title = metric_words(metric) if metric.startswith("train_") else measured(findings.study.spec, metric)
    rung_line = {"color": THEME["guide"], "width": 1, "dash": "dot"}
    return themed_figure(
        traces,
        xaxis=counting_axis("Epoch", findings.study.spec.epochs),
        yaxis={"title": {"text": as_label(title, 40)}, "hoverformat": EXACT},
        shapes=[
            {"type": "line", "x0": rung, "x1": rung, "yref": "paper", "y0": 0, "y1": 1, "line": rung_line}
            for rung in findings.study.spec.rungs
        ],
        showlegend=True,
        height=HEIGHT,
    )


def compared_settings(findings: Findings) -> dict[str, list[Trial]]:
    """By their labels, the settings of a study that has few enough to name each, with their seeds' trials."""
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in (trial for trials in findings.by_method.values() for trial in sorted(trials, key=_number)):
        own = {name: value for name, value in findings.chosen_settings(trial).items() if name != "seed"}
        method = [method_label(findings.method_of(trial))] if findings.workload.has_methods else []
        groups[", ".join([*method, *spell_params(own, findings.study.spec.search_space.table)])].append(trial)
        if len(groups) > len(THEME["series"]) or len(own) > _MOST_NAMED_SETTINGS or _was_stopped(trial):
            return {}
    return groups if len(groups) > 1 else {}


def _setting_traces(groups: dict[str, list[Trial]], metric: str) -> list[dict[str, Any]]:
    """The mean over seeds, as far as all that have begun have got."""
    traces = []
    for (label, trials), colour in zip(groups.items(), THEME["series"], strict=False):
        epochs = list(zip(*(trial.curve for trial in trials if trial.curve), strict=False))
        means = [
            {"epoch": own[0]["epoch"], metric: rounded(fmean(entry[metric] for entry in own), 5)}
            for own in epochs
            if all(metric in entry for entry in own)
        ]
        x, y = ([entry[key] for entry in means and thinned(means)] for key in ("epoch", metric))
        words = {"name": as_label(label, 44), "text": as_text(label), "hoverinfo": "x+y+text"}
        traces.append(words | {"x": x, "y": y, "line": {"color": colour}, "marker": {"size": 4}})
    return traces


def _trial_traces(findings: Findings, trials: list[Trial], metric: str) -> list[dict[str, Any]]:
    """A trial that was stopped is faint, and ends in a cross."""
    traces = []
    trials = [
        replace(t, curve=own) for t in trials if (own := [entry for entry in t.curve if metric in entry])
    ]
    for stopped in (True, False):
        for method in findings.by_method:
            group = [t for t in trials if findings.method_of(t) == method and _was_stopped(t) == stopped]
            if group:
                traces += _method_traces(
                    method, method_style(method, findings.by_method), group, metric, stopped
                )
    # A method has one entry in the legend: its last, which is its boldest.
    for trace in {trace["legendgroup"]: trace for trace in traces if trace["mode"] == "lines"}.values():
        trace["showlegend"] = True
    return traces


def _method_traces(
    method: str, style: dict[str, str], trials: list[Trial], metric: str, stopped: bool
) -> list[dict[str, Any]]:
    """All the lines as one trace, which draws far faster than one each, and their ends as another."""
    epochs: list[int | None] = []
    values: list[float | None] = []
    numbers: list[int] = []
    for trial in trials:
        curve = thinned(trial.curve)
        epochs += [*(entry["epoch"] for entry in curve), None]
        values += [*(rounded(entry[metric], 5) for entry in curve), None]
        numbers += [trial.number] * (len(curve) + 1)
    shared = {
        "type": "scatter",
        "name": as_label(method_label(method)),
        "legendgroup": method,
        "legendrank": [*METHODS, method].index(method),
        "showlegend": False,
        "hovertemplate": "Trial %{customdata}, epoch %{x}: %{y}<extra></extra>",
    }
    lines = {
        "mode": "lines",
        "x": epochs,
        "y": values,
        "customdata": numbers,
        "line": {"color": style["color"], "width": 1 if stopped else 1.5},
        "opacity": 0.4 if stopped else 0.85,
    }
    ends = {
        "mode": "markers",
        "x": [trial.curve[-1]["epoch"] for trial in trials],
        "y": [rounded(trial.curve[-1][metric], 5) for trial in trials],
        "customdata": [trial.number for trial in trials],
        "marker": style | {"size": 6} | ({"symbol": "x"} if stopped else {}),
    }
    return [shared | lines, shared | ends]


def _was_stopped(trial: Trial) -> bool:
    return trial.state in ("PRUNED", "FAIL")


def thinned(curve: list[Metrics]) -> list[Metrics]:
    return [*curve[: -1 : math.ceil(len(curve) / _MOST_POINTS)], curve[-1]]


def _number(trial: Trial) -> int:
    return trial.number


def counting_axis(title: str, last: int) -> dict[str, Any]:
    # Left alone, Plotly puts ticks between the whole numbers of a short axis.
    return {"title": {"text": title}} | ({"dtick": 1} if last <= 10 else {})
