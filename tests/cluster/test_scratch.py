import signal
import stat
import subprocess
import sys
from types import SimpleNamespace

import pytest
from rig.command import wait_for

import ans_tune
from ans_tune.cluster import scratch
from ans_tune.cluster.scratch import check_temp_folder, scratch_folder


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A long TMPDIR, with somebody else's file in it."""
    (folder := tmp_path / ("long" * 30)).mkdir()
    (folder / "theirs").touch()
    monkeypatch.setenv("TMPDIR", str(folder))
    for variable in ("RAY_TMPDIR", "ANS_TUNE_KEEP_TEMP"):
        monkeypatch.delenv(variable, raising=False)
    return folder


def test_a_long_temp_folder_holds_the_files_and_is_reached_by_a_short_path(root):
    assert str(root) in check_temp_folder()
    with scratch_folder() as made:
        (made.path / "log").touch()
        assert len(str(made.path)) < 36 and made.path.resolve().parent == root.resolve()
        assert stat.S_IMODE(made.path.stat().st_mode) == 0o700
    assert [path.name for path in root.iterdir()] == ["theirs"] and not made.path.is_symlink()


def test_the_folder_and_the_named_processes_go_when_their_owner_is_killed(root):
    program = """
import os, sys
from ans_tune.cluster.scratch import scratch_folder
with scratch_folder() as made:
    made.end_with_it([int(sys.argv[1])])
    os.killpg(0, 9)
"""
    with subprocess.Popen(["sleep", "60"]) as named, subprocess.Popen(["sleep", "60"]) as other:
        owner = subprocess.run([sys.executable, "-c", program, str(named.pid)], start_new_session=True)
        assert owner.returncode == named.wait() == -signal.SIGKILL
        wait_for(lambda: list(root.iterdir()) == [root / "theirs"], "the folder to go")
        assert other.poll() is None
        other.kill()


def test_a_temp_folder_that_cannot_be_written_is_named(root, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(root / "theirs"))
    with pytest.raises(ans_tune.InputError, match=r"theirs.*Set RAY_TMPDIR"):
        check_temp_folder()


def test_a_long_temp_folder_that_cannot_be_linked_to_is_named(root, monkeypatch):
    monkeypatch.setattr(scratch, "_SHORT_ROOT", root / "missing")
    with pytest.raises(ans_tune.InputError, match=r"too long.*Set TMPDIR to a path of at most 17"):
        check_temp_folder()
    assert list(root.iterdir()) == [root / "theirs"]


def test_a_full_temp_folder_is_named_at_the_start_and_later(root, monkeypatch):
    with scratch_folder() as made:
        made.check_room()
        monkeypatch.setattr(scratch.shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=4096))
        for check in (made.check_room, check_temp_folder):
            with pytest.raises(ans_tune.AnsTuneError, match=r"longlong is full.*set TMPDIR"):
                check()
