"""`serve_model`: the socket, the model and the web server."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from ans_tune.errors import InputError
from ans_tune.reports.sockets import listen
from ans_tune.server.http.addresses import is_loopback
from ans_tune.server.http.guard import Guard
from ans_tune.server.http.tokens import SHORTEST_TOKEN, token_in
from ans_tune.server.http.web_server import read_certificate, url_of, web_server
from ans_tune.server.model.guard import TOKEN_VARIABLE, model_policy
from ans_tune.signals import Signals

if TYPE_CHECKING:
    from ans_tune.inference.own_code import NamedCode


def serve_model(
    folder: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    tls_cert: str | os.PathLike[str] | None = None,
    tls_key: str | os.PathLike[str] | None = None,
    max_upload: int = 20,
    against: str | os.PathLike[str] | None = None,
    model: "NamedCode" = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Answer `POST /predict` and `/evaluate` with an exported model, until interrupted. `on_ready` is given the
    address.

    Requests need the token ANS_TUNE_MODEL_TOKEN if that is set, as it must be unless `host` is loopback. With
    `tls_cert` and `tls_key`, which are PEM files, it serves HTTPS. `max_upload` is in MB, once unpacked. `model` names
    your own code, as for `load`. `against` is another model, which `/evaluate?against=true` compares with.
    """
    if max_upload < 1:
        raise InputError("--max-upload must be at least 1.")
    token, certificate = token_in(TOKEN_VARIABLE), read_certificate(tls_cert, tls_key)
    with Signals(), listen(host, port) as listener:
        if not token and not is_loopback(listener.getsockname()[0]):
            raise InputError(
                f"Other machines can reach {host}, so it needs a token. Set {TOKEN_VARIABLE} to at least "
                f"{SHORTEST_TOKEN} characters, or leave --host out."
            )
        from ans_tune.inference.model import load
        from ans_tune.server.model.routes import build_app

        other = None if against is None else load(against, model=model)
        app = build_app(load(folder, model=model), load(folder, model=model), other)
        on_ready(url_of(listener, certificate))
        web_server(Guard(app, model_policy(token, host, max_upload * 10**6)), certificate).run([listener])
