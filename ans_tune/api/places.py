"""Where a call's work is done, and where its files go."""

import os
from typing import TYPE_CHECKING

from ans_tune.errors import InputError

if TYPE_CHECKING:
    from ans_tune.client import Client


def remote(server: str | None, storage: str | None, **local_only: object) -> "Client | None":
    """The server that the call is for, if it is for one."""
    if not (address := server or (not storage and os.environ.get("ANS_TUNE_SERVER"))):
        return None
    if given := [name for name, value in {"storage": storage, **local_only}.items() if value is not None]:
        raise InputError(
            f"--{given[0]} is for a study that runs here, and a server has its own. Leave it out, or leave out "
            "--server and ANS_TUNE_SERVER."
        )
    from ans_tune.client import Client

    return Client(address)


def file_name(name: str) -> str:
    return "".join(letter if letter.isalnum() or letter in "-_" else "_" for letter in name)[:60]
