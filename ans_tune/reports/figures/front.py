"""Drawing the trade-off between the study's objectives."""

from typing import Any, NamedTuple

from plotly.graph_objects import Figure

from ans_tune.records import Trial
from ans_tune.reports.figures.theme import THEME, as_label, as_text, method_style, themed_figure
from ans_tune.reports.findings.summary import Findings
from ans_tune.reports.labels import measured, method_label, metric_words, spell_params, spell_score
from ans_tune.search.ranking import feasible, pareto_front
from ans_tune.spec.study import StudySpec

_CROWDED_TRIALS = 300
_LONE_MARGIN = 0.05


class Front(NamedTuple):
    """`objectives` decide which `trials` are ringed. The first two are the figure's y and x."""

    objectives: list[str]
    trials: list[Trial]
    figure: Figure


def draw_front(findings: Findings) -> Front | None:
    """Every COMPLETE trial by method, with the front and the best trial marked."""
    spec, trials = findings.study.spec, findings.study.trials
    # One objective has no trade-off of its own, so it is set against a headline score.
    wanted = list(dict.fromkeys([*spec.objectives, *spec.scores]))[: max(2, len(spec.objectives))]
    objectives = [name for name in spec.workload.known_metrics or wanted if name in wanted]
    front = pareto_front(feasible(trials, spec.constraints), spec.signs_of(objectives))
    if not front or len(objectives) < 2:
        return None
    y, x = objectives[:2]
    size = 5 if sum(trial.state == "COMPLETE" for trial in trials) > _CROWDED_TRIALS else 10
    front_trace = _points(front, x, y) | {
        "name": "Front",
        # Seen in two of its dimensions, a front of more is no staircase.
        "mode": "lines+markers" if len(objectives) == 2 else "markers",
        "line": {"color": THEME["guide"], "width": 1.5, "shape": "vh"},
        "marker": {"symbol": "circle-open", "size": size + 10, "color": THEME["guide"]},
        "hoverinfo": "skip",
        "legendrank": 2000,
    }
    figure = themed_figure(
        [front_trace, *(_method_trace(findings, method, x, y, size) for method in findings.by_method)],
        xaxis=_axis(spec, x, trials),
        yaxis=_axis(spec, y, trials),
        showlegend=True,
        height=440,
    )
    if best := findings.best:
        figure.add_annotation(
            x=best.metrics[x],
            y=best.metrics[y],
            text=f"<b>Best: trial {best.number}</b>",
            ax=46,
            ay=-32,
            standoff=size,
            arrowcolor=THEME["guide"],
            arrowwidth=1,
        )
    cap_line = {"color": THEME["guide"], "width": 1, "dash": "dash"}
    for name, bound in spec.selection.bounds.items():
        for end in bound.ends if name in (x, y) else ():
            add_line = figure.add_vline if name == x else figure.add_hline
            add_line(end, line=cap_line, annotation_text=f"{as_label(metric_words(name))} cap")
    return Front(objectives, front, figure)


def _method_trace(findings: Findings, method: str, x: str, y: str, size: int) -> dict[str, Any]:
    trials = [trial for trial in findings.by_method[method] if trial.state == "COMPLETE"]
    table = findings.study.spec.search_space.table

    def hover(trial: Trial) -> str:
        scores = ", ".join(
            f"{metric_words(name)} {spell_score(trial.metrics[name], name)}" for name in (y, x)
        )
        lines = [*spell_params(findings.chosen_settings(trial), table), scores]
        return "<br>".join([f"<b>Trial {trial.number}</b>", *map(as_text, lines)])

    return _points(trials, x, y) | {
        "name": as_label(method_label(method)),
        "mode": "markers",
        "marker": method_style(method, findings.by_method) | {"size": size, "opacity": 0.85},
        "text": list(map(hover, trials)),
        "hovertemplate": "%{text}<extra></extra>",
    }


def _points(trials: list[Trial], x: str, y: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "x": [trial.metrics[x] for trial in trials],
        "y": [trial.metrics[y] for trial in trials],
        "customdata": [trial.number for trial in trials],
    }


def _axis(spec: StudySpec, metric: str, trials: list[Trial]) -> dict[str, Any]:
    title = f"{as_label(measured(spec, metric))} ({spec.metric(metric).better} is better)"
    axis: dict[str, Any] = {"title": {"text": title}}
    score, *others = {trial.metrics[metric] for trial in trials if trial.state == "COMPLETE"}
    if not others:
        # Around a lone value Plotly would span ±1, and show an accuracy of 1.5.
        margin = _LONE_MARGIN * (abs(score) or 1)
        axis["range"] = [score - margin, score + margin]
    return axis
