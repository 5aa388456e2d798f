"""`serve_model`: the socket, the model and the web server."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import uvicorn

from ans_tune.errors import InputError
from ans_tune.model_server.guard import Guard
from ans_tune.reports.sockets import address_of, listen
from ans_tune.web.access import is_loopback
from ans_tune.workflows.signals import Signals

if TYPE_CHECKING:
    from ans_tune.inference.own_code import NamedCode

_SHORTEST_TOKEN = 16


def serve_model(
    folder: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    max_upload: int = 20,
    model: "NamedCode" = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Answer `POST /predict` with an exported model, until interrupted. `on_ready` is given the address.

    Requests need the token ANS_TUNE_TOKEN if that is set, as it must be unless `host` is loopback. `max_upload` is
    in MB. `model` names your own code, as for `load`.
    """
    token = os.environ.get("ANS_TUNE_TOKEN", "").strip()
    if max_upload < 1:
        raise InputError("--max-upload must be at least 1.")
    if token and (len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable())):
        raise InputError(f"ANS_TUNE_TOKEN must have at least {_SHORTEST_TOKEN} ASCII characters.")
    with Signals(), listen(host, port) as listener:
        if not token and not is_loopback(listener.getsockname()[0]):
            raise InputError(
                f"Other machines can reach {host}, so it needs a token. Set ANS_TUNE_TOKEN to at least "
                f"{_SHORTEST_TOKEN} characters, or leave --host out."
            )
        from ans_tune.inference.model import load
        from ans_tune.model_server.routes import build_app

        app = Guard(build_app(load(folder, model=model)), token, host, max_upload * 10**6)
        config = uvicorn.Config(
            app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=5
        )
        on_ready(address_of(listener))
        uvicorn.Server(config).run([listener])
