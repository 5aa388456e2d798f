"""What the driver of a queued study is to do."""

from pathlib import Path
from typing import Any

from ans_tune.server.queue.server_folder import ServerFolder
from ans_tune.store.database import Database
from ans_tune.store.queue import QueuedStudy
from ans_tune.store.reading import find_entry, get_entry


def driver_call(database: Database, folder: ServerFolder, queued: QueuedStudy) -> tuple[str, dict[str, Any]]:
    """An API process's call and its arguments. Once `auto` has stored its study, that alone says what is left to do."""
    entry, output = find_entry(database, queued.name), str(folder.model_of(queued.id))
    if entry and entry.auto_request:
        return "finish_auto", {
            "name": queued.name,
            "output": output,
            "overrides": queued.arguments.get("overrides", {}),
        }
    # The folder is the server's own, and SQLite gives a deleted study's id to the next one.
    own = {"output": output, "replace": True} if queued.call == "auto" else {}
    return queued.call, queued.arguments | own


def finish_auto(
    name: str,
    output: str,
    overrides: dict[str, Any],
    storage: str,
    workers: int | None = None,
    address: str | None = None,
    artifacts: str | None = None,
) -> None:
    """Unlike `resume`, it gives no more time to one that shipped its model just before its server was killed."""
    from ans_tune.automl.run import resume_auto
    from ans_tune.automl.stored_request import time_to_resume
    from ans_tune.driver.hosting import RunOptions
    from ans_tune.signals import Signals

    with Signals() as signals, Database(storage) as database:
        entry = get_entry(database, name)
        if not (entry.time and entry.time.shipped) and (given := time_to_resume(entry, None, None, {})):
            options = RunOptions(None, workers, address, artifacts, None)
            resume_auto(database, entry, given, overrides, Path(output), options, signals)
