"""The environment variables that open a store or a server, and how they are kept from other processes.

Credentials of other services, such as a bucket's keys, are not among them: a user's own code may need those.
"""

import contextlib
import os
import re
from collections.abc import Iterator

_OF_THE_STORE = ("ANS_TUNE_STORAGE", "PGPASSWORD", "PGSSLPASSWORD")
_SECRET_NAME = re.compile(r"ANS_TUNE_(\w+_)?(TOKEN|PASSWORD|SECRET|KEY)(_\w+)?")
_URL_WITH_CREDENTIALS = re.compile(r"://.*@|[?&](\w*password|token)=")


def secret_names() -> list[str]:
    """Those that are set in this process."""
    return [
        name
        for name, value in os.environ.items()
        if name in _OF_THE_STORE
        or _SECRET_NAME.fullmatch(name)
        or (name.startswith("ANS_TUNE_") and _URL_WITH_CREDENTIALS.search(value))
    ]


def without_secrets(*, opens_store: bool = False) -> dict[str, str]:
    """The environment for a child process. One that `opens_store` keeps what it needs for that."""
    hidden = set(secret_names()) - set(_OF_THE_STORE if opens_store else ())
    return {name: value for name, value in os.environ.items() if name not in hidden}


def remove_secrets() -> dict[str, str]:
    """From this process's own environment. Returns them."""
    return {name: os.environ.pop(name) for name in secret_names()}


@contextlib.contextmanager
def secrets_hidden() -> Iterator[None]:
    """For processes that a library starts meanwhile, and hands our environment to."""
    removed = remove_secrets()
    try:
        yield
    finally:
        os.environ.update(removed)
