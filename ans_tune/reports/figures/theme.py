"""The look that all figures share, from dashboards/theme.json."""

import html
import json
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any

from plotly.graph_objects import Figure

from ans_tune.catalog.families import CLASSICAL
from ans_tune.reports.labels import shortened


def asset(name: str) -> str:
    return resources.files("ans_tune.dashboards").joinpath(name).read_text(encoding="utf-8")


THEME: dict[str, Any] = json.loads(asset("theme.json"))
THEME["methods"] |= zip(CLASSICAL, THEME["classical_methods"], strict=False)


def as_text(words: str) -> str:
    """Plotly reads tags in its labels, and a user's names may hold anything."""
    return html.escape(words, quote=False)


def as_label(words: str, most: int = 32) -> str:
    """For an axis or a legend, which would otherwise take the figure's room on a phone. The hover has it whole."""
    return as_text(shortened(words, most))


def named_rows(names: Sequence[str]) -> dict[str, Any]:
    """The y axis of bars whose `y` are these names as text, the first on top."""
    ticks = {"tickvals": list(map(as_text, names)), "ticktext": [as_label(name, 22) for name in names]}
    return ticks | {"type": "category", "autorange": "reversed"}


def method_style(method: str, among: Iterable[str] = ()) -> dict[str, str]:
    """Each plugin `among` a study's methods has a mark of its own."""
    plugins, spare = sorted({*among, method} - THEME["methods"].keys()), THEME["other_methods"]
    return THEME["methods"].get(method) or spare[plugins.index(method) % len(spare)]


def themed_figure(traces: list[dict[str, Any]], **layout: Any) -> Figure:
    return Figure(data=traces, layout={"template": {"layout": THEME["layout"]}, **layout})


def titled(figure: Figure, title: str) -> Figure:
    """With room for a legend below the title."""
    return figure.update_layout(
        title={"text": f"<b>{title}</b>"}, margin={"t": 72 if figure.layout.showlegend else 44}
    )
