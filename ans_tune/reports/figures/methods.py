"""Drawing what a method learned: the depth that it inferred, the gates that it kept open, the tasks that it forgot."""

from typing import Any, NamedTuple

from plotly.graph_objects import Figure

from ans_tune.records import Trial
from ans_tune.reports.figures.curves import HEIGHT, counting_axis, thinned
from ans_tune.reports.figures.theme import THEME, method_style, themed_figure
from ans_tune.reports.findings.summary import Findings
from ans_tune.reports.labels import method_label

_MOST_TRIALS = 4
_OF_TASKS = {"forgetting", "task_accuracy"}


class _LayerMetric(NamedTuple):
    """A metric with one value for each layer, and the metric that sums it up."""

    by_layer: str
    layer_title: str
    total: str
    total_title: str


_LAYER_METRICS = {
    "depth": _LayerMetric("activation", "Activation E[π]", "depth", "Inferred depth Σ E[π]"),
    "ans": _LayerMetric("gate_use", "Share of open gates", "gates_open", "Share of open gates, all layers"),
}


def draw_layers(findings: Findings, method: str) -> list[Figure]:
    """The method's leading trials: each layer at the last epoch, and all layers by epoch. Empty if it has none."""
    metric = _LAYER_METRICS[method]
    trials = [t for t in findings.by_method.get(method, []) if t.metrics.get(metric.by_layer)][:_MOST_TRIALS]
    if not trials:
        return []
    traces = [
        _style(trial, rank)
        | {
            "mode": "lines+markers",
            "x": list(range(1, len(trial.metrics[metric.by_layer]) + 1)),
            "y": trial.metrics[metric.by_layer],
            "hovertemplate": "layer %{x}: %{y:.3f}",
        }
        for rank, trial in enumerate(trials)
    ]
    by_layer = themed_figure(
        traces,
        xaxis=counting_axis("Layer", max(len(trial.metrics[metric.by_layer]) for trial in trials)),
        yaxis={"title": {"text": metric.layer_title}, "range": [-0.03, 1.03]},
        showlegend=True,
        height=HEIGHT,
    )
    lines = [_style(trial, rank) | _line(trial, metric.total) for rank, trial in enumerate(trials)]
    return [by_layer, _by_epoch(lines, metric.total_title, trials)]


def draw_tasks(findings: Findings) -> list[Figure]:
    """The leading trial's accuracy on each task, and the forgetting of each method's leader."""
    leaders = {
        method: own[0] for method, own in findings.by_method.items() if own[0].metrics.keys() >= _OF_TASKS
    }
    if not leaders or not findings.workload.has_methods:
        return []
    first, colours = next(trial for trial in findings.ranking if trial in leaders.values()), THEME["series"]
    tasks = [
        _line(first, "task_accuracy", task)
        | {"name": f"Task {task + 1}", "line": {"color": colours[task % len(colours)]}}
        for task in range(len(first.metrics["task_accuracy"]))
    ]
    forgetting = [
        _line(trial, "forgetting")
        | {
            "name": f"{method_label(method)}, trial {trial.number}",
            "line": {"color": method_style(method, findings.by_method)["color"]},
        }
        for method, trial in leaders.items()
    ]
    return [
        _by_epoch(tasks, f"Validation accuracy of trial {first.number}", [first]),
        _by_epoch(forgetting, "Forgetting", list(leaders.values())),
    ]


def _line(trial: Trial, metric: str, index: int | None = None) -> dict[str, Any]:
    curve = thinned(trial.curve)
    return {
        "mode": "lines" if len(curve) > 1 else "markers",
        "x": [entry["epoch"] for entry in curve],
        "y": [entry.get(metric) if index is None else entry[metric][index] for entry in curve],
        "hovertemplate": "epoch %{x}: %{y:.3f}",
    }


def _by_epoch(traces: list[dict[str, Any]], title: str, trials: list[Trial]) -> Figure:
    return themed_figure(
        traces,
        xaxis=counting_axis("Epoch", max(trial.epochs for trial in trials)),
        yaxis={"title": {"text": title}, "rangemode": "tozero"},
        showlegend=True,
        height=HEIGHT,
    )


def _style(trial: Trial, rank: int) -> dict[str, Any]:
    unfinished = "" if trial.state == "COMPLETE" else f" (epoch {trial.epochs})"
    return {"name": f"Trial {trial.number}{unfinished}", "line": THEME["ranks"][rank]}
