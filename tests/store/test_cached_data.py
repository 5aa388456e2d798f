"""The saved copy of data that were given from Python is private, and goes with its last study."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from rig import encoders
from rig.samples import customers

import ans_tune
from ans_tune.sources.in_memory import save_in_cache

STUDY = {"name": "s", "epochs": 1, "trials": 1, "space": {"lr": [0.01, 0.1]}}


@pytest.fixture
def copies(workers, tmp_path, monkeypatch):
    monkeypatch.setenv("ANS_TUNE_DATA", str(tmp_path / "cache"))
    mask = os.umask(0o022)
    yield lambda: [path for path in tmp_path.glob("cache/given/*") if path.is_file()]
    os.umask(mask)


def test_it_is_private_and_lasts_as_long_as_a_fork_or_another_store_needs_it(copies, tmp_path):
    study = STUDY | {"data": customers()}
    ans_tune.run(study)
    (file,) = copies()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    ans_tune.fork("s", "fork")
    ans_tune.run(study, storage="sqlite:///other.db")
    for name in ("s", "fork"):
        assert str(file) in ans_tune.delete(name).notes[0]
    assert ans_tune.clean().removed == []
    Path("other.db").rename("moved.db")
    removal = ans_tune.delete("s", storage="sqlite:///moved.db")
    assert ([one.kind for one in removal.removed], removal.notes) == (["cached data"], [])
    assert list(file.parent.iterdir()) == []


def test_a_copy_of_the_store_leaves_it(copies, monkeypatch):
    ans_tune.run(STUDY | {"data": (np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2)})
    shutil.copy("ans-tune.db", "backup.db")
    ans_tune.delete("s", storage="sqlite:///backup.db")
    assert copies()
    monkeypatch.setenv("ANS_TUNE_DATA", "elsewhere")
    ans_tune.delete("s")
    assert not copies()


@pytest.mark.parametrize("links", [True, False])
def test_a_copied_project_keeps_the_data_when_the_original_is_deleted(copies, engine, monkeypatch, links):
    def refuse(*_):
        raise OSError(18, "Invalid cross-device link")

    if not links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    (original := Path("p").absolute()).mkdir()
    monkeypatch.chdir(original)
    ans_tune.run(STUDY | {"data": customers()})
    (kept,) = original.rglob("data-*")
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    copy = shutil.copytree(original, original.with_name("q"))
    ans_tune.delete("s")
    assert [*copies(), *original.rglob("data-*")] == []
    monkeypatch.chdir(copy)
    ans_tune.fork("s", "fork")
    ans_tune.delete("s")
    assert ans_tune.resume("fork", trials=2).finished_trials == 2
    assert len(ans_tune.export("fork", "model").predict(customers())) == len(customers())
    ans_tune.delete("fork")
    assert list(copy.rglob("data-*")) == []


def test_one_that_an_earlier_release_saved_is_made_private_and_stays(copies):
    file = Path(save_in_cache(customers())["path"])
    shutil.rmtree(f"{file}.users")
    file.chmod(0o644)
    ans_tune.run(STUDY | {"data": customers()})
    assert str(file) in ans_tune.delete("s").notes[0]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_an_arrow_table_is_saved_with_its_names(copies):
    table = pa.table({"b": [1.5, 2.5], "a": ["x", "y"]})
    assert pd.read_parquet(save_in_cache(table)["path"]).to_dict("list") == table.to_pydict()
    assert list(pd.read_parquet(save_in_cache((table, [0, 1]))["path"])) == ["b", "a", "target"]


def test_an_encoders_features_go_with_their_last_study(copies, tmp_path):
    encoders.tickets().to_csv("t.csv", index=False)
    (tmp_path / "bert").mkdir()
    data = {"path": "t.csv", "target": "topic", "encoder": str(encoders.text_encoder(tmp_path / "bert"))}
    for name in ("s", "t"):
        ans_tune.run(STUDY | {"data": data}, name=name)
    ans_tune.fork("t", "fork")
    (file,) = tmp_path.glob("cache/features/*.sqlite")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    for name in ("s", "t", "fork"):
        assert ans_tune.clean().removed == [] and file.exists()
        ans_tune.delete(name)
    assert not file.exists()


@pytest.mark.parametrize("is_killed", [False, True])
def test_one_of_no_study_lasts_as_long_as_its_process(copies, is_killed):
    code = "from ans_tune.sources.in_memory import *; print(save_in_cache(([[1]], [2])), flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        assert ans_tune.clean().removed == [] and copies()
        child.kill() if is_killed else child.communicate(b"\n")
    assert len(ans_tune.clean(dry_run=True).removed) == len(ans_tune.clean().removed) == is_killed
    assert not copies()
