"""The pages' styles and scripts, Plotly among them. An address changes with its content, so browsers keep them."""

import functools
import hashlib
from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Response
from plotly.offline import get_plotlyjs

from ans_tune.reports.figures.theme import THEME, asset

ASSETS = "/assets/"
_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def _styles() -> str:
    colours = {f".{name}": style for name, style in THEME["methods"].items()}
    methods = [f".method{name}::before {{ background: {one['color']}; }}" for name, one in colours.items()]
    return "\n".join([asset("page.css"), *methods, asset("web/site.css")])


_SOURCES: dict[str, Callable[[], str]] = {
    "plotly.js": get_plotlyjs,
    "site.css": _styles,
    "page.js": functools.partial(asset, "page.js"),
    **{name: functools.partial(asset, f"web/{name}") for name in ("live.js", "forms.js", "icon.svg")},
}
router = APIRouter()


@functools.cache
def _content(name: str) -> bytes:
    return _SOURCES[name]().encode()


@functools.cache
def asset_address(name: str) -> str:
    return f"{ASSETS}{name}?v={hashlib.sha256(_content(name)).hexdigest()[:12]}"


@router.get(ASSETS + "{name}")
def send_asset(name: str) -> Response:
    if name not in _SOURCES:
        raise HTTPException(404)
    kept = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(_content(name), media_type=_TYPES[name.rpartition(".")[2]], headers=kept)
