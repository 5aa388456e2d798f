"""The real command on its own private Ray."""

import contextlib
import re
import shutil
import sys
from unittest.mock import patch

import pytest
from rig.command import Command, assert_whole, curves
from rig.postgres import PASSWORD, free_port

import ans_tune

ALL_METHODS = {"method": ["none", "dropout", "ans", "depth"], "width": 16, "depth.truncation": 3}


def test_a_run_stays_on_loopback_prints_only_its_own_lines_and_shows_no_password(tmp_path, postgres, workers):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    url = postgres.new_database()
    trace = ["strace", "-f", "-qq", "--seccomp-bpf", "--trace=bind,connect,sendto", "-s0", "-o", "calls"]
    secrets = dict.fromkeys(["PGPASSWORD", "ANS_TUNE_DB_PASSWORD", "AWS_SECRET_ACCESS_KEY"], PASSWORD)
    with contextlib.closing(Command(tmp_path, url)) as command:
        study = command.write(
            "s", trials=14, epochs=9, space=ALL_METHODS | {"lr": {"low": 1e-4, "high": 0.1, "log": True}}
        )
        with patch.object(command, "forks", False):
            run = command(
                "run",
                study,
                "--workers",
                1,
                "--storage",
                url,
                prefix=trace,
                ANS_TUNE_KEEP_TEMP="1",
                **secrets,
            )

        calls = re.findall(
            r'(bind|connect|sendto)\(.*AF_INET.*?htons\((\d+)\).*?"(.*?)"', (tmp_path / "calls").read_text()
        )
        assert {call for call, _, _ in calls} >= {"bind", "connect"}
        assert {address for _, _, address in calls} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
        assert run.out.startswith("s: finished, 14 of 14 trials") and "ans-tune report s" in run.out
        assert all(line.startswith("s: ") for line in run.err.splitlines())
        assert_whole(command.trials("s"), 14)

        assert "--storage postgresql://team@127.0.0.1" in run.out
        runs = [run, command("report", "s"), command("status", "s")]
        assert not any(PASSWORD in one.out + one.err for one in runs)
        files = [
            path for folder in (tmp_path, command.ray_folder) for path in folder.rglob("*") if path.is_file()
        ]
        assert "raylet.out" in {path.name for path in files}
        assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []

        # The same file under another name, here without Ray, gives the same trials and the same pruning.
        workers.work = None
        ans_tune.run(study, name="again", storage=url)
        assert curves(command.trials("again")) == curves(command.trials("s"))


def test_a_run_leaves_nothing_in_a_long_temp_folder_and_ignores_a_socks_proxy(command):
    (temp := command.folder / ("long" * 30)).mkdir()
    (command.folder / "mine.py").write_text("from torch import nn\ndef build(): return nn.Flatten()")
    study = command.write("s", model="mine:build", trials=1, epochs=1, space={"method": "none"})
    del command.environment["RAY_TMPDIR"]
    command("run", study, "--workers", 1, TMPDIR=str(temp), ALL_PROXY=f"socks5://127.0.0.1:{free_port()}")
    assert_whole(command.trials("s"), 1)
    assert list(temp.glob("ans-tune-*")) == []


def test_a_terminal_gets_a_live_display(command):
    study = command.write(
        "s", trials=6, epochs=6, pack=1, pruning=False, space={"lr": {"low": 0.001, "high": 0.1}}
    )
    command.order(pause=0.2)
    terminal = [sys.executable, "-c", "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]))"]
    screen = command(
        "run", study, "--workers", 1, prefix=terminal, TERM="xterm", COLUMNS="100", LINES="40"
    ).out
    during, _, after = screen.rpartition("s: finished")
    assert "\x1b[2K" in during and "left" in during and "Accuracy" in during
    assert "Best, by the least error + ECE" in after
    assert list(command.ray_folder.iterdir()) == []


def test_a_missing_gpu_is_named_and_nothing_is_stored(command):
    refused = command("run", "quickstart", "--set", "gpus_per_worker=1", expected=2, CUDA_VISIBLE_DEVICES="")
    assert re.search(
        r"needs 1 GPU, and the cluster has 0 GPUs and \d+ CPU cores.*wait_for_workers", refused.err
    )
    assert list(command.folder.iterdir()) == []


def test_a_study_whose_trials_all_diverge_exits_with_the_cause(command):
    study = command.write("s", trials=200, space={"optimizer": "sgd", "lr": {"low": 1e20, "high": 1e30}})
    assert "diverged in epoch 1" in command("run", study, "--workers", 1, expected=1).err
    assert 12 <= len(command.trials("s")) < 40


def test_a_hung_worker_and_a_dead_one_are_replaced(command):
    study = command.write(
        "s",
        search="grid",
        epochs=3,
        pack=1,
        trial_time_limit=6,
        checkpoint_every=0,
        space={"seed": [0, 1, 2]},
    )
    command.order(hang_once=0, crash_once=2)
    told = command("run", study, "--workers", 1).err
    assert "it hung" in told and "its worker died with exit code 1" in told
    assert_whole(command.trials("s"), 3)
    assert len({event["pid"] for event in command.events()}) == 3


def test_a_worker_does_not_grow_over_hundreds_of_trials(command):
    study = command.write(
        "s",
        search="random",
        trials=200,
        epochs=1,
        pack=2,
        space={"width": 512, "lr": {"low": 1e-4, "high": 1e-2}},
    )
    command("run", study, "--workers", 1)
    early, late = (command.events("start")[jobs] for jobs in (15, 90))
    assert early["pid"] == late["pid"]
    assert late["own_bytes"] - early["own_bytes"] < 150e6  # Each trial in between holds 9 MB while it trains.


def test_a_program_runs_several_studies_also_on_a_ray_of_its_own(command):
    program = """
import sys, time, ray, ans_tune
from ans_tune.cluster.connection import connected

def run(name):
    print(ans_tune.run({"name": name, "data": "digits", "trials": 2, "epochs": 1}, workers=1, storage="sqlite:///x.db").state)

run("private")
assert "ray.air.integrations.mlflow" not in sys.modules
with connected(None, 1):
    run("first")
    run("second")
    while not ray.available_resources().get("CPU"):  # The workers are given back.
        time.sleep(0.1)
"""
    assert command(program, program="-c").out.split() == ["finished"] * 3
