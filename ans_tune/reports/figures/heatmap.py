"""Drawing a heatmap."""

import textwrap
from typing import Any

from plotly.graph_objects import Figure

from ans_tune.catalog.metrics import METRICS
from ans_tune.reports.figures.theme import THEME, themed_figure
from ans_tune.reports.findings.axes import Axis
from ans_tune.reports.findings.metric_map import MetricMap
from ans_tune.reports.labels import counted, setting_label, spell_score

# Plotly wraps no text. This many characters fit on a phone.
_LINE_LENGTH = 48
_LINE_PIXELS = 17
_ROW_PIXELS = 34


def draw_heatmap(heatmap: MetricMap) -> Figure:
    x_axis, y_axis = heatmap.axes
    label = METRICS[heatmap.metric]
    paragraphs = [heatmap.caption, (heatmap.note or "").replace("`", "")]
    lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, _LINE_LENGTH)]
    top = 54 + _LINE_PIXELS * len(lines)
    return themed_figure(
        [_cells_trace(heatmap, x_axis, y_axis)],
        title={
            "text": f"<b>{label.title}</b>" + (f"  ({label.better} is better)" if label.better else ""),
            "subtitle": {"text": "<br>".join(lines)},
        },
        xaxis=_axis_layout(x_axis),
        yaxis=_axis_layout(y_axis),
        margin={"t": top},
        height=top + 60 + max(240, _ROW_PIXELS * len(y_axis.positions)),
    )


def _cells_trace(heatmap: MetricMap, x_axis: Axis, y_axis: Axis) -> dict[str, Any]:
    label = METRICS[heatmap.metric]
    columns, rows = x_axis.slot_labels(), y_axis.slot_labels()
    values: list[list[float | None]] = [[None] * len(columns) for _ in rows]
    numbers, hovers = [[""] * len(columns) for _ in rows], [[""] * len(columns) for _ in rows]
    for cell in heatmap.cells:
        column, row = x_axis.positions.index(cell.x), y_axis.positions.index(cell.y)
        spread = (
            f" ± {spell_score(cell.spread, heatmap.metric)} (standard deviation)" if cell.count > 1 else ""
        )
        values[row][column] = cell.value
        numbers[row][column] = spell_score(cell.value, heatmap.metric, label.decimals or 3)
        hovers[row][column] = (
            f"{setting_label(heatmap.x)}: {columns[column]}<br>{setting_label(heatmap.y)}: {rows[row]}<br>"
            f"{label.title}: <b>{spell_score(cell.value, heatmap.metric)}</b>{spread}<br>"
            f"{counted(cell.count, 'trial')}"
        )
    return {
        "type": "heatmap",
        "z": values,
        "text": numbers,
        "texttemplate": "%{text}",
        "hovertext": hovers,
        "hovertemplate": "%{hovertext}<extra></extra>",
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
        # The bright end is the better one, whichever way the metric runs.
        "colorscale": THEME["scales"]["score" if label.better else "neutral"],
        "reversescale": label.better == "lower",
        "colorbar": {"thickness": 10, "outlinewidth": 0, "ypad": 0},
        "showscale": len({cell.value for cell in heatmap.cells}) > 1,
    }


def _axis_layout(axis: Axis) -> dict[str, Any]:
    ticks = axis.ticks()
    return {
        "title": {"text": setting_label(axis.name)},
        "tickvals": list(ticks),
        "ticktext": list(ticks.values()),
        "range": [-0.5, len(axis.positions) - 0.5],
        "showgrid": False,
        "showline": True,
        "mirror": True,
        "fixedrange": True,
    }
