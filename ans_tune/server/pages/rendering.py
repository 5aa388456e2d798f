"""Fills the pages' templates, and turns errors into pages."""

from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse

from ans_tune.errors import AnsTuneError
from ans_tune.reports.pages.templates import render_page
from ans_tune.server.http.bodies import BodyRoute
from ans_tune.server.http.guard import refusal
from ans_tune.server.http.recent import RecentAnswers
from ans_tune.server.pages.assets import asset_address
from ans_tune.server.pages.backend import ServerBackend, StoreBackend
from ans_tune.server.pages.error_codes import code_of, headers_of
from ans_tune.server.redaction import Redactor
from ans_tune.spec.setting_table import BUILT_IN_SETTINGS, SettingTable

T = TypeVar("T")
# Plotly sets styles inline. No script that stands in a page runs.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def backend_of(request: Request) -> StoreBackend:
    return request.app.state.backend


def recent_of(request: Request) -> RecentAnswers:
    return request.app.state.recent


def recently(request: Request, key: tuple[object, ...], read: Callable[[Redactor], T]) -> T:
    """What `read` gave a moment ago for a visitor who may see as much, or else gives now."""
    redactor = Redactor.of(request.scope)
    return recent_of(request).get((redactor, *key), lambda: read(redactor))


def message_of(request: Request, error: AnsTuneError) -> str:
    return Redactor.of(request.scope).message(str(error)).encode(errors="replace").decode()


def link(path: str, **query: Any) -> str:
    """Names travel in the query, since one in a store may hold a slash or be just dots."""
    given = {key: value for key, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def render(request: Request, template: str, table: SettingTable = BUILT_IN_SETTINGS, **values: Any) -> str:
    backend = backend_of(request)
    return backend.redactor.without_private(
        render_page(
            f"web/{template}.html",
            table,
            visitor=request.scope["visitor"],
            path=request.url.path,
            is_server=isinstance(backend, ServerBackend),
            link=link,
            asset_address=asset_address,
            duration=duration,
            utc=lambda moment: datetime.fromtimestamp(moment, UTC),
            **values,
        )
    )


def page(text: str, status: int = 200) -> Response:
    return HTMLResponse(text.encode(errors="replace"), status, _HEADERS)


class PageRoute(BodyRoute):
    """An error is a page for one who reads, and JSON for the script that sent a form."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def explaining(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as invalid:
                status, headers = 400, {}
                message = " ".join(f"{one['loc'][-1]}: {one['msg']}." for one in invalid.errors())
            except AnsTuneError as error:
                status, headers = code_of(error, 503), headers_of(error)
                message = message_of(request, error)
            if request.method == "GET":
                answer = page(render(request, "error", message=message, status=status), status)
            else:
                answer = refusal(status, message)
            answer.headers.update(headers)
            return answer

        return explaining
