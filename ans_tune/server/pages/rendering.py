"""Fills the pages' templates, and turns errors into pages."""

from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.notes import worded
from ans_tune.records import Status
from ans_tune.reports.pages.templates import render_page
from ans_tune.server.http.bodies import BodyRoute
from ans_tune.server.http.guard import refusal, root_from
from ans_tune.server.http.recent import RecentAnswers
from ans_tune.server.pages import vocabulary
from ans_tune.server.pages.assets import asset_address
from ans_tune.server.pages.backend import ServerBackend, StoreBackend
from ans_tune.server.pages.error_codes import code_of, headers_of
from ans_tune.server.redaction import Redactor
from ans_tune.spec.setting_table import BUILT_IN_SETTINGS, SettingTable
from ans_tune.summary import spell_duration

T = TypeVar("T")
# Plotly sets styles inline. No script that stands in a page runs.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; base-uri 'self'; "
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


def server_of(request: Request) -> ServerBackend:
    if not isinstance(backend := backend_of(request), ServerBackend):
        raise InputError("The dashboard has no workers. Only a team's server runs studies from a browser.")
    return backend


def words_for(request: Request, message: str) -> str:
    """An error, as the page that sent the request says it to its visitor."""
    redacted = Redactor.of(request.scope).message(message)
    return worded(redacted, vocabulary.of_a_path(request.url.path)).encode(errors="replace").decode()


def link(path: str, **query: Any) -> str:
    """From the site's root, wherever a proxy puts that. Names travel in the query, since one may hold a slash."""
    given = {key: value for key, value in query.items() if value is not None}
    return (path.removeprefix("/") or "./") + (
        f"?{urlencode(given, doseq=True, errors='replace')}" if given else ""
    )


def then(request: Request, address: str) -> dict[str, str]:
    """The answer to a change."""
    return recent_of(request).changed({"next": address})


def render(request: Request, template: str, table: SettingTable = BUILT_IN_SETTINGS, **values: Any) -> str:
    backend, path = backend_of(request), request.url.path
    is_server, words = isinstance(backend, ServerBackend), vocabulary.of_a_path(path)
    if isinstance(status := values.get("status"), Status):
        words = vocabulary.of_a_study(is_auto=bool(status.time or status.model), is_server=is_server)
    return backend.redactor.without_private(
        render_page(
            f"web/{template}.html",
            table,
            visitor=request.scope["visitor"],
            most_bytes=request.scope["most_bytes"],
            path=path,
            root=root_from(path) if path.count("/") > 1 else "",
            is_server=is_server,
            closes=getattr(request.app.state, "closes", False),
            link=link,
            asset_address=lambda name: link(asset_address(name)),
            duration=spell_duration,
            worded=lambda message: worded(message, words),
            label_of=vocabulary.LABELS,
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
                message = " ".join(
                    f"{vocabulary.LABELS.get(name := one['loc'][-1], name)}: {one['msg']}."
                    for one in invalid.errors()
                )
            except AnsTuneError as error:
                status, headers = code_of(error, 503), headers_of(error)
                message = words_for(request, str(error))
            if request.method == "GET":
                answer = page(render(request, "error", message=message, status=status), status)
            else:
                answer = refusal(status, message)
            answer.headers.update(headers)
            return answer

        return explaining
