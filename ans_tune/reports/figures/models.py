"""Drawing what the best trial predicts, and how the finalists fared on the test rows."""

from typing import Any

from plotly.graph_objects import Figure

from ans_tune.records import Confirmation, Contender, Fit, Reliability
from ans_tune.reports.figures.theme import THEME, as_label, as_text, method_style, themed_figure, titled
from ans_tune.reports.labels import measured, method_label, metric_words, spell_score
from ans_tune.spec.study import StudySpec

_COLOUR = THEME["methods"]["ans"]["color"]


def draw_reliability(reliability: Reliability, title: str, metric: str) -> Figure:
    stated, observed = (
        ("Confidence", "Accuracy") if metric == "ece" else ("Level of the interval", "Share covered")
    )
    most = max(reliability.rows)
    diagonal = {"x": [0, 1], "y": [0, 1], "mode": "lines", "hoverinfo": "skip"}
    points = {
        "x": reliability.stated,
        "y": reliability.observed,
        "customdata": reliability.rows,
        "mode": "markers",
        "marker": {"color": _COLOUR, "size": [5 + 15 * (rows / most) ** 0.5 for rows in reliability.rows]},
        "cliponaxis": False,
        "hovertemplate": f"{stated} %{{x:.3f}}<br>{observed} %{{y:.3f}}<br>%{{customdata}} rows<extra></extra>",
    }
    figure = themed_figure(
        [diagonal | {"line": {"color": THEME["guide"], "width": 1, "dash": "dash"}}, points],
        xaxis={"title": {"text": stated}, "range": [-0.02, 1.03]},
        yaxis={"title": {"text": observed}, "range": [-0.02, 1.03]},
        showlegend=False,
        height=380,
    )
    return titled(figure, f"{title}: {metric_words(metric)} {reliability.error:.4f}")


def draw_fit(fit: Fit) -> Figure:
    low, high = ([mean + side * std for mean, std in zip(fit.mean, fit.std, strict=True)] for side in (-2, 2))
    band = {"x": fit.x + fit.x[::-1], "y": high + low[::-1], "fill": "toself", "mode": "none"}
    rows = {
        "x": fit.inputs,
        "y": fit.targets,
        "mode": "markers",
        "marker": {"color": THEME["guide"], "size": 4},
    }
    return themed_figure(
        [
            band
            | {"name": "± 2 standard deviations", "fillcolor": "rgba(31,131,199,0.2)", "hoverinfo": "skip"},
            rows | {"name": "Training rows"},
            {"x": fit.x, "y": fit.mean, "name": "Prediction", "mode": "lines", "line": {"color": _COLOUR}},
        ],
        xaxis={"title": {"text": "Input"}},
        yaxis={"title": {"text": "Target"}},
        height=400,
    )


def contender_label(spec: StudySpec, contender: Contender) -> str:
    if not spec.workload.has_methods:
        return f"Trial {contender.trial}"
    method = spec.method_of(contender.settings)
    return method_label(method) + ("" if contender.trial is None else f", trial {contender.trial}")


def draw_confirmation(spec: StudySpec, confirmation: Confirmation, metric: str) -> Figure:
    """Each contender's mean on the test rows, with its interval."""
    methods = [spec.method_of(one.settings) for one in confirmation.contenders]

    def trace(contender: Contender) -> dict[str, Any]:
        score, style = contender.scores[metric], method_style(spec.method_of(contender.settings), methods)
        return {
            "x": [score.mean],
            "y": [as_label(contender_label(spec, contender))],
            "error_x": {"array": [score.high - score.mean], "color": style["color"]},
            "mode": "markers",
            "marker": style | {"size": 11},
            "hovertext": as_text(f"{contender_label(spec, contender)}: {spell_score(score.mean, metric)}"),
            "hoverinfo": "text",
        }

    title = as_label(measured(spec, metric, "Test"))
    traces = [trace(contender) for contender in confirmation.contenders if contender.scores]
    return themed_figure(
        traces,
        xaxis={"title": {"text": f"{title}<br>({spec.metric(metric).better} is better)"}},
        yaxis={"autorange": "reversed", "showgrid": False},
        showlegend=False,
        margin={"t": 12},
        height=110 + 40 * len(traces),
    )
