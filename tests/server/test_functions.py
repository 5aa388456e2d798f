import contextlib
import json
import signal

import pytest
from rig.command import wait_for
from rig.server import Server

from ans_tune.errors import InputError
from ans_tune.server.queue.policy import Policy
from ans_tune.server.queue.server_folder import occupy
from ans_tune.server.queue.submissions import SubmissionService
from ans_tune.server.queue.supervisor import Supervisor
from ans_tune.store import queue
from ans_tune.store.database import Database

SOURCE = """
import torch
def train(trial):
    model = torch.nn.Linear(1, 1)
    for epoch in trial.epochs(model=model):
        trial.report(score=trial.params["x"] is None)
other = train
"""


@pytest.fixture
def server(tmp_path):
    options = "--allow-function", "listed:train", "--allow-model", "listed:other"
    with contextlib.closing(Server(tmp_path, *options)) as server:
        yield server


def test_a_server_runs_and_exports_a_function_only_while_it_is_listed(server):
    (server.host.folder / "listed.py").write_text(SOURCE)
    study = {"function": "listed:train", "objectives": {"score": "maximize"}, "space": {"x": ["a", None]}}
    (server.client.folder / "s.yaml").write_text(json.dumps(study | {"epochs": 2}))
    assert (
        "--allow-function"
        in server.client("submit", "s.yaml", "--set", "function=listed:other", expected=2).err
    )
    assert "x=null" in server.client("submit", "s.yaml", "--wait").out
    assert server.status("s")["task"] is None
    assert "model.safetensors" in server.client("export", "s", "-o", "best").out
    assert (server.client.folder / "best/model.safetensors").is_file()

    server.process.send_signal(signal.SIGTERM)
    server.process.finish(143)
    unlisted = Policy((), frozenset(), server.host.folder)
    with Database(server.host.storage) as database, occupy(server.home) as folder:
        service = SubmissionService(database, folder, unlisted)
        for call in (lambda: service.model("s", None, False, False), lambda: service.resume("s", None, {})):
            with pytest.raises(InputError, match="--allow-function"):
                call()
        queue.requeue(database, "s")
        with Supervisor(database, folder, 1, {}, unlisted):
            error = wait_for(lambda: queue.read_queue(database)["s"].error, "the refusal")
        assert "--allow-function" in error
