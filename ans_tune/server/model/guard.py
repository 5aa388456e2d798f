"""Who may use a served model."""

from ans_tune.server.http.guard import AccessPolicy
from ans_tune.server.http.limits import megabytes
from ans_tune.server.http.tokens import Tokens

TOKEN_VARIABLE = "ANS_TUNE_MODEL_TOKEN"


def model_policy(token: str, host: str, most_bytes: int) -> AccessPolicy:
    return AccessPolicy(
        tokens=Tokens({"writer": token}, "") if token else None,
        host=host,
        most_bytes=most_bytes,
        stranger=(
            "Send the token as `Authorization: Bearer TOKEN`, or as a password."
            if token
            else f"Without a token, this server answers only as localhost. Set {TOKEN_VARIABLE} for it."
        ),
        is_public=lambda path: path == "/health",
        has_pages=False,
        too_large=lambda _, limit: (
            f"A request may have at most {megabytes(limit)}. Send the rows in parts, or raise the server's "
            "--max-upload."
        ),
    )
