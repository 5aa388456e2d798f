"""Who is asking, and whether a request comes from our own pages."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

READING_METHODS = ("GET", "HEAD")
OTHER_ORIGIN = "Only this server's own pages may change studies from a browser."
_READ_ONLY = "This dashboard is read-only. Start it with --writable to change studies."


class Visitor(NamedTuple):
    """A guard leaves this in the request's scope. `restriction` says why the visitor may only read."""

    restriction: str | None
    has_session: bool = False


def refusal(status: int, reason: str, headers: dict[str, str] | None = None) -> Response:
    # Optuna Dashboard shows its user a `reason`.
    return JSONResponse({"detail": reason, "reason": reason}, status, headers)


def is_from_elsewhere(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site only over TLS and on loopback, and Origin with every write."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] != "same-origin"
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


class LocalGuard:
    """For `dashboard`, which has no sign-in. `local_name` is the host, when that is a loopback one."""

    def __init__(self, app: ASGIApp, writable: bool, local_name: str | None) -> None:
        self._app, self._local_name = app, local_name
        self._visitor = Visitor(None if writable else _READ_ONLY)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reason = self._refusal(scope["method"], Headers(scope=scope))
        app = refusal(403, reason) if reason else self._app
        await app({**scope, "visitor": self._visitor}, receive, send)

    def _refusal(self, method: str, headers: Headers) -> str | None:
        name = host_name(headers.get("host", "localhost"))
        # A web site can point its own name at 127.0.0.1, and would then be allowed to read the answers.
        if self._local_name and name != self._local_name and not is_loopback(name):
            return "This dashboard answers only as localhost. Use the address that it printed."
        if method in READING_METHODS:
            return None
        return self._visitor.restriction or (OTHER_ORIGIN if is_from_elsewhere(headers) else None)


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
