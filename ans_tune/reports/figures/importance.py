"""Drawing which settings matter."""

from plotly.graph_objects import Figure

from ans_tune.reports.figures.theme import THEME, themed_figure
from ans_tune.reports.findings.importance import Importance
from ans_tune.reports.labels import metric_words, setting_label


def draw_importance(importance: Importance) -> Figure:
    fit, calibration = importance.shares.values()
    names = sorted(fit | calibration, key=lambda name: -fit.get(name, 0) - calibration.get(name, 0))
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"For {metric_words(metric)}",
            "y": list(map(setting_label, names)),
            "x": [shares.get(name, 0) for name in names],
            "marker": {"color": colour},
            "hovertemplate": "%{y}: %{x:.0%}<extra></extra>",
        }
        for (metric, shares), colour in zip(importance.shares.items(), THEME["series"], strict=False)
    ]
    return themed_figure(
        traces,
        xaxis={"title": {"text": "Share of the importance"}, "tickformat": ".0%"},
        yaxis={"autorange": "reversed"},
        height=110 + 32 * len(names),
    )
