import contextlib
import json
import re
import signal

import psutil
import pytest
from rig.command import assert_whole, wait_for
from rig.server import Server

SPACE = {"lr": {"low": 0.001, "high": 0.03}, "width": 8, "layers": 1}


@pytest.fixture
def server(tmp_path, postgres):
    with contextlib.closing(Server(tmp_path, storage=postgres.new_database())) as server:
        yield server


def test_three_studies_outlive_a_killed_driver_a_killed_server_and_a_stop(server):
    server.host.order(pause=3)
    for name in "abc":
        study = server.client.write(name, trials=6, epochs=20, search="random", space=SPACE)
        server.client("submit", study)
    assert "c: waiting at place 1, 0 of 6 trials" in server.client("status", "c").out
    wait_for(lambda: all(server.status(name)["epochs"] for name in "ab"), "two studies to share the workers")

    first, second = (server.status(name)["driver"] for name in "ab")
    psutil.Process(int(re.search(r"process (\d+)", first)[1])).kill()
    wait_for(lambda: server.status("a")["driver"] not in (None, first), "another driver")
    assert server.status("b")["driver"] == second
    assert "first use `ans-tune stop`" in server.client("resume", "b", "--trials", 9, expected=2).err

    drivers = [psutil.Process(int(server.status(name)["driver"].split()[1])) for name in "ab"]
    started = [
        one for one in psutil.Process(server.process.pid).children() if "api_process" in str(one.cmdline())
    ]
    assert len(started) == 2 and not any(server.token in str(one.environ()) for one in started)
    assert all(server.status(name)["state"] != "finished" for name in "abc")
    server.process.kill()
    wait_for(
        lambda: not any(d.is_running() and d.status() != "zombie" for d in drivers), "the drivers to die"
    )
    server.host.order()
    server.start()
    for name in "abc":
        assert server.wait_for_end(name)["state"] == "finished"
        assert_whole(server.host.trials(name), 6)

    server.host.order(pause=3)
    follower = server.client.start("resume", "a", "--trials", 8)
    wait_for(lambda: server.status("a")["counts"]["RUNNING"], "the extension")
    assert "a: stopped" in server.client("stop", "a").out
    assert "a: stopped" in follower.finish().out
    server.host.order()
    assert "outside the study's space" in server.client("enqueue", "a", "--set", "width=999", expected=2).err
    assert "a: finished, 8 of 8" in server.client("resume", "a").out
    assert json.loads(server.client("status", "--json").out) == json.loads(
        server.host("status", "--json").out
    )

    server.process.send_signal(signal.SIGTERM)
    assert "Traceback" not in server.process.finish(143).err
