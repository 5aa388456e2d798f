"""Serving Optuna Dashboard on a store, read-only unless asked."""

import errno
import ipaddress
import json
import socket
import socketserver
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard
from optuna.exceptions import OptunaError
from optuna.storages import RDBStorage
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from ans_tune.errors import AnsTuneError, InputError

_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_SQLITE_WAIT_SECONDS = 60


def serve_dashboard(
    url: str, host: str, port: int, *, writable: bool = False, on_ready: Callable[[str], None]
) -> None:
    """Serve until Ctrl-C, whose KeyboardInterrupt is passed on. Port 0 takes any free one."""
    with open_dashboard(url, host, port, writable=writable) as server:
        on_ready(server.address)
        server.serve_forever()


@contextmanager
def open_dashboard(url: str, host: str, port: int, *, writable: bool) -> Iterator["DashboardServer"]:
    """A server that is listening, for a caller that runs `serve_forever` itself."""
    with _listen(host, port) as server, _open_storage(url) as storage:
        on_loopback = _is_loopback(server.server_name)
        server.set_app(
            _Guard(optuna_dashboard.wsgi(storage), writable, host.lower() if on_loopback else None)
        )
        yield server


class DashboardServer(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, family: socket.AddressFamily, address: Any) -> None:
        self.address_family = family
        super().__init__(address, _QuietHandler)

    @property
    def address(self) -> str:
        host = f"[{self.server_name}]" if ":" in self.server_name else self.server_name
        return f"http://{host}:{self.server_port}/"

    def server_bind(self) -> None:
        # The inherited method asks DNS for the machine's name, which can take many seconds offline.
        socketserver.TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()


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


def _listen(host: str, port: int) -> DashboardServer:
    if not 0 <= port <= 65535:
        raise InputError(f"--port {port} is out of range. Give one from 1 to 65535, or 0 for any free one.")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # IPv4 first: `localhost` often names ::1 too where IPv6 is switched off.
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return DashboardServer(family, address)
    except (OSError, ValueError) as error:
        code = error.errno if isinstance(error, OSError) else None
        if code in (errno.EADDRINUSE, errno.EACCES):
            cause = "is in use" if code == errno.EADDRINUSE else "needs more privileges"
            raise InputError(f"Port {port} {cause}. Give another --port, or 0 for any free one.") from None
        raise InputError(
            f"Cannot listen on '{host}'. Give --host an address of this machine, such as 127.0.0.1."
        ) from None


@contextmanager
def _open_storage(url: str) -> Iterator[RDBStorage]:
    options: dict[str, Any] = {"pool_pre_ping": True}
    try:
        if (parts := make_url(url)).get_backend_name() == "sqlite":
            options["connect_args"] = {"timeout": _SQLITE_WAIT_SECONDS}
            # SQLite would create the file.
            if "uri" not in parts.query and not Path(parts.database or "").is_file():
                raise InputError(f"There is no store at {parts.database}. Run a study, or give --storage.")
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
