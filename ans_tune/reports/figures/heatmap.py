"""Drawing a heatmap."""

import math
import statistics
import textwrap
from collections import Counter
from collections.abc import Mapping
from typing import Any

from plotly.graph_objects import Figure

from ans_tune.jobs import Value
from ans_tune.reports.figures.theme import THEME, as_label, as_text, themed_figure
from ans_tune.reports.findings.axes import Axis
from ans_tune.reports.findings.metric_map import (
    AT_CHANCE,
    Cell,
    MetricMap,
    best_cells,
    described,
    fit_of,
    full_caption,
    resolution,
)
from ans_tune.reports.labels import counted, metric_title, spell_score, spell_value

# Plotly wraps no text. This many characters fit on a phone.
_LINE_LENGTH = 48
_LINE_PIXELS = 17
_ROW_PIXELS, _ROW_PIXELS_WITH_SPREAD = 34, 52
# The colours reach at most so many times as far from the best cell as the median one lies.
_COLOUR_REACH = 4

_Place = tuple[Value, Value]


def draw_heatmap(heatmap: MetricMap) -> Figure:
    x_axis, y_axis = heatmap.axes
    label, best = described(heatmap), best_cells(heatmap)
    paragraphs = [
        full_caption(heatmap),
        "± is the standard deviation over the seeds." if _shows_spread(heatmap) else "",
        "Cells are estimates; the hover has the plain means." if heatmap.held_equal else "",
        "The best cell is outlined."
        if best
        else "No cell is measurably the best."
        if _has_contest(heatmap)
        else "",
        AT_CHANCE * any(fit_of(heatmap, cell).at_chance for cell in heatmap.cells),
        (heatmap.note or "").replace("`", ""),
    ]
    lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, _LINE_LENGTH)]
    top = 54 + _LINE_PIXELS * len(lines)
    row = _ROW_PIXELS_WITH_SPREAD if _shows_spread(heatmap) else _ROW_PIXELS
    return themed_figure(
        [_scores_trace(heatmap), *_unscored_traces(heatmap)],
        title={
            "text": f"<b>{as_label(label.title, 22)}</b>"
            + (f"  ({label.better} is better)" if label.better else ""),
            "subtitle": {"text": "<br>".join(map(as_text, lines))},
        },
        xaxis=_axis_layout(x_axis),
        yaxis=_axis_layout(y_axis),
        shapes=[_outline(heatmap, cell) for cell in best],
        margin={"t": top},
        height=top + 60 + max(240, row * len(y_axis.positions)),
    )


def _has_contest(heatmap: MetricMap) -> bool:
    return bool(described(heatmap).better) and len(heatmap.cells) > 1


def _shows_spread(heatmap: MetricMap) -> bool:
    """Only where nothing but the seed differs within a cell."""
    return len(heatmap.seeds) > 1


def _scores_trace(heatmap: MetricMap) -> dict[str, Any]:
    label = described(heatmap)
    values = {(cell.x, cell.y): cell.value for cell in heatmap.cells}
    texts = {place: _spell(heatmap, value) for place, value in values.items()}
    for cell in heatmap.cells:
        texts[cell.x, cell.y] += "†" * bool(fit_of(heatmap, cell).at_chance)
        if cell.count > 1 and _shows_spread(heatmap):
            spread = spell_value(cell.spread, 2) if label.decimals is None else _spell(heatmap, cell.spread)
            texts[cell.x, cell.y] += f"<br>±{spread}"
    details = {(cell.x, cell.y): _describe(heatmap, cell) for cell in heatmap.cells}
    trace: dict[str, Any] = _trace(heatmap, values, texts, details) | {
        # The bright end is the better one, whichever way the metric runs.
        "colorscale": THEME["scales"]["score" if label.better else "neutral"],
        "reversescale": label.better == "lower",
        "colorbar": {"thickness": 10, "outlinewidth": 0, "ypad": 0},
        "showscale": len(set(values.values())) > 1,
    }
    low, high = min(values.values(), default=0), max(values.values(), default=0)
    if (lack := resolution(heatmap) - (high - low)) > 0:
        # Plotly would spread the whole range of colours over differences that are noise.
        trace |= {"zmin": low - lack / 2, "zmax": high + lack / 2}
    elif ends := _shortened_scale(heatmap):
        best, limit = ends
        middle, beyond = (best + limit) / 2, "≤" if limit < best else "≥"
        words = [_spell(heatmap, best), _spell(heatmap, middle), f"{beyond} {_spell(heatmap, limit)}"]
        trace |= {"zmin": min(ends), "zmax": max(ends)}
        trace["colorbar"] |= {"tickvals": [best, middle, limit], "ticktext": words}
    return trace


