"""--plain-http, which every command with --server takes."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any

from ans_tune.cli.options import option
from ans_tune.server.http.addresses import PLAIN_HTTP

_PlainHttp = Annotated[
    bool, option("--plain-http", help="Send the token unencrypted to an http:// server on another machine.")
]


def with_plain_http(command: Callable[..., None]) -> Callable[..., None]:
    parameters = inspect.signature(command).parameters
    if "server" not in parameters:
        return command

    @functools.wraps(command)
    def call(*, plain_http: bool, **arguments: Any) -> None:
        before = os.environ.get(PLAIN_HTTP, "")
        os.environ[PLAIN_HTTP] = "1" if plain_http else before
        try:
            command(**arguments)
        finally:
            os.environ[PLAIN_HTTP] = before

    # Typer makes a command's options from its signature and annotations.
    flag = inspect.Parameter(
        "plain_http", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_PlainHttp
    )
    vars(call)["__signature__"] = inspect.Signature([*parameters.values(), flag])
    call.__annotations__ = command.__annotations__ | {"plain_http": _PlainHttp}
    return call
