"""Drawing one trial's curves, beside those of the best."""

from typing import Any

from plotly.graph_objects import Figure

from ans_tune.records import Trial
from ans_tune.reports.figures.curves import EXACT, counting_axis, thinned
from ans_tune.reports.figures.theme import THEME, as_label, themed_figure
from ans_tune.reports.labels import measured, metric_title, rounded
from ans_tune.spec.study import StudySpec

_MOST_FIGURES = 12


def draw_trial(spec: StudySpec, trial: Trial, best: Trial | None) -> dict[str, Figure]:
    """By metric, the study's scores first. A trial that ended after one epoch of one has no curve."""
    if len(trial.curve) < 2 and (trial.state == "COMPLETE" or not trial.curve):
        return {}
    recorded = [name for entry in trial.curve for name, one in entry.items() if isinstance(one, int | float)]
    names = [
        name for name in dict.fromkeys([*spec.scores, *recorded]) if name in recorded and name != "epoch"
    ]
    return {name: _draw(spec, trial, best, name) for name in names[:_MOST_FIGURES]}


def _draw(spec: StudySpec, trial: Trial, best: Trial | None, metric: str) -> Figure:
    traces = [_line(trial, metric, f"Trial {trial.number}", {"color": THEME["series"][0], "width": 2.5})]
    if best:
        style = {"color": THEME["guide"], "width": 1.5, "dash": "dash"}
        traces.append(_line(best, metric, f"The best, trial {best.number}", style) | {"mode": "lines"})
    title = measured(spec, metric) if metric in spec.scores else metric_title(metric)
    return themed_figure(
        traces,
        xaxis=counting_axis("Epoch", max(trial.epochs, best.epochs if best else 0)),
        yaxis={"title": {"text": as_label(title, 40)}, "hoverformat": EXACT},
        showlegend=True,
        height=320,
    )


def _line(trial: Trial, metric: str, name: str, style: dict[str, Any]) -> dict[str, Any]:
    entries = [entry for entry in trial.curve if metric in entry]
    x, y = ([entry[key] for entry in entries and thinned(entries)] for key in ("epoch", metric))
    return {
        "name": name,
        "x": x,
        "y": [rounded(one, 5) for one in y],
        "mode": "lines+markers",
        "line": style,
        "marker": {"size": 5},
    }
