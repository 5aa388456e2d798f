"""Drawing what happened during training: learning curves, and the depth that the depth process inferred."""

import math
from typing import Any

from plotly.graph_objects import Figure

from ans_tune.jobs import Metrics
from ans_tune.records import Trial
from ans_tune.reports.findings import Findings
from ans_tune.reports.labels import METHOD_LABELS, metric_words
from ans_tune.reports.theme import THEME, themed_figure

_MOST_CURVES = 120
_MOST_POINTS = 100
_MOST_DEPTH_TRIALS = 4
_HEIGHT = 380


def trials_to_draw(findings: Findings) -> list[Trial]:
    """Every trial with a curve or, of too many, the best and an even sample along the ranking."""
    trials = [trial for trial in findings.ranking if trial.curve]
    return trials[:: math.ceil(len(trials) / _MOST_CURVES) or 1]


def draw_curves(findings: Findings, trials: list[Trial], metric: str) -> Figure:
    """One line for each trial. A trial that was stopped is faint, and ends in a cross."""
    traces = []
    for stopped in (True, False):
        for method in findings.by_method:
            group = [t for t in trials if findings.method_of(t) == method and _was_stopped(t) == stopped]
            if group:
                traces += _method_traces(method, group, metric, stopped)
    # A method has one entry in the legend: its last, which is its boldest.
    for trace in {trace["legendgroup"]: trace for trace in traces if trace["mode"] == "lines"}.values():
        trace["showlegend"] = True
    rung_line = {"color": THEME["guide"], "width": 1, "dash": "dot"}
    return themed_figure(
        traces,
        xaxis=_counting_axis("Epoch", findings.study.spec.epochs),
        yaxis={"title": {"text": f"Validation {metric_words(metric)}"}},
        shapes=[
            {"type": "line", "x0": rung, "x1": rung, "yref": "paper", "y0": 0, "y1": 1, "line": rung_line}
            for rung in findings.study.spec.rungs
        ],
        showlegend=True,
        height=_HEIGHT,
    )


def depth_trials_to_draw(findings: Findings) -> list[Trial]:
    trials = findings.by_method.get("depth", [])
    return [trial for trial in trials if trial.metrics.get("activation")][:_MOST_DEPTH_TRIALS]


def draw_activation(trials: list[Trial]) -> Figure:
    """How active each layer is at the last epoch of each trial."""
    traces = [
        _depth_style(trial, rank)
        | {
            "mode": "lines+markers",
            "x": list(range(1, len(trial.metrics["activation"]) + 1)),
            "y": trial.metrics["activation"],
            "hovertemplate": "layer %{x}: %{y:.3f}",
        }
        for rank, trial in enumerate(trials)
    ]
    return themed_figure(
        traces,
        xaxis=_counting_axis("Layer", max(len(trial.metrics["activation"]) for trial in trials)),
        yaxis={"title": {"text": "Activation E[π]"}, "range": [-0.03, 1.03]},
        showlegend=True,
        height=_HEIGHT,
    )


def draw_depth(trials: list[Trial]) -> Figure:
    """The sum of the activations, epoch by epoch."""
    traces = [
        _depth_style(trial, rank)
        | {
            "mode": "lines" if len(trial.curve) > 1 else "markers",
            "x": [entry["epoch"] for entry in _thinned(trial.curve)],
            "y": [entry["depth"] for entry in _thinned(trial.curve)],
            "hovertemplate": "epoch %{x}: %{y:.2f}",
        }
        for rank, trial in enumerate(trials)
    ]
    return themed_figure(
        traces,
        xaxis=_counting_axis("Epoch", max(trial.epochs for trial in trials)),
        yaxis={"title": {"text": "Inferred depth Σ E[π]"}, "rangemode": "tozero"},
        showlegend=True,
        height=_HEIGHT,
    )


def _method_traces(method: str, trials: list[Trial], metric: str, stopped: bool) -> list[dict[str, Any]]:
    """All the lines as one trace, which draws far faster than one each, and their ends as another."""
    epochs: list[int | None] = []
    values: list[float | None] = []
    numbers: list[int] = []
    for trial in trials:
        curve = _thinned(trial.curve)
        epochs += [*(entry["epoch"] for entry in curve), None]
        values += [*(float(f"{entry[metric]:.5g}") for entry in curve), None]
        numbers += [trial.number] * (len(curve) + 1)
    style = THEME["methods"][method]
    shared = {
        "type": "scatter",
        "name": METHOD_LABELS[method],
        "legendgroup": method,
        "legendrank": list(METHOD_LABELS).index(method),
        "showlegend": False,
        "hovertemplate": "Trial %{customdata}, epoch %{x}: %{y:.4f}<extra></extra>",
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
        "y": [trial.curve[-1][metric] for trial in trials],
        "customdata": [trial.number for trial in trials],
        "marker": style | {"size": 6} | ({"symbol": "x"} if stopped else {}),
    }
    return [shared | lines, shared | ends]


def _was_stopped(trial: Trial) -> bool:
    return trial.state in ("PRUNED", "FAIL")


def _thinned(curve: list[Metrics]) -> list[Metrics]:
    return [*curve[: -1 : math.ceil(len(curve) / _MOST_POINTS)], curve[-1]]


def _depth_style(trial: Trial, rank: int) -> dict[str, Any]:
    unfinished = "" if trial.state == "COMPLETE" else f" (epoch {trial.epochs})"
    return {
        "type": "scatter",
        "name": f"Trial {trial.number}{unfinished}",
        "line": THEME["ranks"][rank],
    }


def _counting_axis(title: str, last: int) -> dict[str, Any]:
    # Left alone, Plotly puts ticks between the whole numbers of a short axis.
    return {"title": {"text": title}} | ({"dtick": 1} if last <= 10 else {})
