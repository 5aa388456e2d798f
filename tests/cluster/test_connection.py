"""What a private Ray is started with, and what is counted on a cluster. No Ray starts here."""

import os
import tomllib
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import ray
from packaging.requirements import Requirement
from ray._private import node, utils

import ans_tune
from ans_tune.cluster import connection, gpu_probe
from ans_tune.cluster.capacity import Capacity
from ans_tune.cluster.ray_internals import TESTED_RAY
from ans_tune.cluster.worker_variables import variables_to_send


@pytest.fixture
def mac(monkeypatch):
    """Stands in for Ray on Apple silicon with 8 cores, where it declares a GPU unless it is told not to."""
    resources = {}

    def init(num_cpus, num_gpus=None, **_):
        resources.update({"CPU": num_cpus or 8} | ({} if num_gpus == 0 else {"GPU": 1}))

    monkeypatch.setattr(connection, "sys", MagicMock(platform="darwin"))
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": resources}])
    monkeypatch.setattr(ray, "cluster_resources", lambda: resources)
    monkeypatch.setattr(ray, "get_runtime_context", MagicMock())
    monkeypatch.setattr(connection, "_agents", list)
    return resources


def capacity():
    return Capacity(None, None, 0, on_silence=print)


def test_a_private_ray_on_apple_silicon_trains_on_every_core(mac):
    with connection.shared_cluster(None, None) as (_, most_workers):
        assert (most_workers, capacity().available, capacity().gpus) == (8, 8, 0)


@pytest.mark.parametrize(
    ("chip", "workers"), [("M1", 16), ("M3-Max", 16), ("Apple-Silicon", 16), ("M60", 2), ("H100", 2)]
)
def test_joined_nodes_train_on_their_cores_only_if_their_gpu_is_apples(monkeypatch, chip, workers):
    resources = {"CPU": 8, "GPU": 1, f"accelerator_type:{chip}": 1}
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": resources}] * 2)
    assert capacity().available == workers


@pytest.mark.parametrize(("owner", "name"), [(node.Node, "start_api_server"), (utils, "get_entrypoint_name")])
def test_a_ray_that_lacks_a_part_which_we_replace_is_never_started(mac, monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    with (
        pytest.raises(ans_tune.AnsTuneError, match=f"no `{name}`.*pip install"),
        connection.connected(None, 1),
    ):
        pass
    assert mac == {}


def test_a_ray_that_times_out_as_it_starts_gives_a_message(mac, monkeypatch):
    monkeypatch.setattr(ray, "init", MagicMock(side_effect=Exception("The current node timed out.\nMore.")))
    with (
        pytest.raises(ans_tune.AnsTuneError, match=r"could not start.*timed out\.\).*again"),
        connection.connected(None, 1),
    ):
        pass


def test_only_the_tested_ray_can_be_installed():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (allowed,) = (one.specifier for one in map(Requirement, project["dependencies"]) if one.name == "ray")
    assert [f"2.{minor}" for minor in range(200) if f"2.{minor}" in allowed] == [TESTED_RAY]
    assert ray.__version__ in allowed


@pytest.mark.parametrize(
    ("share", "workers"), [(0.4, 4), (0.5, 4), (0.6, 2), (0.1, 20), (1 / 3, 6), (1, 2), (0, 8)]
)
def test_a_worker_takes_its_share_from_one_gpu(monkeypatch, share, workers):
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": {"CPU": 8, "GPU": 2}}])
    assert Capacity(share, None, 0, on_silence=print).available == workers


@pytest.mark.parametrize(
    ("asked", "faults", "workers"),
    [(None, ["too old", "too old"], 16), (None, ["too old", None], 2), (1, ["too old", "too old"], 2)],
)
def test_all_cores_train_if_torch_can_use_no_gpu_and_none_was_asked_for(monkeypatch, asked, faults, workers):
    node = {"Alive": True, "NodeID": ray.NodeID.from_random().hex(), "Resources": {"CPU": 8, "GPU": 1}}
    monkeypatch.setattr(ray, "nodes", lambda: [node] * 2)
    monkeypatch.setattr(gpu_probe.ray, "remote", MagicMock())
    monkeypatch.setattr(gpu_probe.ray, "get", MagicMock(side_effect=faults))
    notices = []
    with Capacity(asked, None, 0, on_silence=print, tell=notices.append) as found:
        assert (found.available, found.gpus) == (workers, workers == 2)
    assert ["too old" in notice for notice in notices] == [True] * (workers == 16)


def test_a_private_ray_starts_with_our_variables_and_any_other_is_sent_them(mac, monkeypatch):
    for name in ("RAY_worker_niceness", "TORCH_DISABLE_NATIVE_JIT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ANS_TUNE_READ_TOKEN", "secret")
    inherited, ours = {}, {"RAY_worker_niceness": "0", "TORCH_DISABLE_NATIVE_JIT": "1"}
    monkeypatch.setattr(ray, "init", lambda **_: inherited.update(os.environ))
    with connection.connected(None, 1):
        assert variables_to_send() == {} and os.environ["ANS_TUNE_READ_TOKEN"] == "secret"
    assert inherited.items() >= ours.items() and "ANS_TUNE_READ_TOKEN" not in inherited
    assert variables_to_send().items() >= (ours | {"ANS_TUNE_READ_TOKEN": ""}).items()
