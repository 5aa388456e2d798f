"""The pages of a store's studies, and Optuna Dashboard behind them."""

import contextlib
import os
import shlex
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from ans_tune.errors import InputError
from ans_tune.records import Progress
from ans_tune.reports.sockets import address_of, listen
from ans_tune.store.database import Database
from ans_tune.store.reading import study_names

_LOOPBACK = "127.0.0.1"


def dashboard(
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    tls_cert: str | os.PathLike[str] | None = None,
    tls_key: str | os.PathLike[str] | None = None,
    writable: bool = False,
    storage: str | None = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Serve the pages of the store's studies until interrupted. `on_ready` is given their address.

    Visitors need a token unless `host` is loopback: ANS_TUNE_DASHBOARD_TOKEN, or else a new one, which is printed.
    With `tls_cert` and `tls_key`, which are PEM files, it serves HTTPS.
    """
    with Database(storage) as database:
        if not study_names(database):
            raise InputError(
                f"There is no study in {database.label}. Start one with `ans-tune run`, or name a store with --storage."
            )
        from ans_tune.server.http.web_server import read_certificate, url_of
        from ans_tune.server.pages.access import TOKEN_VARIABLE, dashboard_token
        from ans_tune.server.pages.local_server import serving_store

        certificate = read_certificate(tls_cert, tls_key)
        with listen(host, port) as listener:
            token = dashboard_token(listener)
            with serving_store(
                database, listener, host, writable=writable, token=token, certificate=certificate
            ) as thread:
                if token:
                    is_given = token in os.environ.get(TOKEN_VARIABLE, "")
                    print(
                        f"Sign in with the token {f'in {TOKEN_VARIABLE}' if is_given else token}", flush=True
                    )
                on_ready(url_of(listener, certificate))
                # Not `join`: interrupted, it would take the thread for ended.
                while thread.is_alive():
                    time.sleep(0.5)


@contextlib.contextmanager
def dashboard_beside(
    database: Database, port: int, on_progress: Callable[[Progress], None] | None
) -> Iterator[Callable[[Progress], None]]:
    """Takes the port at once. The callback that it yields starts to serve when the study is in the store."""
    from ans_tune.server.pages.local_server import serving_store

    with contextlib.ExitStack() as stack:
        listener, thread = stack.enter_context(listen(_LOOPBACK, port)), None

        def watch(progress: Progress) -> None:
            nonlocal thread
            if progress.status.driver and not thread:
                thread = stack.enter_context(
                    serving_store(
                        database, listener, _LOOPBACK, writable=False, last_words=_way_back(database)
                    )
                )
                notice = f"The dashboard is at {address_of(listener)} until the study ends."
                progress = replace(progress, notices=[*progress.notices, notice])
            if on_progress:
                on_progress(progress)

        yield watch


def _way_back(database: Database) -> str:
    storage = f"sqlite:///{database.file}" if database.file else database.label
    return (
        "The run has ended, and this address with it. To open these pages again: "
        f"ans-tune dashboard --storage {shlex.quote(storage)}"
    )
