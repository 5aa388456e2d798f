"""Optuna Dashboard on a store, with our figures in it."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from wsgiref.types import WSGIApplication

from ans_tune.errors import InputError
from ans_tune.ledger.database import Database
from ans_tune.ledger.reading import get_entry, study_names
from ans_tune.records import Progress, Study


def dashboard(
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    writable: bool = False,
    storage: str | None = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Serve Optuna Dashboard on the store until interrupted. `on_ready` is given its address."""
    from ans_tune.reports.pages.dashboard import DashboardServer

    with Database(storage) as database:
        if not study_names(database):
            raise InputError(
                f"There is no study in {database.label}. Start one with `ans-tune run`, or name a store with --storage."
            )
        with DashboardServer(host, port) as server, dashboard_application(database) as application:
            server.show(application, writable=writable)
            on_ready(server.address)
            server.serve_forever()


@contextlib.contextmanager
def dashboard_beside(
    database: Database, port: int, on_progress: Callable[[Progress], None] | None
) -> Iterator[Callable[[Progress], None]]:
    """Takes the port at once. The callback that it yields starts to serve when the study is in the store."""
    from ans_tune.reports.pages.dashboard import DashboardServer

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(DashboardServer("127.0.0.1", port))

        def watch(progress: Progress) -> None:
            if progress.status.driver and not server.get_app():
                server.show(stack.enter_context(dashboard_application(database)), writable=False)
                threading.Thread(target=server.serve_forever, daemon=True).start()
                stack.callback(server.shutdown)
                notice = f"The dashboard is at {server.address} until the study ends."
                progress = replace(progress, notices=[*progress.notices, notice])
            if on_progress:
                on_progress(progress)

        yield watch


def dashboard_application(database: Database) -> contextlib.AbstractContextManager[WSGIApplication]:
    from ans_tune.reports.pages.dashboard import open_application

    return open_application(database.full_url, functools.partial(_our_study, database))


def _our_study(database: Database, name: str) -> Study | None:
    from ans_tune.ledger.fills import read_with_fills

    return read_with_fills(database, get_entry(database, name)) if name in study_names(database) else None
