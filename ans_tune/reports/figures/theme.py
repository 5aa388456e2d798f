"""The look that all figures share, from dashboards/theme.json."""

import html
import json
from importlib import resources
from typing import Any

from plotly.graph_objects import Figure


def asset(name: str) -> str:
    return resources.files("ans_tune.dashboards").joinpath(name).read_text(encoding="utf-8")


THEME: dict[str, Any] = json.loads(asset("theme.json"))


def as_text(words: str) -> str:
    """Plotly reads tags in its labels, and a user's names may hold anything."""
    return html.escape(words, quote=False)


def method_style(method: str) -> dict[str, str]:
    return THEME["methods"].get(method, THEME["other_method"])


def themed_figure(traces: list[dict[str, Any]], **layout: Any) -> Figure:
    return Figure(data=traces, layout={"template": {"layout": THEME["layout"]}, **layout})


def titled(figure: Figure, title: str) -> Figure:
    """With room for a legend below the title."""
    return figure.update_layout(
        title={"text": f"<b>{title}</b>"}, margin={"t": 72 if figure.layout.showlegend else 44}
    )
