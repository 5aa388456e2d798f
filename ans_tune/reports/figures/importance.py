"""Drawing which settings matter."""

from collections import defaultdict

from plotly.graph_objects import Figure

from ans_tune.reports.figures.theme import THEME, as_label, as_text, named_rows, themed_figure
from ans_tune.reports.findings.importance import Importance
from ans_tune.reports.labels import metric_words
from ans_tune.spec.setting_table import SettingTable


def draw_importance(importance: Importance, table: SettingTable) -> Figure:
    totals: dict[str, float] = defaultdict(float)
    for shares in importance.shares.values():
        for name, share in shares.items():
            totals[name] += share
    names = sorted(totals, key=lambda name: -totals[name])
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"For {as_label(metric_words(metric))}",
            "y": [as_text(table.label(name)) for name in names],
            "x": [shares.get(name, 0) for name in names],
            "marker": {"color": colour},
            "hovertext": [as_text(f"{table.label(name)}: {shares.get(name, 0):.0%}") for name in names],
            "hoverinfo": "text",
        }
        for (metric, shares), colour in zip(importance.shares.items(), THEME["series"], strict=False)
    ]
    return themed_figure(
        traces,
        xaxis={"title": {"text": "Share of the importance"}, "tickformat": ".0%"},
        yaxis=named_rows([table.label(name) for name in names]),
        height=110 + 32 * len(names),
    )
