"""The web server of `dashboard`, and of `run --dashboard`."""

import contextlib
import socket
import threading
from collections.abc import Iterator

from starlette.types import ASGIApp

from ans_tune.server.http.guard import Guard
from ans_tune.server.http.web_server import Certificate, web_server
from ans_tune.server.pages.access import dashboard_policy
from ans_tune.server.pages.application import open_pages
from ans_tune.server.pages.backend import StoreBackend
from ans_tune.server.pages.closing import WithClosing
from ans_tune.store.database import Database


@contextlib.contextmanager
def serving(
    app: ASGIApp, listener: socket.socket, certificate: Certificate | None = None
) -> Iterator[threading.Thread]:
    """In a thread, which leaves the signals, and a notebook's event loop, to the caller."""
    server = web_server(app, certificate)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()


@contextlib.contextmanager
def serving_store(
    database: Database,
    listener: socket.socket,
    host: str,
    *,
    writable: bool,
    token: str | None = None,
    certificate: Certificate | None = None,
    last_words: str | None = None,
) -> Iterator[threading.Thread]:
    """With `last_words`, open pages are brought up to date at the end, and then show those."""
    policy = dashboard_policy(host, listener.getsockname()[1], token, writable=writable)
    with open_pages(StoreBackend(database), policy.tokens) as pages:
        closing = WithClosing(pages, last_words) if last_words else None
        with serving(Guard(closing or pages, policy), listener, certificate) as thread:
            try:
                yield thread
            finally:
                if closing:
                    closing.close()
