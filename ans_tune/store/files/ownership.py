"""Which store a study's files belong to. A copy of a store has the same rows, and so names the same files.

The files therefore carry a mark of the store that made them. It is recognised after a move, and in a backup that has
been restored in its place. Where it cannot be told whose the files are, they are not this store's.
"""

import contextlib
import hashlib
import json
import os
import socket
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from ans_tune.errors import InputError
from ans_tune.output_files import written_aside
from ans_tune.store.database import Database
from ans_tune.store.url import DEFAULT

_STORE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_HOLDING = ("SELECT 1 FROM ans_studies WHERE uid = ?", "SELECT 1 FROM ans_queue WHERE server = ?")
_LOOPBACK = (None, "localhost", "127.0.0.1", "::1")


class Other(NamedTuple):
    """Not this store. Without a `label`, it is not known which, nor that there is one."""

    label: str | None = None


class Place(NamedTuple):
    """Where the files are: a real local `folder`, or None. The default one is named after the SQLite file."""

    folder: Path | None = None
    is_default: bool = False


def default_place(store: Path) -> str:
    return f"{store.with_suffix('')}.artifacts"


def mark_of(database: Database, place: Place) -> str:
    mark: dict[str, Any] = {"store": database.label}
    if file := database.file:
        relative = place.folder and os.path.relpath(file, place.folder)
        mark |= {"host": socket.gethostname(), "inode": _inode(file), "relative": relative}
    else:
        mark |= {"address": _address(database), **database.read(_postgres_identity)}
    return json.dumps(mark)


def short_name(database: Database) -> str:
    """Differs between a store and its copies."""
    return hashlib.sha256(mark_of(database, Place()).encode()).hexdigest()[:8]


def other_owner(database: Database, uid: str, place: Place, mark: bytes | None) -> Other | None:
    """None if the study's files are this store's. Those of earlier releases have no `mark`."""
    with contextlib.suppress(ValueError, LookupError, TypeError):  # A damaged mark says nothing.
        marked = json.loads(mark or b"")
        if not database.file:
            return None if _is_this_postgres(database, marked) else Other(marked["store"])
        if "address" in marked:
            return Other(marked["store"])
        is_here = marked["host"] == socket.gethostname()
        for path in _marked_paths(database.file, place, marked, is_here):
            if path == database.file:
                return None
            if _holds(path, uid):
                return Other(str(path))
        if is_here and marked["inode"] == _inode(database.file):
            return None
        if not place.is_default:
            return Other()
    return _by_neighbours(database.file, uid, place) if database.file else Other()


def claim_server_folder(database: Database, folder: Path, server: str) -> None:
    """A server removes uploads and replaces models by what its store says, so its folder serves one store."""
    file, place = folder / "store.owner", Place(folder.resolve())
    owner = other_owner(database, server, place, file.read_bytes() if file.exists() else None)
    if owner and owner.label and any(any(folder.glob(f"{part}/*")) for part in ("uploads", "models")):
        raise InputError(
            f"{folder} holds the uploads and models of the store {owner.label}. Serve that store, or give "
            "another --folder."
        )
    with written_aside(file) as aside:
        aside.write_text(mark_of(database, place))


def _marked_paths(store: Path, place: Place, marked: dict[str, Any], is_here: bool) -> Iterator[Path]:
    """The way from the files to their store comes first, since a project is moved or copied whole."""
    paths = [Path(marked["store"])] * is_here
    # On a disk that machines share, that way may lead each to a store of its own.
    if place.folder and marked["relative"] and (is_here or _inode(place.folder)[0] == _inode(store)[0]):
        paths.insert(0, Path(os.path.realpath(place.folder / marked["relative"])))
    return (path for path in paths if _may_use(path, place))


def _by_neighbours(store: Path, uid: str, place: Place) -> Other | None:
    """Files within the store's folder are its own, unless a store that looks as much the original has the study too."""
    if not place.folder or not place.folder.is_relative_to(store.parent):
        return Other()
    folders = [one for one in (place.folder, *place.folder.parents) if one.is_relative_to(store.parent)]
    for path in (path for folder in (*folders, Path.cwd()) for path in sorted(folder.iterdir())):
        is_lesser = path.parent == store.parent and (
            _standing(path) < _standing(store) or path.name.startswith(f"{store.name}.")
        )
        if not is_lesser and path.resolve() != store and _may_use(path, place) and _holds(path, uid):
            return Other(str(path))
    return None


def _standing(store: Path) -> tuple[bool, bool]:
    return DEFAULT.endswith(f"/{store.name}"), store.suffix in _STORE_SUFFIXES


def _may_use(store: Path, place: Place) -> bool:
    return not place.is_default or Path(os.path.realpath(default_place(store))) == place.folder


def _holds(path: Path, uid: str) -> bool:
    """Whether it has the study, or the server, of this id. A store that is locked or closed to us may."""
    if not os.path.isfile(path):  # noqa: PTH113 - `Path` raises in a closed folder
        return False
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", 1, uri=True)) as store:
            return any(store.execute(query, [uid]).fetchone() for query in _HOLDING)
    except sqlite3.Error as error:
        return error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_ERROR")


def _inode(path: Path) -> list[int]:
    return [(found := path.stat()).st_dev, found.st_ino]


def _is_this_postgres(database: Database, marked: dict[str, Any]) -> bool:
    """The same address, or the same database by another address, or one that has been renamed."""
    if marked.get("address") == _address(database):
        return True
    here = database.read(_postgres_identity)
    if not here["server"] or here["server"] != marked.get("server"):
        return False
    query, name = text("SELECT 1 FROM pg_database WHERE datname = :name"), marked["database"]
    return name == here["database"] or (
        marked["oid"] == here["oid"]
        and not database.read(lambda connection: connection.scalar(query, {"name": name}))
    )


def _address(database: Database) -> str:
    url = database.url
    host = socket.gethostname() if url.host in _LOOPBACK else url.host
    return f"{host}{url.query.get('host', '')}:{url.port or 5432}/{url.database or url.username}"


def _postgres_identity(connection: Connection) -> dict[str, Any]:
    query = """
        SELECT datname, oid, has_function_privilege('pg_control_system()', 'execute')
        FROM pg_database WHERE datname = current_database()
    """
    name, oid, may_ask = connection.execute(text(query)).one()
    # A copy of a server's files has its identifier, and on the same machine another port.
    query = "SELECT system_identifier || ':' || current_setting('port') FROM pg_control_system()"
    return {"server": may_ask and connection.scalar(text(query)), "database": name, "oid": oid}
