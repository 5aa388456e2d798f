"""--verbose, which every command takes."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any

from ans_tune.cli.options import option

_Verbose = Annotated[bool, option("--verbose", help="Log each job, trial and failure to standard error.")]


def with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def call(*, verbose: bool, **arguments: Any) -> None:
        if verbose:
            _log_to_standard_error()
        command(**arguments)

    # Typer makes a command's options from its signature and annotations.
    flag = inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Verbose)
    vars(call)["__signature__"] = inspect.Signature([*inspect.signature(command).parameters.values(), flag])
    call.__annotations__ = command.__annotations__ | {"verbose": _Verbose}
    return call


def _log_to_standard_error() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("ans_tune")
    logger.handlers = [handler]
    logger.setLevel(logging.DEBUG)
