"""--verbose, which every command takes, and --plain-http, which every command with --server takes."""

import functools
import inspect
import logging
import os
from collections.abc import Callable
from typing import Annotated, Any

from ans_tune.cli.options import option
from ans_tune.server.http.addresses import PLAIN_HTTP

_Verbose = Annotated[bool, option("--verbose", help="Log each job, trial and failure to standard error.")]
_PlainHttp = Annotated[
    bool, option("--plain-http", help="Send the token unencrypted to an http:// server on another machine.")
]


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def call(*, verbose: bool, plain_http: bool = False, **arguments: Any) -> None:
        if verbose:
            _log_to_standard_error()
        before = os.environ.get(PLAIN_HTTP, "")
        os.environ[PLAIN_HTTP] = "1" if plain_http else before
        try:
            command(**arguments)
        finally:
            os.environ[PLAIN_HTTP] = before

    # Typer makes a command's options from its signature and annotations.
    own = inspect.signature(command).parameters
    flags = ({"plain_http": _PlainHttp} if "server" in own else {}) | {"verbose": _Verbose}
    added = (inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False) for name in flags)
    vars(call)["__signature__"] = inspect.Signature([*own.values(), *added])
    call.__annotations__ = command.__annotations__ | flags
    return call


def _log_to_standard_error() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("ans_tune")
    logger.handlers = [handler]
    logger.setLevel(logging.DEBUG)
