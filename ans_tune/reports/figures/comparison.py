"""Drawing several studies' fronts, and their progress against epochs."""

from typing import Any

from plotly.graph_objects import Figure

from ans_tune.reports.figures.theme import THEME, as_label, as_text, themed_figure
from ans_tune.reports.findings.comparison import Compared, Group, Standing
from ans_tune.reports.labels import metric_title, spell_score, spell_value

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")


def draw_group(compared: Compared, group: Group) -> dict[str, Figure]:
    """`fronts` and `progress`, where there is something to draw. A study has one colour in all of them."""
    members = [(index, one) for index, one in enumerate(compared.studies) if one.name in group.names]
    figures = {}
    if len(group.axes) == 2 and (traces := [_front(group, *pair) for pair in members if pair[1].front]):
        y, x = (_axis(metric_title(name), better) for name, better in group.axes.items())
        figures["fronts"] = themed_figure(traces, xaxis=x, yaxis=y, showlegend=True, height=420)
    if traces := [_progress(*pair) for pair in members if pair[1].progress]:
        epochs = {"title": {"text": "Epochs trained, in all trials"}, "rangemode": "tozero"}
        best = _axis(f"Best {group.goal}", group.better)
        figures["progress"] = themed_figure(traces, xaxis=epochs, yaxis=best, showlegend=True, height=420)
    return figures


def _front(group: Group, index: int, study: Standing) -> dict[str, Any]:
    trials, (y, x) = group.fronts[study.name], group.axes
    hovers = [
        [
            f"{study.name}, trial {trial.number}",
            *(f"{metric_title(name)}: {spell_score(trial.metrics[name], name)}" for name in group.axes),
            *study.spelled(trial.params),
        ]
        for trial in trials
    ]
    points = {"x": [trial.metrics[x] for trial in trials], "y": [trial.metrics[y] for trial in trials]}
    return _trace(index, study, hovers, "vh", [10] * len(trials)) | points


def _progress(index: int, study: Standing) -> dict[str, Any]:
    """The line runs on to the study's last epoch, where it has no mark."""
    steps = [*study.progress, study.progress[-1]]
    epochs = [*(step.epochs for step in study.progress), study.epochs]
    hovers = [
        [study.name, f"Trial {step.trial}: {spell_value(step.score, 4)}", f"{spent:,} epochs"]
        for step, spent in zip(steps, epochs, strict=True)
    ]
    sizes = [8] * len(study.progress) + [0]
    return _trace(index, study, hovers, "hv", sizes) | {"x": epochs, "y": [step.score for step in steps]}


def _trace(
    index: int, study: Standing, hovers: list[list[str]], shape: str, sizes: list[int]
) -> dict[str, Any]:
    colour = THEME["series"][index % len(THEME["series"])]
    return {
        "type": "scatter",
        "name": as_label(study.name, 40),
        "mode": "lines+markers",
        "line": {"color": colour, "width": 2, "shape": shape},
        "marker": {
            "color": colour,
            "size": sizes,
            "symbol": _SYMBOLS[index % len(_SYMBOLS)],
            "line": {"width": 0},
        },
        "text": ["<br>".join(map(as_text, lines)) for lines in hovers],
        "hovertemplate": "%{text}<extra></extra>",
    }


def _axis(title: str, better: str) -> dict[str, Any]:
    return {"title": {"text": f"{as_label(title)} ({better} is better)"}}
