"""The real command on its own private Ray."""

import re
import shutil
import subprocess
import sys

import psutil
import pytest
from rig.command import Command, assert_whole, curves, wait_for
from rig.postgres import PASSWORD, free_port

import ans_tune

ALL_METHODS = {"method": ["none", "dropout", "ans", "depth"], "width": 16, "depth.truncation": 3}


def test_a_default_run_stays_on_loopback_and_prints_only_its_own_lines(command, workers):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    study = command.write(
        "s", trials=14, epochs=9, space=ALL_METHODS | {"lr": {"low": 1e-4, "high": 0.1, "log": True}}
    )
    trace = [
        "strace",
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-e",
        "trace=bind,connect,sendto",
        "-s",
        "0",
        "-o",
        "calls",
    ]
    result = command("run", study, "--workers", 1, prefix=trace)

    calls = re.findall(
        r'(bind|connect|sendto)\(.*AF_INET.*?htons\((\d+)\).*?"(.*?)"', (command.folder / "calls").read_text()
    )
    assert {call for call, _, _ in calls} >= {"bind", "connect"}
    assert {address for _, _, address in calls} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert result.out.startswith("s: finished, 14 of 14 trials") and "ans-tune report s" in result.out
    assert all(line.startswith("s: ") for line in result.err.splitlines())
    assert_whole(command.trials("s"), 14)
    assert list(command.ray_folder.iterdir()) == []

    # The same file under another name, here without Ray, gives the same trials and the same pruning.
    workers.work = None
    ans_tune.run(study, name="again")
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


def test_the_password_reaches_no_output_report_or_ray_folder(tmp_path, postgres):
    url = postgres.new_database()
    command = Command(tmp_path, url)
    try:
        study = command.write("s", trials=2, epochs=2)
        secrets = dict.fromkeys(["PGPASSWORD", "ANS_TUNE_DB_PASSWORD", "AWS_SECRET_ACCESS_KEY"], PASSWORD)
        runs = [
            command("run", study, "--workers", 1, "--storage", url, ANS_TUNE_KEEP_TEMP="1", **secrets),
            command("report", "s"),
            command("status", "s"),
        ]
        assert "--storage postgresql://team@127.0.0.1" in runs[0].out
        assert not any(PASSWORD in run.out + run.err for run in runs)
        files = [
            path for folder in (tmp_path, command.ray_folder) for path in folder.rglob("*") if path.is_file()
        ]
        assert "raylet.out" in {path.name for path in files}
        assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []
    finally:
        command.close()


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
    driver, sizes = command.start("run", study, "--workers", 1), []
    for jobs in (15, 90):
        started = wait_for(lambda: len(events := command.events("start")) >= jobs and events, "jobs")  # noqa: B023
        worker = psutil.Process(started[-1]["pid"]).memory_info()
        sizes.append(worker.rss - worker.shared)
    driver.finish()
    assert sizes[1] - sizes[0] < 150e6  # Each trial in between holds 9 MB while it trains.


def test_a_program_runs_several_studies_also_on_a_ray_of_its_own(command):
    program = """
import time, ray, ans_tune
from ans_tune.cluster.connection import connected

def run(name):
    print(ans_tune.run({"name": name, "data": "digits", "trials": 2, "epochs": 1}, workers=1, storage="sqlite:///x.db").state)

run("private")
with connected(None, 1):
    run("first")
    run("second")
    while not ray.available_resources().get("CPU"):  # The workers are given back.
        time.sleep(0.1)
"""
    options = {"cwd": command.folder, "env": command.environment, "timeout": 200}
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True, **options).split()
        == ["finished"] * 3
    )
