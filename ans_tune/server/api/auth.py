"""Who may use the routes and pages of `serve`."""

from ans_tune.client import PREFIX
from ans_tune.server.http.guard import AccessPolicy
from ans_tune.server.http.tokens import Tokens
from ans_tune.server.pages.assets import ASSETS

_OPTUNAS = "Optuna Dashboard may only read here. Use the study's own page."


def team_policy(tokens: Tokens, most_bytes: int) -> AccessPolicy:
    return AccessPolicy(
        tokens=tokens,
        most_bytes=most_bytes,
        stranger="The server refused the token. Set ANS_TUNE_TOKEN to it; in a browser, sign in.",
        is_public=lambda path: path == f"{PREFIX}/health" or path.startswith(ASSETS),
        why_read_only=lambda path: None if path.startswith((f"{PREFIX}/", "/study/", "/new/")) else _OPTUNAS,
    )
