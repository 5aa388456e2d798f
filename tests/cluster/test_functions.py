"""A user's own function on real workers."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from rig.command import assert_whole, curves
from rig.nodes import Cluster
from rig.stand_ins import Workers

import ans_tune

LOOP = """
import os, time, torch, ans_tune
from torch import nn

def train(trial):
    from parts.rows import load
    (x, y), (held_x, held_y) = load()
    model = nn.Sequential(
        nn.Conv2d(1, trial.params["channels"], 3, stride=2), nn.ReLU(), nn.Flatten(), nn.Dropout(0.2),
        nn.Linear(trial.params["channels"] * ((x.shape[-1] - 1) // 2) ** 2, 10),
    )
    optimizer = torch.optim.AdamW(model.parameters(), trial.params["lr"])
    for epoch in trial.epochs(model=model, optimizer=optimizer):
        print("epoch", epoch, "on", os.environ.get("NODE_NAME"))
        time.sleep(float(os.environ.get("PAUSE", 0)))
        model.train()
        for batch in torch.randperm(len(y)).split(100):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimizer.step()
        trial.report(**ans_tune.scores(model.eval()(held_x).softmax(1), held_y))
"""
ROWS = """
import torch
def load():
    x = torch.randn(400, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    y = (x[:, 0, :4].mean((1, 2)) > 0).long()
    return (x[:300], y[:300]), (x[300:], y[300:])
"""
SCRIPT = """
import os, pathlib, time
import ans_tune, sibling

OFFSET = 10

def train(trial):
    print("trying", trial.params["kind"])
    if trial.params["kind"] == "hangs":
        time.sleep(1e6)
    if trial.params["kind"] == "raises":
        sibling.fail()
    if trial.params["kind"] == "lacks memory":
        with open("pids", "a") as pids: print(os.getpid(), os.nice(0), file=pids)
        if len(pathlib.Path("pids").read_text().splitlines()) == 1: raise MemoryError
    return OFFSET + float(pathlib.Path("number.txt").read_text()) + sibling.beside()

space = {"kind": ["works", "hangs", "raises", "works too", "lacks memory"]}
study = {"name": "s", "function": train, "objectives": {"n": "maximize"}, "search": "grid", "space": space}
ans_tune.run(study | {"trial_time_limit": 4}, workers=1)
"""
SIBLING = """
import pathlib
def beside(): return float(pathlib.Path(__file__).with_name("number.txt").read_text())
def fail(): raise KeyError("no such layer")
"""


def write_study(folder, rows=ROWS, **keys):
    (folder / "parts").mkdir()
    (folder / "parts/rows.py").write_text(rows)
    (folder / "mine.py").write_text(LOOP)
    space = {"lr": {"low": 1e-4, "high": 0.1, "log": True}, "channels": [2, 4, 8, 16]}
    study = {
        "function": "mine:train",
        "objectives": ["accuracy", "ece"],
        "checkpoint_every": 0,
        "space": space,
    }
    (folder / "s.yaml").write_text(json.dumps(study | keys))


def kill_and_resume_on_another_node(command, trials):
    """Returns the trials that were under way, with the epochs that they had reached."""
    driver = command.start("run", "s.yaml", "--workers", 1, PAUSE="0.4")
    command.wait_for_epochs(driver, "s", 5)
    driver.kill()
    driver.wait()
    begun = {
        trial.number: trial.epochs for trial in command.trials("s") if trial.epochs and not trial.finished
    }
    with contextlib.closing(Cluster(command)) as cluster:
        cluster.add_node("second", "--num-cpus=1")
        command("resume", "s", "--address", cluster.address)
    assert_whole(command.trials("s"), trials)
    return begun


def test_a_killed_study_goes_on_as_if_calm_on_a_node_without_the_code(command, sqlite, monkeypatch):
    if [name for name, interface in psutil.net_if_stats().items() if interface.isup] != ["lo"]:
        pytest.skip(
            "a stock Ray head may query cloud metadata addresses, so loopback must be the only network"
        )
    if subprocess.run(["unshare", "--mount", "true"], check=False).returncode:
        pytest.skip("hiding files from a node needs root")
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_study(command.folder, trials=12, epochs=10)
    begun = kill_and_resume_on_another_node(command, 12)
    with Workers().in_place_of_ray():
        calm = ans_tune.run("s.yaml", name="calm")
    assert calm.counts["PRUNED"]
    assert curves(command.trials("s")) == curves(ans_tune.trials("calm"))
    assert begun
    for number, epochs in begun.items():
        logs = "".join(log.read_text() for log in Path().glob(f"*.artifacts/*/trial-{number}.log"))
        assert f"epoch {epochs} on second" not in logs
    assert any("on second" in log.read_text() for log in Path().glob("*.artifacts/*/*.log"))
    assert len(ans_tune.heatmap("s", "lr", "channels", epoch=3).cells) > 4


def test_a_scripts_function_finds_its_files_and_one_that_hangs_fails_alone(command):
    for name, text in {"script.py": SCRIPT, "sibling.py": SIBLING, "number.txt": "1"}.items():
        (command.folder / name).write_text(text)
    assert command(program="script.py").out == ""
    works, hangs, raises, works_too, retried = command.trials("s")
    assert works.metrics["n"] == works_too.metrics["n"] == retried.metrics["n"] == 12
    first, second = map(str.split, (command.folder / "pids").read_text().splitlines())
    assert first[0] != second[0] and int(first[1]) == int(second[1]) == os.nice(0)
    assert hangs.reason == "ran past the time limit of 4 s"
    assert 'script.py", line 12, in train\n    sibling.fail()' in raises.reason
    for trial in (works, hangs):
        (log,) = command.folder.glob(f"*.artifacts/*/trial-{trial.number}.log")
        assert log.read_text() == f"trying {trial.params['kind']}\n"
    assert "script or a notebook" in command("confirm", "s", expected=2).err
