"""A function, a network or a plugin that is edited while its study exists."""

import functools
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from methods import unruly

import ans_tune
from ans_tune.usercode.fingerprint import fingerprint_of_name, fingerprint_of_object

MODULE = """
import math
import os
from parts import scale as scaled

OFFSET = 1
UNUSED = 2

def train(trial):
    from package.inner import late
    return scaled(trial.params["x"]) + OFFSET + late() + math.pi

def other():
    return 3

if __name__ == "__main__":
    print(20)
"""
FILES = {
    "mine.py": MODULE,
    "parts.py": "import random\nrandom.seed(4)\ndef scale(x): return 5 * x\ndef spare(): return 6\n",
    "package/__init__.py": "",
    "package/inner.py": "from . import deep\ndef late(): return deep.VALUE\n",
    "package/deep.py": "VALUE = 7\n",
    "package/script.py": "print(8)\n",
}
LOOP = """
def train(trial):
    state = {"sum": 0.0}
    for epoch in trial.epochs(state=state):
        state["sum"] += 1 * trial.params["x"]
        trial.report(loss=state["sum"])
"""
STUDY = {"name": "s", "function": "loop:train", "objectives": {"loss": "minimize"}, "epochs": 4}
STUDY |= {"space": {"x": [1, 2, 3], "y": [0, 1]}, "search": "grid", "checkpoint_every": 0, "pack": 1}
NETWORK = """
from torch import nn
def build(width): return nn.Sequential(nn.Flatten(), nn.Linear(64, 4), nn.Dropout(0))
"""
BUILT_IN = {"name": "s", "data": {"name": "digits", "limit": 100}, "search": "grid", "epochs": 1}


@pytest.fixture(autouse=True)
def no_stale_bytecode(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def edit(file, old, new):
    text = Path(file).read_text(encoding="utf-8")
    assert old in text
    Path(file).write_text(text.replace(old, new), encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("mine.py", "def train(trial):", 'def train(\n    trial,\n):  # Why.\n    """What."""', False),
        ("mine.py", '"x"', "'x'", False),
        ("mine.py", "import math\nimport os", "import sys, math", False),
        ("mine.py", "UNUSED = 2", "UNUSED = 0", False),
        ("mine.py", "return 3", "return 0", False),
        ("mine.py", "print(20)", "print(40)", False),
        ("parts.py", "return 6", "return 0", False),
        ("package/script.py", "8", "0", False),
        ("mine.py", "OFFSET = 1", "OFFSET = 1.0", True),
        ("mine.py", "+ OFFSET", "- OFFSET", True),
        ("mine.py", "import math", "import numpy as math", True),
        ("mine.py", "scale as", "spare as", True),
        ("parts.py", "5 * x", "x", True),
        ("parts.py", "seed(4)", "seed(0)", True),
        ("package/deep.py", "7", "0", True),
    ],
)
def test_only_what_the_code_runs_counts(tmp_path, file, old, new, counts):
    (tmp_path / "package").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    before = fingerprint_of_name("mine:train", tmp_path)
    edit(tmp_path / file, old, new)
    assert (fingerprint_of_name("mine:train", tmp_path) != before) == counts


@pytest.mark.parametrize(
    ("module", "helper"),
    [
        ("import kinds\ndef train(t): return getattr(kinds, t.name)()", "def one(): return 1"),
        ("import kinds\ndef train(t): return kinds.ALL[0]()", "ALL = []\n@ALL.append\ndef one(): return 1"),
        (
            "import importlib\ndef train(t): return importlib.import_module('kinds').one()",
            "def one(): return 1",
        ),
        ("from kinds import *\ndef train(t): return one()", "def one(): return 1"),
    ],
)
def test_a_helper_counts_however_it_is_reached_and_wherever_it_lies(tmp_path, monkeypatch, module, helper):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.syspath_prepend(elsewhere)
    (tmp_path / "mine.py").write_text(module)
    (elsewhere / "kinds.py").write_text(helper)
    before = fingerprint_of_name("mine:train", tmp_path)
    edit(elsewhere / "kinds.py", "return 1", "return 2")
    assert fingerprint_of_name("mine:train", tmp_path) != before


CELL = """
RATE, ACT = np.float32(0.5), np.tanh
class Net:
    @property
    def size(self): return 3
def train(trial, a=0, b=0):
    class Inner:
        width = 4
    for step in range(2):
        if trial: continue
        a = round(a, ndigits=1)
    return ACT(RATE * Net().size * Inner.width)
train = functools.partial(train, a=1)
"""


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("b=0):", 'b=0):\n    """What."""\n    # Why.\n', False),
        ("Inner:", 'Inner:\n        """What."""', False),
        ("if trial: continue", "if (\n trial\n):\n            continue", False),
        ("0.5", "0.25", True),
        ("np.tanh", "np.sin", True),
        ("return 3", "return 2", True),
        ("width = 4", "width = 5", True),
        ("train, a=1", "train, b=1", True),
    ],
)
def test_a_notebooks_function_is_judged_alike(tmp_path, old, new, counts):
    def fingerprint(cell):
        names = {"__name__": "__main__", "np": np, "functools": functools}
        exec(cell, names)
        return fingerprint_of_object(names["train"], "__main__", tmp_path)

    assert (fingerprint(CELL) != fingerprint(CELL.replace(old, new))) == counts


