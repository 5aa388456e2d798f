"""Storage URLs: what is accepted, and how one is shown without its password."""

import os
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from ans_tune.errors import InputError

DEFAULT = "sqlite:///ans-tune.db"
_DRIVERS = {"sqlite": "sqlite", "postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}
_FORMS = "Give sqlite:///FILE or postgresql://USER@HOST/DATABASE."


def parse_url(storage: str | None) -> URL:
    """The store that `storage` names, else ANS_TUNE_STORAGE, else the default. A SQLite path becomes absolute."""
    text = storage or os.environ.get("ANS_TUNE_STORAGE") or DEFAULT
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        # The text is not repeated: there is no telling which part of it is a password.
        raise InputError(f"The storage URL cannot be read. {_FORMS}") from None
    if url.password and text.count("@") > 1 + f"{url.username}".count("@"):
        raise InputError("The storage URL cannot be read. In a password, write @ as %40 and / as %2F.")
    if url.get_backend_name() not in _DRIVERS:
        raise InputError(f"A store of the kind '{url.get_backend_name()}' is not supported. {_FORMS}")
    url = url.set(drivername=_DRIVERS[url.get_backend_name()])
    if url.drivername != "sqlite":
        return url
    if url.host or url.query or url.database in (None, "", ":memory:"):
        raise InputError("A SQLite store is a file: sqlite:///relative.db or sqlite:////absolute/path.db.")
    file = Path(os.path.realpath(os.path.expanduser(url.database or "")))  # noqa: PTH111 - `Path` raises on ~nobody
    if not os.access(f"{file.parent}/.", os.X_OK):
        raise InputError(
            f"Cannot use the store {file}: its folder does not exist or is closed. Give another path."
        )
    return url.set(database=str(file))


def sqlite_file(url: URL) -> Path | None:
    return Path(url.database or "") if url.drivername == "sqlite" else None


def shown(url: URL) -> str:
    """For messages. Query parameters are left out, since they too can hold a password."""
    return str(
        sqlite_file(url) or URL.create("postgresql", url.username, None, url.host, url.port, url.database)
    )


def scrubbed(text: str, url: URL) -> str:
    secrets = [url.password, *(value for key, value in url.query.items() if "password" in key)]
    for secret in filter(None, secrets):
        text = text.replace(str(secret), "***")
    return text
