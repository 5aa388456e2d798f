"""Real clusters of several nodes on loopback."""

import contextlib
import itertools
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from rig.command import Command, assert_whole, kill_tree, wait_for
from rig.nodes import Cluster


@pytest.fixture
def command(tmp_path, postgres):
    (tmp_path / "first").mkdir()
    with contextlib.closing(Command(tmp_path, postgres.new_database())) as runner:
        yield runner


@pytest.fixture
def cluster(command):
    if [name for name, interface in psutil.net_if_stats().items() if interface.isup] != ["lo"]:
        pytest.skip(
            "a stock Ray head may query cloud metadata addresses, so loopback must be the only network"
        )
    if subprocess.run(["unshare", "--mount", "true"], check=False).returncode:
        pytest.skip("hiding files from a node needs root")
    with contextlib.closing(Cluster(command)) as started:
        yield started


def bytes_on_loopback():
    (line,) = (
        line for line in Path("/proc/net/dev").read_text().splitlines() if line.strip().startswith("lo:")
    )
    return int(line.split()[1])


def test_a_study_outlives_a_node_and_its_driver(command, cluster):
    options = ("--num-gpus=1", "--num-cpus=4")
    _, second = cluster.add_node("first", *options), cluster.add_node("second", *options)
    space = {"lr": {"low": 0.001, "high": 0.1}}
    study = command.write(
        "s", trials=12, epochs=9, pack=1, checkpoint_every=0, gpus_per_worker=1, space=space
    )

    def held_from(first):
        return {event["node"] for event in command.events("epoch") if event["epochs"][0][0] >= first}

    # However late a worker comes up, it finds a job, and is still in it when its node dies.
    command.order(hold_from=4)
    driver = command.start("run", study, "--address", cluster.address, folder=command.folder / "first")
    wait_for(lambda: held_from(4) == {"first", "second"}, "both nodes")

    starts = command.events("start")
    assert {start["gpus"] for start in starts} == {"0"}
    assert all("runtime_resources" in start["code"] for start in starts)
    for node in ("first", "second"):
        # One job for each GPU, though the node has cores for four: a job starts only after another's last epoch.
        events = [event for event in command.events() if event["node"] == node]
        assert len({event["pid"] for event in events}) == 1
        assert all(
            before.get("last") for before, after in itertools.pairwise(events) if after["event"] == "start"
        )

    kill_tree(second.pid)
    wait_for(lambda: "A job was lost" in driver.err, "the loss to be noticed")
    stored = command.epochs("s")
    command.order(hold_from=8)
    wait_for(lambda: held_from(8), "the study to go on")
    command.wait_for_epochs(driver, "s", stored + 1)
    driver.kill()
    assert not all(trial.finished for trial in command.trials("s"))
    command.order()
    (command.folder / "second").mkdir()
    resumed = command("resume", "s", "--address", cluster.address, folder=command.folder / "second")
    assert "missing" not in resumed.err
    assert_whole(command.trials("s"), 12)
    assert list((command.folder / "second").iterdir()) == []


def test_a_node_that_joins_late_is_used_and_gets_600_mb_of_data_once(command, cluster):
    rows, folder = 150_000, command.folder / "images"
    folder.mkdir()
    for split, count in (("train", rows), ("val", 100), ("test", 100)):
        images = np.resize(np.arange(251, dtype=np.uint8), count * 64 * 64)
        (folder / f"{split}-images-idx3-ubyte").write_bytes(
            struct.pack(">4I", 0x803, count, 64, 64) + images.tobytes()
        )
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 0x801, count) + bytes([0, 1]) * (count // 2)
        )
    space = {"width": 2, "layers": 1, "batch_size": 1024, "seed": [0, 1, 2, 3]}
    study = command.write(
        "s", data="images", search="grid", epochs=1, pack=1, wait_for_workers="5m", space=space
    )

    before = bytes_on_loopback()
    driver = command.start("run", study, "--address", cluster.address)
    wait_for(lambda: "waiting for a node" in driver.err or driver.poll() is not None, "the study to wait")
    # A node asks again for what has not come within 10 seconds, which a busy machine needs.
    command.environment["RAY_object_manager_pull_timeout_ms"] = "300000"
    cluster.add_node("late", "--num-cpus=2")
    driver.finish()
    assert_whole(command.trials("s"), 4)
    assert all("plasma" in start["data"] for start in command.events("start"))  # The node's one shared copy.
    assert 1 < (bytes_on_loopback() - before) / (rows * 64 * 64) < 1.9


def test_a_users_network_reaches_a_node_that_cannot_see_its_files(command, cluster):
    (command.folder / "nets").mkdir()
    (command.folder / "nets/sizes.py").write_text("FEATURES = 7")
    (command.folder / "nets/mine.py").write_text(
        "import os\nfrom torch import nn\nfrom nets import sizes\n"
        "def build():\n open('built', 'a').write(f'{os.nice(0)} ')\n"
        " return nn.Sequential(nn.Flatten(), nn.Linear(64, sizes.FEATURES))"
    )
    cluster.add_node("only", "--num-cpus=1", "--num-gpus=1")
    study = command.write("s", model="nets.mine:build", epochs=2, space={"method": "ans"})
    told = command("run", study, "--address", cluster.address, folder=command.folder / "first").err
    (written,) = command.watch.glob("ans-tune-work/**/first/built")  # The node's home.
    assert str(written.parent) in told
    assert set(written.read_text().split()) == {str(os.nice(0))}
    assert ("trains on all CPU cores" in told) != torch.cuda.is_available()
    assert_whole(command.trials("s"), 1)
    confirmed = command("confirm", "s", "--seeds", 2, "--address", cluster.address)
    assert "against the unregularised baseline" in confirmed.out
    assert "too few" not in confirmed.out


def test_a_wrong_token_is_refused_and_a_lost_head_stops_the_study_resumably(command, cluster):
    study = command.write("s", search="grid", epochs=50, checkpoint_every=0, space={"seed": [0, 1]})
    assert (
        "token" in command("run", study, "--address", cluster.address, expected=2, RAY_AUTH_TOKEN="wrong").err
    )
    cluster.add_node("only", "--num-cpus=1")
    command.order(pause=0.5)
    driver = command.start("run", study, "--address", cluster.address)
    command.wait_for_epochs(driver, "s", 4)
    kill_tree(cluster.head.pid)
    assert "ans-tune resume s" in driver.finish(1).err
    cluster.close()
    command.order()
    command("resume", "s", "--workers", 1)
    assert_whole(command.trials("s"), 2)
    assert all(command.events("start")[-1]["epochs"])
