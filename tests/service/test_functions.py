import contextlib
import json
import signal

import pytest
from rig.server import Server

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
    server.options = ()
    server.start()
    for answer in (server.http.get("/studies/s/model"), server.http.post("/studies/s/resume", json={})):
        assert "--allow-function" in answer.json()["detail"]
