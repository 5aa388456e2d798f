"""Lets in only the requests that a server's policy allows. It decides before any body is read."""

import base64
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ans_tune.notes import Vocabulary, worded
from ans_tune.server.http.addresses import host_name, is_loopback
from ans_tune.server.http.limits import LIMIT_HEADER, too_large
from ans_tune.server.http.tokens import Role, Tokens

SIGN_IN, SIGN_OUT = "/sign-in", "/sign-out"
_READING_METHODS = ("GET", "HEAD")
_MOST_BYTES_TO_SIGN_IN = 4096
_OTHER_ORIGIN = "Only this server's own pages may send this request from a browser."
_WATCHING = "This is the read-only token. Changes need the server's other one."
# A browser repeats a password by itself, even for a form on another site.
_PASSWORD = "A token that is sent as a password may only read. Sign in, or send it as a Bearer."
_NO_LENGTH = "Send a Content-Length, so that an upload past the limit can be refused before it starts."


class Visitor(NamedTuple):
    """`restriction` says why the visitor may only read. One who is "local" needed no token."""

    role: Role | Literal["local"]
    restriction: str | None = None
    offered: Literal["bearer", "cookie", "password"] | None = None

    @property
    def has_session(self) -> bool:
        return self.offered == "cookie"


@dataclass(frozen=True, kw_only=True)
class AccessPolicy:
    """Who may do what on one server."""

    tokens: Tokens | None
    """Without any, the server listens on loopback under the name `host`."""
    host: str = "localhost"
    most_bytes: int
    stranger: str
    """What is said to one who lacks the token or, without tokens, asks under another name."""
    is_public: Callable[[str], bool]
    """Whether anyone may read a path."""
    has_pages: bool = True
    """A browser signs in, where it would otherwise be asked for the token as a password."""
    why_read_only: Callable[[str], str | None] = lambda _: None
    """Why nobody may write to a path."""
    restriction: str | None = None
    """Why nobody may write at all."""
    too_large: Callable[[int, int], str] = too_large


class Guard:
    """Leaves the `visitor`, and the `most_bytes` that the body may have, in the request's scope."""

    def __init__(self, app: ASGIApp, policy: AccessPolicy) -> None:
        self._app, self._policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        policy, request = self._policy, HTTPConnection(scope)
        visitor, signs_in = self._visitor(request), policy.has_pages and scope["path"] in (SIGN_IN, SIGN_OUT)
        most_bytes, received = _MOST_BYTES_TO_SIGN_IN if signs_in else policy.most_bytes, 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > most_bytes:
                raise HTTPException(413, policy.too_large(received, most_bytes))
            return message

        async def with_limit(message: Message) -> None:
            if visitor and message["type"] == "http.response.start":
                MutableHeaders(scope=message)[LIMIT_HEADER] = str(policy.most_bytes)
            await send(message)

        refused = self._refusal(request, visitor, signs_in) or self._oversize(request.headers, most_bytes)
        await (refused or self._app)(
            {**scope, "visitor": visitor, "most_bytes": most_bytes}, counting, with_limit
        )

    def _visitor(self, request: HTTPConnection) -> Visitor | None:
        policy = self._policy
        if not (tokens := policy.tokens):
            # A web site can point its own name at 127.0.0.1, and would then be allowed to read the answers.
            name = host_name(request.headers.get("host", "localhost"))
            return (
                Visitor("local", policy.restriction)
                if name == policy.host.lower() or is_loopback(name)
                else None
            )
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        visitor = None
        if scheme.lower() == "bearer":
            if role := tokens.role_of_token(secret.strip().encode()):
                visitor = Visitor(role, policy.restriction, "bearer")
        elif policy.has_pages and (
            role := tokens.role_of_cookie(request.cookies.get(tokens.cookie_name, ""))
        ):
            visitor = Visitor(role, policy.restriction, "cookie")
        elif scheme.lower() == "basic":
            with contextlib.suppress(ValueError):
                if role := tokens.role_of_token(base64.b64decode(secret).partition(b":")[2]):
                    return Visitor(
                        role, policy.restriction or (_PASSWORD if policy.has_pages else None), "password"
                    )
        return visitor._replace(restriction=_WATCHING) if visitor and visitor.role == "watcher" else visitor

    def _refusal(self, request: HTTPConnection, visitor: Visitor | None, signs_in: bool) -> Response | None:
        policy, path, reads = self._policy, request.scope["path"], request.scope["method"] in _READING_METHODS
        if not visitor and not policy.tokens:
            return refusal(403, policy.stranger)
        if not visitor and not signs_in and not (reads and policy.is_public(path)):
            return self._ask_for_token(request)
        if reads:
            return None
        if visitor and not signs_in and (reason := visitor.restriction or policy.why_read_only(path)):
            return refusal(403, reason)
        # No other site's page can make a browser send a Bearer token.
        if not (visitor and visitor.offered == "bearer") and _is_from_elsewhere(request.headers):
            return refusal(403, _OTHER_ORIGIN)
        return None

    def _ask_for_token(self, request: HTTPConnection) -> Response:
        """Some programs send a password only when challenged. A browser meets the challenge with a prompt."""
        headers, path = request.headers, request.scope["path"]
        challenge = {"WWW-Authenticate": 'Basic realm="ans-tune"'}
        if self._policy.has_pages:
            wants_page = "text/html" in headers.get("accept", "")
            if wants_page and request.scope["method"] == "GET" and not path.startswith("/api/"):
                asked = path + (f"?{request.url.query}" if request.url.query else "")
                then = "" if asked == "/" else f"?{urlencode({'then': asked}, errors='replace')}"
                return RedirectResponse(root_from(path) + SIGN_IN.removeprefix("/") + then, 303)
            if wants_page or "sec-fetch-site" in headers or "referer" in headers:
                challenge = {}
        return refusal(401, self._policy.stranger, challenge)

    def _oversize(self, headers: Headers, most_bytes: int) -> Response | None:
        if self._policy.has_pages and "transfer-encoding" in headers:
            return refusal(411, _NO_LENGTH)
        size = int(headers.get("content-length", 0))
        if size <= most_bytes:
            return None
        reason = self._policy.too_large(size, most_bytes)
        return refusal(
            413, worded(reason, Vocabulary()) if "text/html" in headers.get("accept", "") else reason
        )


def root_from(path: str) -> str:
    """The site's root as a relative address. All are relative, so that a proxy may put the site under any path."""
    return "../" * (path.count("/") - 1) or "./"


def role_of(scope: Scope) -> Role | Literal["local"]:
    """The least trusted one, unless a guard has found otherwise."""
    return visitor.role if (visitor := scope.get("visitor")) else "watcher"


def refusal(status: int, reason: str, headers: dict[str, str] | None = None) -> Response:
    # Optuna Dashboard shows its user a `reason`.
    return JSONResponse({"detail": reason, "reason": reason}, status, headers)


def _is_from_elsewhere(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site only over TLS and on loopback, and Origin with every write."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] != "same-origin"
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
