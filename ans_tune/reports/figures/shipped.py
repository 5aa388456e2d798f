"""Drawing the model that `auto` shipped."""

from typing import Any

from plotly.graph_objects import Figure

from ans_tune.model_facts import Assessment, ModelFacts
from ans_tune.reports.figures.theme import THEME, as_label, as_text, named_rows, themed_figure
from ans_tune.reports.findings.assessed import reliability_axes
from ans_tune.reports.findings.shipped import leading_columns

_COLOUR = THEME["series"][0]
_GUIDE = {"color": THEME["guide"], "width": 1, "dash": "dash"}


def draw_shipped(facts: ModelFacts) -> dict[str, Figure]:
    """By the key of the passage that each goes with."""
    assessment, figures = facts.assessment, {}
    if bins := assessment.reliability:
        most = max(one.rows for one in bins)
        sizes = [6 + 16 * (one.rows / most) ** 0.5 for one in bins]
        points = [(one.stated, one.observed) for one in bins]
        figures["reliability"] = _against_the_diagonal(points, sizes, *reliability_axes(facts.positive))
    if assessment.bands and assessment.coverage:
        points = [(one.level, one.covered) for one in assessment.coverage]
        figures["coverage"] = _against_the_diagonal(
            points, [11] * len(points), "Level of the interval", "Rows covered"
        )
    if assessment.bands:
        figures["residuals"] = _residuals(assessment)
    if facts.reliance:
        figures["columns"] = _columns(leading_columns(facts))
    return figures


def _against_the_diagonal(points: list[tuple[float, float]], sizes: list[float], x: str, y: str) -> Figure:
    stated, observed = zip(*points, strict=True)
    marks = {
        "x": stated,
        "y": observed,
        "mode": "markers",
        "marker": {"color": _COLOUR, "size": sizes},
        "cliponaxis": False,
        "hovertemplate": "%{x:.1%} stated, %{y:.1%} observed<extra></extra>",
    }
    axis: dict[str, Any] = {"range": [-0.02, 1.03], "tickformat": ".0%"}
    return themed_figure(
        [{"x": [0, 1], "y": [0, 1], "mode": "lines", "hoverinfo": "skip", "line": _GUIDE}, marks],
        xaxis=axis | {"title": {"text": as_label(x, 44)}},
        yaxis=axis | {"title": {"text": y}},
        showlegend=False,
        margin={"t": 12},
        height=340,
    )


def _residuals(assessment: Assessment) -> Figure:
    x = [band.predicted for band in assessment.bands]
    low, median, high = (list(ends) for ends in zip(*(band.errors for band in assessment.bands), strict=True))
    spread = {"x": x + x[::-1], "y": high + low[::-1], "fill": "toself", "mode": "none", "hoverinfo": "skip"}
    return themed_figure(
        [
            spread | {"name": "90% of the errors", "fillcolor": "rgba(31,131,199,0.2)"},
            {
                "x": x,
                "y": median,
                "name": "Median error",
                "mode": "lines+markers",
                "line": {"color": _COLOUR},
            },
        ],
        xaxis={"title": {"text": "Prediction"}},
        yaxis={"title": {"text": "True value minus prediction"}},
        shapes=[{"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 0, "y1": 0, "line": _GUIDE}],
        height=340,
    )


def _columns(shares: list[tuple[str, float]]) -> Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [as_text(name) for name, _ in shares],
        "x": [share for _, share in shares],
        "marker": {"color": _COLOUR},
        "hovertext": [as_text(f"{name}: {share:.1%}") for name, share in shares],
        "hoverinfo": "text",
    }
    return themed_figure(
        [bars],
        xaxis={"title": {"text": "Share"}, "tickformat": ".0%"},
        yaxis=named_rows([name for name, _ in shares]),
        showlegend=False,
        margin={"t": 12},
        height=80 + 30 * len(shares),
    )