def _shortened_scale(heatmap: MetricMap) -> tuple[float, float] | None:
    """The scale's best and worst end, if cells far worse than the rest would leave the rest one colour."""
    if not _has_contest(heatmap):
        return None
    values = {cell.value for cell in heatmap.cells}
    best = max(values) if described(heatmap).better == "higher" else min(values)
    reach = _COLOUR_REACH * (statistics.median(values) - best)
    reach = math.copysign(max(abs(reach), resolution(heatmap)), reach)
    return (best, best + reach) if any(abs(value - best) > abs(reach) for value in values) else None


def _unscored_traces(heatmap: MetricMap) -> list[dict[str, Any]]:
    """The cells that have trials and no score, in grey, each named by its commonest cause."""
    scored = {(cell.x, cell.y) for cell in heatmap.cells}
    causes = {place: counts for place, counts in heatmap.left_out.items() if place not in scored}
    if not causes:
        return []
    texts = {place: counts.most_common(1)[0][0] for place, counts in causes.items()}
    details = {place: _spell_left_out(counts) for place, counts in causes.items()}
    grey = {"colorscale": [[0, THEME["unscored"]], [1, THEME["unscored"]]], "showscale": False}
    return [_trace(heatmap, dict.fromkeys(causes, 0), texts, details) | grey]


def _trace(
    heatmap: MetricMap,
    values: Mapping[_Place, float],
    texts: Mapping[_Place, str],
    details: Mapping[_Place, str],
) -> dict[str, Any]:
    x_axis, y_axis = heatmap.axes
    columns, rows = (dict(zip(axis.positions, axis.slot_labels(), strict=True)) for axis in heatmap.axes)
    hovers = {
        (x, y): "<br>".join(
            [as_text(f"{x_axis.label}: {columns[x]}"), as_text(f"{y_axis.label}: {rows[y]}"), detail]
        )
        for (x, y), detail in details.items()
    }

    def grid(by_place: Mapping[_Place, object], blank: object) -> list[list[object]]:
        return [[by_place.get((x, y), blank) for x in x_axis.positions] for y in y_axis.positions]

    return {
        "type": "heatmap",
        "z": grid(values, None),
        "text": grid(texts, ""),
        "texttemplate": "%{text}",
        "hovertext": grid(hovers, ""),
        "hovertemplate": "%{hovertext}<extra></extra>",
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
    }


def _describe(heatmap: MetricMap, cell: Cell) -> str:
    metric, left_out = heatmap.metric, heatmap.left_out.get((cell.x, cell.y))
    spread = f" ± {spell_score(cell.spread, metric)} (standard deviation)" if cell.count > 1 else ""
    raw = (
        ""
        if cell.raw_mean is None
        else f", all else equal<br>Plain mean: {spell_score(cell.raw_mean, metric)}"
    )
    lines = [
        f"{as_text(described(heatmap).title)}: <b>{spell_score(cell.value, metric)}</b>{raw}{spread}",
        counted(cell.count, "seed" if heatmap.seeds else "trial"),
    ]
    fit = fit_of(heatmap, cell)
    if fit.metric != metric and fit.score is not None:
        lines.insert(1, f"{as_text(metric_title(fit.metric))}: {spell_score(fit.score, fit.metric)}")
    lines[-1] += f", {fit.at_chance:,} at chance" * bool(fit.at_chance)
    return "<br>".join([*lines, _spell_left_out(left_out)] if left_out else lines)


def _spell_left_out(counts: Counter[str]) -> str:
    return "Left out: " + ", ".join(f"{cause} ({count:,})" for cause, count in counts.most_common())


def _spell(heatmap: MetricMap, value: float) -> str:
    return spell_score(value, heatmap.metric, described(heatmap).decimals or 3)


def _outline(heatmap: MetricMap, cell: Cell) -> dict[str, Any]:
    column, row = heatmap.axes[0].positions.index(cell.x), heatmap.axes[1].positions.index(cell.y)
    corners = {"x0": column - 0.48, "x1": column + 0.48, "y0": row - 0.48, "y1": row + 0.48}
    return {"type": "rect", "line": {"color": THEME["best"], "width": 3}} | corners


def _axis_layout(axis: Axis) -> dict[str, Any]:
    ticks = axis.ticks()
    return {
        "title": {"text": as_label(axis.label)},
        "tickvals": list(ticks),
        "ticktext": [as_label(words, 15) for words in ticks.values()],
        "range": [-0.5, len(axis.positions) - 0.5],
        "showgrid": False,
        "showline": True,
        "mirror": True,
        "fixedrange": True,
    }
