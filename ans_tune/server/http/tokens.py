"""A server's tokens, and the cookies that stand for them in a browser."""

import hmac
import os
from dataclasses import dataclass, field
from typing import Literal

from ans_tune.errors import InputError
from ans_tune.server.http.sessions import Sessions

Role = Literal["writer", "watcher"]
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
    """A cookie is a session's key, signed with a token. It ends with the session, or when that token is changed."""

    by_role: dict[Role, str] = field(repr=False)
    cookie_name: str
    sessions: Sessions = field(default_factory=Sessions)

    def role_of_token(self, offered: bytes) -> Role | None:
        return next(
            (role for role, own in self.by_role.items() if hmac.compare_digest(offered, own.encode())), None
        )

    def sign_in(self, role: Role) -> str:
        """The cookie of a new session."""
        return self._signed(role, self.sessions.begin())

    def sign_out(self, cookie: str) -> None:
        if self.role_of_cookie(cookie):
            self.sessions.end(cookie.partition(".")[0])

    def role_of_cookie(self, cookie: str) -> Role | None:
        key = cookie.partition(".")[0]
        for role in self.by_role if self.sessions.is_open(key) else ():
            if hmac.compare_digest(cookie.encode(), self._signed(role, key).encode()):
                return role
        return None

    def _signed(self, role: Role, key: str) -> str:
        signature = hmac.new(self.by_role[role].encode(), f"session {key}".encode(), "sha256")
        return f"{key}.{signature.hexdigest()}"
