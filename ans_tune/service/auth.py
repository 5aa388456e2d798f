"""Lets in only requests that carry the token and fit the limit. It decides from the headers, before any body."""

import base64
import contextlib
import hmac

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ans_tune.client import LIMIT_HEADER, PREFIX, too_large

_READING = ("GET", "HEAD")


class AuthMiddleware:
    def __init__(self, app: ASGIApp, token: str, most_bytes: int) -> None:
        self._app, self._token, self._most_bytes = app, token.encode(), most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_limit(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[LIMIT_HEADER] = str(self._most_bytes)
            await send(message)

        if (scope["method"], scope["path"]) == ("GET", f"{PREFIX}/health"):
            return await self._app(scope, receive, send)
        if not (refusal := self._refusal(scope["method"], scope["path"], Headers(scope=scope))):
            return await self._app(scope, receive, send_with_limit)
        status, reason = refusal
        challenge = {"WWW-Authenticate": 'Basic realm="ans-tune"'} if status == 401 else {}
        # The dashboard shows its user a `reason`.
        return await JSONResponse({"detail": reason, "reason": reason}, status, challenge)(
            scope, receive, send
        )

    def _refusal(self, method: str, path: str, headers: Headers) -> tuple[int, str] | None:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        offered = secret.strip().encode() if scheme.lower() == "bearer" else b""
        if scheme.lower() == "basic":
            with contextlib.suppress(ValueError):
                offered = base64.b64decode(secret).partition(b":")[2]
        if not hmac.compare_digest(offered, self._token):
            return (
                401,
                "The server refused the token. Set ANS_TUNE_TOKEN to it; in a browser, it is the password.",
            )
        # A browser repeats a password by itself, even for a form on another site.
        if method not in _READING and (scheme.lower() == "basic" or not path.startswith(f"{PREFIX}/")):
            return (
                403,
                "A browser may only read here. Use the `ans-tune` command, or send the token as a Bearer.",
            )
        if "transfer-encoding" in headers:
            return (
                411,
                "Send a Content-Length, so that an upload past the limit can be refused before it starts.",
            )
        if (size := int(headers.get("content-length", 0))) > self._most_bytes:
            return 413, too_large(size, self._most_bytes)
        return None
