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
from ans_tune.store.reading import StoredStudy, find_entry, get_entry, read_study, study_names
from ans_tune.store.verdicts import read_confirmation
from ans_tune.studies.versus import read_versus


def read_statuses(database: Database) -> list[Status]:
    in_queue = queue.read_queue(database)
    return [_status(database, name, in_queue) for name in dict.fromkeys([*study_names(database), *in_queue])]


def read_status(database: Database, name: str, study: Study | None = None) -> Status:
    return _status(database, name, queue.read_queue(database, name), study)


def read_status_and_study(database: Database, name: str) -> tuple[Status, Study | None]:
    """Of one moment, and without curves. A study that has yet to leave the queue has only a status."""
    entry = find_entry(database, name)
    study = read_study(database, entry, ()) if entry else None
    return read_status(database, name, study), study


def stored_status(database: Database, entry: StoredStudy, study: Study | None = None) -> Status:
    """Whatever a queue says. A caller that has read the `study` hands it over."""
    study = study or read_study(database, entry, ())
    found = read_versus(database, entry) if entry.spec.versus else read_confirmation(database, entry, study)
    return replace(
        summarise(study),
        model=in_brief(read_model(database, entry)),
        verdict=found.verdict if found else None,
    )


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
    database: Database, name: str, in_queue: dict[str, queue.QueuedStudy], study: Study | None = None
) -> Status:
    queued, entry = in_queue.get(name), find_entry(database, name)
    if queued and not entry:
        counts: dict[str, int] = dict.fromkeys(STATES, 0)
        status = Status(
            name, "stopped", queued.budget, counts, 0, [], [], None, "", None, queued.task or None
        )
    else:
        status = stored_status(database, entry or get_entry(database, name), study)
    if not queued or status.driver or (entry and queued.state in ("stopped", "finished")):
        return status
    # The queue knows more only of a study that has yet to be taken up, or whose driver could not go on.
    line = _line(database, [other for other in in_queue.values() if other.server == queued.server])
    status = replace(status, out_of_time=False)
    if queued not in line:
        return replace(status, state=queued.state, error=queued.error)
    return replace(status, state="waiting", place=line.index(queued) + 1, error=None)


def _line(database: Database, of_a_server: list[queue.QueuedStudy]) -> list[queue.QueuedStudy]:
    """Those that wait. A study whose driver died with its server is the next to be started."""
    running = ((one, find_entry(database, one.name)) for one in of_a_server if one.state == "running")
    orphans = [one for one, entry in running if entry and entry.abandoned]
    return orphans + [one for one in of_a_server if one.state == "waiting"]
