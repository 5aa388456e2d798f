"""Lets in only requests that may use the model, and only so many of their bytes."""

import base64
import contextlib
import hmac
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ans_tune.web.access import READING_METHODS, host_name, is_from_elsewhere, is_loopback


@dataclass(frozen=True)
class Guard:
    """Without a `token`, the server listens on loopback under the name `host`."""

    app: ASGIApp
    token: str = field(repr=False)
    host: str
    most_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > self.most_bytes:
                raise HTTPException(413, self._too_large())
            return message

        await (self._refusal(scope, Headers(scope=scope)) or self.app)(scope, counting, send)

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        reads, name = scope["method"] in READING_METHODS, host_name(headers.get("host", "localhost"))
        # A web site can point its own name at 127.0.0.1, and would then be allowed to read the answers.
        if not self.token and name != self.host.lower() and not is_loopback(name):
            return _refuse(
                403, "Without a token, this server answers only as localhost. Set ANS_TUNE_TOKEN for it."
            )
        if self.token and not (reads and scope["path"] == "/health") and not self._has_token(headers):
            challenge = {"WWW-Authenticate": 'Basic realm="ans-tune model"'}
            return _refuse(
                401, "Send the token as `Authorization: Bearer TOKEN`, or as a password.", challenge
            )
        if not reads and is_from_elsewhere(headers):
            return _refuse(403, "Other sites' pages may not use this model from a browser.")
        return (
            _refuse(413, self._too_large())
            if int(headers.get("content-length", 0)) > self.most_bytes
            else None
        )

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        offered = secret.strip().encode() if scheme.lower() == "bearer" else b""
        if scheme.lower() == "basic":
            with contextlib.suppress(ValueError):
                offered = base64.b64decode(secret).partition(b":")[2]
        return hmac.compare_digest(offered, self.token.encode())

    def _too_large(self) -> str:
        return (
            f"A request may have at most {self.most_bytes / 1e6:,g} MB. Send the rows in parts, or raise the "
            "server's --max-upload."
        )


def _refuse(status: int, reason: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": reason}, status, headers)
