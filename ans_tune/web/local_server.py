"""The web server of `dashboard`, and of `run --dashboard`."""

import contextlib
import socket
import threading
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from ans_tune.ledger.database import Database
from ans_tune.web.access import LocalGuard, is_loopback
from ans_tune.web.application import open_pages
from ans_tune.web.backend import StoreBackend


def web_server(app: ASGIApp) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=5)
    )


@contextlib.contextmanager
def serving(app: ASGIApp, listener: socket.socket) -> Iterator[threading.Thread]:
    """In a thread, which leaves the signals, and a notebook's event loop, to the caller."""
    server = web_server(app)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()


@contextlib.contextmanager
def serving_store(
    database: Database, listener: socket.socket, host: str, *, writable: bool
) -> Iterator[threading.Thread]:
    local_name = host.lower() if is_loopback(listener.getsockname()[0]) else None
    with (
        open_pages(StoreBackend(database)) as pages,
        serving(LocalGuard(pages, writable, local_name), listener) as thread,
    ):
        yield thread
