"""`serve`: the store, Ray, the queue's supervisor and the web server, started and stopped in order."""

import contextlib
import json
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from starlette.types import ASGIApp

from ans_tune.catalog.encoders import ALLOWED_VARIABLE, full_name
from ans_tune.cluster.connection import shared_cluster
from ans_tune.environment import with_variables
from ans_tune.errors import InputError
from ans_tune.reports.sockets import listen
from ans_tune.server.api.auth import team_policy
from ans_tune.server.api.page_backend import PageBackend
from ans_tune.server.api.routes import build_app
from ans_tune.server.http.guard import Guard
from ans_tune.server.http.tokens import Tokens
from ans_tune.server.http.web_server import read_certificate, url_of, web_server
from ans_tune.server.pages.application import open_pages
from ans_tune.server.queue.policy import Policy
from ans_tune.server.queue.server_folder import ServerFolder, occupy
from ans_tune.server.queue.submissions import SubmissionService
from ans_tune.server.queue.supervisor import Supervisor
from ans_tune.signals import Signals
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts, choose_place
from ans_tune.store.files.ownership import claim_server_folder
from ans_tune.store.schema import prepare
from ans_tune.workloads.planning import check_counts


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    tls_cert: str | os.PathLike[str] | None = None,
    tls_key: str | os.PathLike[str] | None = None,
    folder: str | os.PathLike[str] = "ans-tune-server",
    concurrent: int = 2,
    max_upload: int = 1000,
    allow_data: Collection[str | os.PathLike[str]] = (),
    allow_models: Collection[str] = (),
    allow_functions: Collection[str] = (),
    allow_commands: Collection[str] = (),
    allow_encoders: Collection[str] = (),
    allow_trackers: Collection[str] = (),
    workers: int | None = None,
    address: str | None = None,
    artifacts: str | os.PathLike[str] | None = None,
    storage: str | None = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Run submitted studies, `concurrent` at a time, until interrupted. `on_ready` is given the server's address.

    `max_upload` is in MB. The token is ANS_TUNE_TOKEN, or else the one in the file `token` in `folder`.
    The read-only one is ANS_TUNE_READ_TOKEN, or else the one in `read-token`. With `tls_cert` and `tls_key`,
    which are PEM files, it serves HTTPS.
    """
    check_counts(None, workers)
    if min(concurrent, max_upload) < 1:
        raise InputError("--concurrent and --max-upload must be at least 1.")
    certificate = read_certificate(tls_cert, tls_key)
    policy = Policy(
        tuple(map(_listed, allow_data)),
        frozenset(allow_models),
        Path.cwd(),
        trains_here=not address,
        functions=frozenset(allow_functions),
        commands=frozenset(map(str.strip, allow_commands)),
        trackers=frozenset(map(str.lower, allow_trackers)),
        encoders=frozenset(
            str(_real(one)) if Path(one).expanduser().is_dir() else full_name(one) for one in allow_encoders
        ),
    )
    with Signals() as signals, contextlib.ExitStack() as stack:
        # `auto` chooses an encoder only once it runs, in a process that inherits this.
        stack.enter_context(with_variables({ALLOWED_VARIABLE: json.dumps(sorted(policy.encoders))}))
        listener = stack.enter_context(listen(host, port))
        database = stack.enter_context(Database(storage))
        server_folder = stack.enter_context(occupy(_real(folder)))
        tokens = server_folder.tokens()
        place = choose_place(artifacts, None, database)
        Artifacts(place, database, "").check()
        prepare(database)
        claim_server_folder(database, server_folder.folder, server_folder.id)
        with signals.deferred():
            cluster, most_workers = stack.enter_context(shared_cluster(address, workers))
        # A study without a worker would only use up its time limit.
        concurrent = int(min(concurrent, most_workers))
        service = SubmissionService(database, server_folder, policy, place)
        app = stack.enter_context(open_site(service, server_folder, tokens, max_upload * 10**6))
        options = {"storage": database.full_url, "address": cluster, "workers": workers}
        supervisor = stack.enter_context(
            Supervisor(
                database,
                server_folder,
                concurrent,
                options | {"artifacts": artifacts and os.fspath(artifacts)},
                policy,
            )
        )
        service.has_driver = supervisor.has_driver
        on_ready(url_of(listener, certificate))
        web_server(app, certificate).run([listener])


@contextlib.contextmanager
def open_site(
    service: SubmissionService, server_folder: ServerFolder, tokens: Tokens, most_bytes: int
) -> Iterator[ASGIApp]:
    """The REST routes, our pages and Optuna Dashboard, behind the tokens."""
    app = build_app(service)
    with open_pages(PageBackend(service, server_folder), tokens) as pages:
        pages.state.recent = app.state.recent
        app.mount("/", pages)
        yield Guard(app, team_policy(tokens, most_bytes))


def _real(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 - `Path` raises on ~nobody


def _listed(path: str | os.PathLike[str]) -> Path:
    if not path or not _real(path).exists():
        raise InputError(f"--allow-data {os.fspath(path)}: there is no such file or folder.")
    return _real(path)
