"""Who may use the pages of `dashboard`."""

import secrets
import socket

from ans_tune.server.http.addresses import is_loopback
from ans_tune.server.http.guard import AccessPolicy
from ans_tune.server.http.limits import megabytes
from ans_tune.server.http.tokens import Tokens, token_in
from ans_tune.server.pages.assets import ASSETS

TOKEN_VARIABLE = "ANS_TUNE_DASHBOARD_TOKEN"
_READ_ONLY = "This dashboard is read-only. The dashboard command can start a writable one."
# The longest that it is sent is a note in Optuna Dashboard.
_MOST_BYTES = 10**7


def dashboard_token(listener: socket.socket) -> str | None:
    """The user's own, or else a new one if other machines can reach the dashboard."""
    return token_in(TOKEN_VARIABLE) or (
        None if is_loopback(listener.getsockname()[0]) else secrets.token_hex(16)
    )


def dashboard_policy(host: str, port: int, token: str | None, *, writable: bool) -> AccessPolicy:
    return AccessPolicy(
        # The ports of one host share their cookies.
        tokens=Tokens({"writer": token}, f"ans-tune-dashboard-{port}") if token else None,
        host=host,
        most_bytes=_MOST_BYTES,
        stranger=(
            "This dashboard needs its token. In a browser, sign in; otherwise send `Authorization: Bearer TOKEN`."
            if token
            else "This dashboard answers only as localhost. Use the address that it printed."
        ),
        is_public=lambda path: path.startswith(ASSETS),
        restriction=None if writable else _READ_ONLY,
        too_large=lambda _, limit: f"The dashboard takes requests of at most {megabytes(limit)}.",
    )
