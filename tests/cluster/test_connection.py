"""What a private Ray is started with, and what is counted on a cluster. No Ray starts here."""

import tomllib
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import ray
from packaging.requirements import Requirement
from ray._private import node, utils

import ans_tune
from ans_tune.cluster import connection
from ans_tune.cluster.capacity import Capacity
from ans_tune.cluster.ray_internals import TESTED_RAY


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
