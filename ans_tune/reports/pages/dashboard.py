"""Serving Optuna Dashboard on a store, read-only unless asked."""

import ipaddress
import json
import socketserver
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard
from optuna.exceptions import OptunaError
from optuna.storages import RDBStorage
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from ans_tune.errors import AnsTuneError
from ans_tune.records import Study
from ans_tune.reports.pages.dashboard_figures import WithFigures
from ans_tune.reports.sockets import address_of, listen

_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_SQLITE_WAIT_SECONDS = 60


@contextmanager
def open_application(url: str, read: Callable[[str], Study | None]) -> Iterator[WSGIApplication]:
    """`read` gives the study of a name, or None if it is not ours."""
    # Every conditional space sets this off, each time that a page asks for the importances.
    warnings.filterwarnings("ignore", "Some regimes for parameter")
    with _open_storage(url) as storage:
        yield WithFigures(optuna_dashboard.wsgi(storage), read)


class DashboardServer(socketserver.ThreadingMixIn, WSGIServer):
    """Listens from the start, and answers once it has been given something to `show`."""

    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        listener = listen(host, port)
        # Its own binding would ask DNS for the machine's name, which can take many seconds offline.
        super().__init__(listener.getsockname()[:2], _QuietHandler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.address, self._host = listener, address_of(listener), host.lower()
        self.server_name, self.server_port = listener.getsockname()[:2]
        self.setup_environ()

    def show(self, application: WSGIApplication, *, writable: bool) -> None:
        self.set_app(_Guard(application, writable, self._host if _is_loopback(self.server_name) else None))


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """An open page polls the server every few seconds; nobody wants to read that."""


class _Guard:
    """Refuses what the user did not ask for. `local_name` is the host, when that is a loopback one."""

    def __init__(self, application: WSGIApplication, writable: bool, local_name: str | None) -> None:
        self._application = application
        self._writable = writable
        self._local_name = local_name

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        reason = self._refusal(environ)
        if reason is None:
            return self._application(environ, start_response)
        # Optuna Dashboard shows the user the `reason` of a failed request.
        start_response("403 Forbidden", [("Content-Type", "application/json")])
        return [json.dumps({"reason": reason}).encode()]

    def _refusal(self, environ: WSGIEnvironment) -> str | None:
        host = environ.get("HTTP_HOST", "localhost")
        # A web site can point its own name at 127.0.0.1, and would then be allowed to read the answers.
        if self._local_name and not ((name := _host_name(host)) == self._local_name or _is_loopback(name)):
            return "This dashboard answers only as localhost. Use the address that it printed."
        if environ["REQUEST_METHOD"] in _READING_METHODS:
            return None
        if not self._writable:
            return "This dashboard is read-only. Start it with --writable to change studies."
        if "HTTP_ORIGIN" in environ and environ["HTTP_ORIGIN"].partition("://")[2] != host:
            return "Only the dashboard's own pages may change studies."
        return None


@contextmanager
def _open_storage(url: str) -> Iterator[RDBStorage]:
    options: dict[str, Any] = {"pool_pre_ping": True}
    try:
        if make_url(url).get_backend_name() == "sqlite":
            options["connect_args"] = {"timeout": _SQLITE_WAIT_SECONDS}
        storage = RDBStorage(url, engine_kwargs=options, skip_table_creation=True)
    except (SQLAlchemyError, OptunaError, ImportError, RuntimeError, ValueError) as error:
        # The error's own words may quote the URL, password and all.
        raise AnsTuneError(
            f"The dashboard cannot open the store ({type(error).__name__}). `ans-tune status` says why."
        ) from None
    try:
        yield storage
    finally:
        storage.engine.dispose()


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
