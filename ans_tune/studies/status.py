"""How studies stand, in the store and in a server's queue, as seen from outside their drivers."""

import time
from dataclasses import replace

from ans_tune.errors import AnsTuneError
from ans_tune.records import STATES, Status, Study, Trial
from ans_tune.reports.findings.shipped import in_brief
from ans_tune.search.ranking import summarise
from ans_tune.store import queue
from ans_tune.store.database import Database
from ans_tune.store.lease import EXPIRY_SECONDS, ask_to_stop
from ans_tune.store.models import read_model
from ans_tune.store.reading import find_entry, get_entry, read_study, study_names


def read_statuses(database: Database) -> list[Status]:
    tickets = queue.read_queue(database)
    return [_status(database, name, tickets) for name in dict.fromkeys([*study_names(database), *tickets])]


def read_status(database: Database, name: str) -> Status:
    return _status(database, name, queue.read_queue(database, name))


def read_status_and_study(database: Database, name: str) -> tuple[Status, Study | None]:
    """Of one moment, and without curves. A study that has yet to leave the queue has only a status."""
    entry = find_entry(database, name)
    study = read_study(database, entry, ()) if entry else None
    return _status(database, name, queue.read_queue(database, name), study), study


def read_trials(database: Database, name: str) -> list[Trial]:
    if name in queue.read_queue(database, name) and not find_entry(database, name):
        return []
    return read_study(database, get_entry(database, name)).trials


def stop_study(database: Database, name: str) -> Status:
    """Returns once no driver holds the study."""
    read_status(database, name)
    queue.withdraw(database, name)
    deadline = time.monotonic() + 4 * EXPIRY_SECONDS
    while (entry := find_entry(database, name)) and entry.driver:
        if time.monotonic() > deadline:
            raise AnsTuneError(f"The study's driver, {entry.driver}, was asked to stop and has not yet.")
        ask_to_stop(database, entry.id)
        time.sleep(0.3)
    return read_status(database, name)


def _status(
    database: Database, name: str, tickets: dict[str, queue.QueuedStudy], study: Study | None = None
) -> Status:
    ticket, entry = tickets.get(name), find_entry(database, name)
    if ticket and not entry:
        status = Status(
            name,
            "stopped",
            ticket.budget,
            dict.fromkeys(STATES, 0),
            0,
            [],
            [],
            None,
            "",
            None,
            ticket.task or None,
        )
    else:
        entry = entry or get_entry(database, name)
        status = replace(
            summarise(study or read_study(database, entry, ())), model=in_brief(read_model(database, entry))
        )
    if not ticket or ticket.state == "stopped" or (ticket.state == "finished" and ticket.call != "auto"):
        return status
    if status.driver:
        return replace(status, state="running")
    if entry and entry.abandoned and ticket.state == "running":
        # Its server died with it, or has yet to notice. Either way it is the next to be started.
        return replace(status, state="waiting", place=1)
    ahead = [
        other for other in tickets.values() if other.state == "waiting" and other.server == ticket.server
    ]
    place = ahead.index(ticket) + 1 if ticket in ahead else None
    if place and ticket.call == "resume":
        status = replace(status, budget=ticket.budget)
    return replace(status, state=ticket.state, place=place, error=ticket.error)
