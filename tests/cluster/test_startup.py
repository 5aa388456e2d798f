"""A private Ray's workers are forks of one process, and must be like those that Ray would start."""

import json
import os
import sys
import threading
from pathlib import Path

import pytest

from ans_tune.cli import trains_here
from ans_tune.cluster.startup import fork_server, forks
from ans_tune.cluster.worker_variables import private_ray_variables

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs another system")

WORKERS = """
import json, os, resource, signal, sys, tempfile
import psutil, ray
from ans_tune.cluster.connection import connected

def facts():
    import numpy, torch
    return {
        "is_fork": sys.orig_argv[-1].endswith("startup/fork_server.py"),
        "random": [numpy.random.rand(), torch.rand(1).item(), str(ray.put(0))],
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

soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft, 1000), hard))
with connected(None, 1):
    task = ray.remote(max_calls=1)(facts)
    found = {"first": ray.get(task.remote()), "second": ray.get(task.remote())}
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
