"""A server's tokens, and the cookies that stand for them in a browser."""

import hmac
import os
import time
from dataclasses import dataclass, field
from typing import Literal

from ans_tune.errors import InputError

Role = Literal["writer", "watcher"]
SESSION_SECONDS = 14 * 24 * 3600
SHORTEST_TOKEN = 16


def is_fit(token: str) -> bool:
    return len(token) >= SHORTEST_TOKEN and token.isascii() and token.isprintable()


def token_in(variable: str) -> str:
    """It is empty if the variable is not set."""
    if (token := os.environ.get(variable, "").strip()) and not is_fit(token):
        raise InputError(f"{variable} must have at least {SHORTEST_TOKEN} ASCII characters.")
    return token


@dataclass(frozen=True)
class Tokens:
    """A cookie is its expiry, signed with a token. It outlasts a restart, and ends when that token is changed."""

    by_role: dict[Role, str] = field(repr=False)
    cookie_name: str

    def role_of_token(self, offered: bytes) -> Role | None:
        return next(
            (role for role, own in self.by_role.items() if hmac.compare_digest(offered, own.encode())), None
        )

    def cookie_for(self, role: Role) -> str:
        return self._signed(role, str(int(time.time()) + SESSION_SECONDS))

    def role_of_cookie(self, cookie: str) -> Role | None:
        expiry = cookie.partition(".")[0]
        for role in self.by_role:
            if hmac.compare_digest(cookie.encode(), self._signed(role, expiry).encode()):
                return role if int(expiry) > time.time() else None
        return None

    def _signed(self, role: Role, expiry: str) -> str:
        signature = hmac.new(self.by_role[role].encode(), f"session {expiry}".encode(), "sha256")
        return f"{expiry}.{signature.hexdigest()}"
