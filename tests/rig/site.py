"""The server's routes and pages on loopback, inside this process. A test plays the supervisor, so there is no Ray."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import httpx

import ans_tune
from ans_tune.errors import AnsTuneError
from ans_tune.reports.sockets import address_of, listen
from ans_tune.server.api.serve import open_site
from ans_tune.server.http.web_server import url_of
from ans_tune.server.pages.local_server import serving, serving_store
from ans_tune.server.queue.api_process import ANSWERING
from ans_tune.server.queue.driver_calls import driver_call
from ans_tune.server.queue.policy import Policy
from ans_tune.server.queue.server_folder import ServerFolder, occupy
from ans_tune.server.queue.submissions import SubmissionService
from ans_tune.store import queue
from ans_tune.store.database import Database
from ans_tune.store.schema import prepare
from rig.stand_ins import Workers, pretend


class CallInPlace:
    """Stands in for an `ApiProcess`, each of which would import torch again."""

    def __init__(self, call, arguments):
        function = ANSWERING.get(call) or getattr(ans_tune, call)
        self.result = lambda: function(**arguments)


@dataclass
class Site:
    url: str
    database: Database
    folder: ServerFolder
    token: str
    read_token: str
    http: httpx.Client

    def submit(self, text):
        assert (answer := self.http.post("/api/v1/studies", files={"study": ("s.yaml", text)})).is_success, (
            answer.text
        )

    def drive(self, name, work=pretend, after_report=lambda: None):
        """Run a waiting study to its end, as its driver would. A `work` of None is the real engine."""
        ticket = queue.read_queue(self.database)[name]
        call, arguments = driver_call(self.database, self.folder, ticket)
        queue.move(self.database, ticket, "waiting", "running")
        with Workers(work=work).in_place_of_ray() as workers:
            workers.after_report = after_report
            try:
                CallInPlace(call, arguments | {"storage": self.database.full_url}).result()
            except AnsTuneError as error:
                queue.move(self.database, ticket, "running", "failed", str(error))
        queue.move(self.database, ticket, "running", "finished")


@contextlib.contextmanager
def running_site(folder, storage=None, functions=(), commands=(), certificate=None):
    with contextlib.ExitStack() as stack:
        stack.enter_context(patch("ans_tune.server.queue.submissions.ApiProcess", CallInPlace))
        database = stack.enter_context(Database(storage or f"sqlite:///{folder}/ans-tune.db"))
        prepare(database)
        home, policy = (
            stack.enter_context(occupy(Path(folder, "home"))),
            Policy(
                (), frozenset(), Path(folder), functions=frozenset(functions), commands=frozenset(commands)
            ),
        )
        tokens = home.tokens()
        app = stack.enter_context(open_site(SubmissionService(database, home, policy), home, tokens, 10**7))
        listener = stack.enter_context(listen("127.0.0.1", 0))
        stack.enter_context(serving(app, listener, certificate))
        url, (token, read_token) = url_of(listener, certificate), tokens.by_role.values()
        http = httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False
        )
        yield Site(url, database, home, token, read_token, stack.enter_context(http))


@contextlib.contextmanager
def running_dashboard(storage, writable=False):
    with (
        Database(storage) as database,
        listen("127.0.0.1", 0) as listener,
        serving_store(database, listener, "127.0.0.1", writable=writable),
    ):
        yield address_of(listener)