@pytest.fixture
def loop(workers):
    Path("loop.py").write_text(LOOP)
    return workers


def test_complete_trials_never_compete_with_changed_code(loop):
    ans_tune.run(STUDY, trials=2)
    edit("loop.py", "    state = ", "    # A comment.\n    state = ")
    assert ans_tune.resume("s", trials=3).counts["COMPLETE"] == 3
    assert ans_tune.fork("s", "alike").counts["COMPLETE"] == 3
    edit("loop.py", "1 * ", "100 * ")
    before = ans_tune.trials("s")
    for call in (
        lambda: ans_tune.run(STUDY),
        lambda: ans_tune.resume("s", trials=4),
        lambda: ans_tune.confirm("s", seeds=2),
        lambda: ans_tune.heatmap("s", "x", "y", fill=True, seeds=1),
    ):
        with pytest.raises(ans_tune.InputError, match=r"loop:train.* has changed.*--same-scores"):
            call()
    assert (ans_tune.trials("s"), ans_tune.status("s").budget) == (before, 3)
    assert ans_tune.fork("s", "unlike").counts["COMPLETE"] == 0
    ans_tune.resume("s", same_scores=True)
    assert ans_tune.resume("s", trials=4).counts["COMPLETE"] == 4
    assert ans_tune.trials("s")[:3] == before


def test_without_a_complete_trial_all_start_again(store, loop):
    loop.stop_after(2)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(STUDY)
    assert ans_tune.status("s").epochs
    edit("loop.py", "1 * ", "100 * ")
    notices = []
    ans_tune.resume("s", on_progress=lambda progress: notices.extend(progress.notices))
    for trial in ans_tune.trials("s"):
        assert [one["loss"] for one in trial.curve] == [100 * trial.params["x"] * n for n in (1, 2, 3, 4)]
    assert "start again" in notices[0]


def test_trials_that_a_mended_function_failed_run_again(loop):
    edit("loop.py", "1 * ", "missing * ")
    with pytest.raises(ans_tune.AnsTuneError, match="Every trial has failed"):
        ans_tune.run(STUDY, trials=2)
    edit("loop.py", "missing * ", "2 * ")
    ans_tune.resume("s")
    assert [(trial.state, trial.reason) for trial in ans_tune.trials("s")] == [("COMPLETE", None)] * 2


def forget_the_fingerprints():
    with closing(sqlite3.connect("ans-tune.db")) as store, store:
        data = json.loads(store.execute("SELECT data FROM ans_studies").fetchone()[0])
        del data["code"]
        store.execute("UPDATE ans_studies SET data = ?", [json.dumps(data)])


def test_a_study_stored_without_the_fingerprint_goes_by_its_checksum_and_then_gets_one(loop):
    ans_tune.run(STUDY, trials=1)
    forget_the_fingerprints()
    edit("loop.py", "1 * ", "100 * ")
    with pytest.raises(ans_tune.InputError, match="has changed"):
        ans_tune.resume("s", trials=2)
    edit("loop.py", "100 * ", "1 * ")
    ans_tune.resume("s", trials=2)
    edit("loop.py", "    state = ", "    # A comment.\n    state = ")
    assert ans_tune.resume("s", trials=3).counts["COMPLETE"] == 3


def test_a_network_with_the_same_layers_and_other_options_has_changed(workers):
    workers.work = None
    Path("net.py").write_text(NETWORK)
    ans_tune.run(
        BUILT_IN | {"model": "net:build", "space": {"method": "none", "lr": [0.1, 0.2, 0.3]}}, trials=1
    )
    forget_the_fingerprints()
    ans_tune.resume("s", trials=2)
    edit("net.py", "Dropout(0)", "Dropout(0.95)")
    for call in (ans_tune.resume, ans_tune.confirm, lambda name: ans_tune.export(name, "model")):
        with pytest.raises(ans_tune.InputError, match=r"The model net:build.* has changed"):
            call("s")
    assert ans_tune.fork("s", "unlike").counts["COMPLETE"] == 0
    assert ans_tune.resume("s", trials=3, same_scores=True).counts["COMPLETE"] == 3


def test_a_changed_plugin_concerns_only_its_own_trials(workers):
    workers.work = None
    Path("jitter.py").write_text(unruly.EXAMPLE.read_text(encoding="utf-8"), encoding="utf-8")
    ans_tune.run(BUILT_IN | {"space": {"method": ["none", "jitter:Jitter"], "width": 4}}, trials=1)
    edit("jitter.py", "class Jitter(", "assert True\nclass Jitter(")
    assert ans_tune.resume("s", trials=2).counts["COMPLETE"] == 2
    edit("jitter.py", " * ", " * 2 * ")
    with pytest.raises(ans_tune.InputError, match=r"The method jitter:Jitter.* has changed"):
        ans_tune.resume("s")
    assert ans_tune.export("s", "model", trial=0).task == "classification"
    ans_tune.fork("s", "forked")
    assert [one.params["method"] for one in ans_tune.trials("forked") if one.epochs] == ["none"]
