"""Lets in only requests that carry a token or its cookie, and fit the limit. It decides before any body is read."""

import base64
import contextlib

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ans_tune.client import LIMIT_HEADER, PREFIX, too_large
from ans_tune.service.sign_in import SIGN_IN, SIGN_OUT
from ans_tune.service.tokens import Role, Tokens
from ans_tune.web.access import OTHER_ORIGIN, READING_METHODS, Visitor, is_from_elsewhere, refusal
from ans_tune.web.assets import ASSETS
from ans_tune.web.rendering import link

_MOST_BYTES_TO_SIGN_IN = 4096
_REFUSED = "The server refused the token. Set ANS_TUNE_TOKEN to it; in a browser, sign in."
_WATCHING = "This is the read-only token. Changes need the server's other one."
# A browser repeats a password by itself, even for a form on another site.
_PASSWORD = "A token that is sent as a password may only read. Sign in, or send it as a Bearer."
_OPTUNAS = "Optuna Dashboard may only read here. Use the study's own page, or the `ans-tune` command."


class AuthMiddleware:
    def __init__(self, app: ASGIApp, tokens: Tokens, most_bytes: int) -> None:
        self._app, self._tokens, self._most_bytes = app, tokens, most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_limit(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[LIMIT_HEADER] = str(self._most_bytes)
            await send(message)

        request = HTTPConnection(scope)
        visitor = self._visitor(request)
        if refused := self._refusal(request, visitor):
            return await refused(scope, receive, send)
        return await self._app({**scope, "visitor": visitor}, receive, send_with_limit if visitor else send)

    def _visitor(self, request: HTTPConnection) -> Visitor | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return _visitor_of(self._tokens.role_of_token(secret.strip().encode()), has_session=False)
        if role := self._tokens.role_of_cookie(request.cookies.get(self._tokens.cookie_name, "")):
            return _visitor_of(role, has_session=True)
        with contextlib.suppress(ValueError):
            if scheme.lower() == "basic" and self._tokens.role_of_token(
                base64.b64decode(secret).partition(b":")[2]
            ):
                return Visitor(_PASSWORD)
        return None

    def _refusal(self, request: HTTPConnection, visitor: Visitor | None) -> Response | None:
        path, headers, reads = (
            request.scope["path"],
            request.headers,
            request.scope["method"] in READING_METHODS,
        )
        if path in (SIGN_IN, SIGN_OUT) or (reads and (path == f"{PREFIX}/health" or path.startswith(ASSETS))):
            if not reads and is_from_elsewhere(headers):
                return refusal(403, OTHER_ORIGIN)
            return _too_large(headers, _MOST_BYTES_TO_SIGN_IN)
        if not visitor:
            return _ask_for_token(request)
        if not reads:
            if visitor.restriction:
                return refusal(403, visitor.restriction)
            if visitor.has_session and is_from_elsewhere(headers):
                return refusal(403, OTHER_ORIGIN)
            if not path.startswith((f"{PREFIX}/", "/study/", "/new/")):
                return refusal(403, _OPTUNAS)
        return _too_large(headers, self._most_bytes)


def _visitor_of(role: Role | None, *, has_session: bool) -> Visitor | None:
    return Visitor(_WATCHING if role == "watcher" else None, has_session) if role else None


def _ask_for_token(request: HTTPConnection) -> Response:
    """Some programs send a password only when challenged. A browser would meet the challenge with a prompt."""
    wants_page, path = "text/html" in request.headers.get("accept", ""), request.scope["path"]
    if wants_page and request.scope["method"] == "GET" and not path.startswith("/api/"):
        asked = path + (f"?{request.url.query}" if request.url.query else "")
        return RedirectResponse(link(SIGN_IN, then=None if asked == "/" else asked), 303)
    is_browser = wants_page or "sec-fetch-site" in request.headers or "referer" in request.headers
    return refusal(401, _REFUSED, {} if is_browser else {"WWW-Authenticate": 'Basic realm="ans-tune"'})


def _too_large(headers: Headers, limit: int) -> Response | None:
    if "transfer-encoding" in headers:
        return refusal(
            411, "Send a Content-Length, so that an upload past the limit can be refused before it starts."
        )
    size = int(headers.get("content-length", 0))
    return refusal(413, too_large(size, limit)) if size > limit else None
