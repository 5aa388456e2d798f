"""A private Ray's workers are forks of one process, and must be like those that Ray would start."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
from rig.command import wait_for

from ans_tune.cli import trains_here
from ans_tune.cluster.startup import fork_client, fork_server, forks
from ans_tune.cluster.worker_variables import private_ray_variables

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs another system")

WORKERS = """
import glob, json, os, random, resource, signal, sys, tempfile
import multiprocessing
import psutil, ray
from ans_tune.cluster.connection import connected

def facts():
    import numpy, torch
    return {
        "is_fork": sys.orig_argv[-1].endswith("startup/fork_server.py"),
        "random": [random.random(), numpy.random.rand(), torch.rand(1).item(), str(ray.put(0))],
        "alike": [
            {name: value for name, value in os.environ.items() if name != "_"},
            os.getcwd(),
            tempfile.gettempdir(),
            resource.getrlimit(resource.RLIMIT_NOFILE),
            sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
            signal.getsignal(signal.SIGCHLD),
            os.getpgid(0) == os.getpid(),
            torch.get_num_threads(),
        ],
    }

def in_parallel():
    import torch
    torch.set_num_threads(2)
    sums = [(torch.ones(400, 400) @ torch.ones(400, 400)).mean().item()]
    for way in ("fork", "spawn"):
        with multiprocessing.get_context(way).Pool(1) as pool:
            sums.append(pool.apply(sum, [[1, 2]]))
    return [*sums, os.waitstatus_to_exitcode(os.system("exit 7"))]

soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft, 1000), hard))
with connected(None, 1):
    task = ray.remote(max_calls=1)(facts)
    found = {"first": ray.get(task.remote()), "second": ray.get(task.remote())}
    found["in_parallel"] = ray.get(ray.remote(max_calls=1)(in_parallel).remote())
    (address,) = glob.glob(os.environ["RAY_TMPDIR"] + "/*/forks")
    found["folder_mode"] = os.stat(os.path.dirname(address)).st_mode & 0o777
    own = ray.remote(runtime_env={"env_vars": {"OWN": "yes"}})(lambda: (os.environ["OWN"], "torch" in sys.modules))
    found["own_environment"] = ray.get(own.remote())
    (server,) = (one for one in psutil.Process().children() if one.cmdline()[-1].endswith("startup/fork_server.py"))
    server.kill()
    while (plain := ray.get(task.remote()))["is_fork"]:  # Ray may have had one to spare.
        pass
print(json.dumps(found | {"plain": plain}))
"""


def test_a_fork_is_like_an_ordinary_worker_which_takes_its_place_where_need_be(command):
    command.forks = False
    found = json.loads(command(WORKERS, program="-c", ANS_TUNE_TOKEN="secret").out)
    assert found["first"]["is_fork"] and found["second"]["is_fork"]
    assert found["first"]["alike"] == found["plain"]["alike"]
    assert not set(found["first"]["random"]) & set(found["second"]["random"])
    assert found["own_environment"] == ["yes", False]
    assert "secret" not in found["first"]["alike"][0].values()
    assert found["in_parallel"] == [400, 3, 3, 7]
    # Whoever can reach the socket can run a program as its owner.
    assert found["folder_mode"] == 0o700


KILLED = """
import contextlib, time
import psutil, ray
from ans_tune.cluster.connection import connected

def running(script):
    for one in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            yield from [one] * (script in " ".join(one.cmdline()))

with connected(None, 2):
    (server,) = (one for one in running("startup/fork_server.py") if one.ppid() == psutil.Process().pid)
    actor = ray.remote(num_cpus=0)(type("Actor", (), {"ready": lambda self: True}))
    actors = [actor.remote()]
    ray.get(actors[0].ready.remote())
    server.suspend()  # As if it were still importing.
    clients = set(running("startup/fork_client.py"))
    while not set(running("startup/fork_client.py")) - clients:  # Ray may have had one to spare.
        actors.append(actor.remote())
        time.sleep(0.5)
    print("ready", flush=True)
    time.sleep(1000)
"""


def test_a_killed_driver_leaves_neither_its_forks_nor_a_worker_that_waited_for_one(command):
    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    command.forks = False
    driver = command.start(KILLED, program="-c")
    wait_for(lambda: driver.out or driver.poll() is not None, "a worker to wait for its fork")
    assert driver.out == "ready\n", driver.err
    family = psutil.Process(driver.pid).children(recursive=True)
    driver.kill()
    wait_for(lambda: not any(map(is_alive, family)), "Ray's processes to end", 40)
    assert list(command.ray_folder.iterdir()) == []


@pytest.mark.parametrize("ray_lives", [True, False])
def test_a_worker_that_gets_no_fork_starts_by_itself_only_if_its_ray_lives(tmp_path, ray_lives):
    line = [sys.executable, "-S", fork_client.__file__, tmp_path / "gone", "-c", "print('worker')"]
    raylet = os.getpid() if ray_lives else os.getppid()
    told = subprocess.check_output(
        [*line, "--runtime-env-hash=0"], env=os.environ | {"RAY_RAYLET_PID": str(raylet)}
    )
    assert told == b"worker\n" * ray_lives


STARTS = """
import sys
from ans_tune.cli import main
from ans_tune.cluster.startup.forks import ForkServer

start = ForkServer.__init__

def noting(self, environment):
    print("started with", environment.get("OMP_NUM_THREADS"), "secret" in environment.values(), file=sys.stderr)
    start(self, environment)

ForkServer.__init__ = noting
main()
"""


def test_a_commands_workers_come_from_the_imports_that_it_began_with(command):
    command.environment.pop("OMP_NUM_THREADS", None)
    study = command.write("s", trials=1, epochs=1)
    told = command(STARTS, "run", study, program="-c", ANS_TUNE_TOKEN="secret").err.splitlines()
    assert [line for line in told if line.startswith("started")] == ["started with None False"]


@pytest.mark.parametrize(("changed", "is_kept"), [("TMPDIR", True), ("MKL_NUM_THREADS", False)])
def test_imports_begin_again_if_they_would_see_another_environment(monkeypatch, changed, is_kept):
    for name, value in private_ray_variables().items():
        monkeypatch.setenv(name, value)
    with forks.expecting_workers():
        (early,) = forks._started_early
        monkeypatch.setenv(changed, "3")
        monkeypatch.setattr(os, "environ", forks.without_secrets())
        server = forks.fork_server()
        server.close()
    assert (server is early) == is_kept
    assert not Path(f"/proc/{early.pid}").exists()


def test_nothing_is_forked_beside_a_thread_or_an_open_gpu(monkeypatch, tmp_path):
    monkeypatch.setattr(fork_server, "_GPU_DEVICES", (str(tmp_path / "nvidia"),))
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    assert fork_server.is_safe_to_fork()
    with (tmp_path / "nvidiactl").open("w"):
        assert not fork_server.is_safe_to_fork()
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    assert not fork_server.is_safe_to_fork()


@pytest.mark.parametrize(
    ("line", "server", "expected"),
    [
        ("run s.yaml", "http://team", True),
        ("confirm s", "", True),
        ("heatmap s --fill", "", True),
        ("resume s --storage=sqlite:///s.db", "http://team", True),
        ("resume s", "http://team", False),
        ("run s.yaml --address=auto", "", False),
        ("run --help", "", False),
        ("heatmap s", "", False),
        ("status run", "", False),
        ("", "", False),
    ],
)
def test_only_a_command_that_trains_here_begins_the_workers_imports(monkeypatch, line, server, expected):
    monkeypatch.setenv("ANS_TUNE_SERVER", server)
    assert trains_here(line.split()) == expected
