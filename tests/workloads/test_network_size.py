import itertools
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import ans_tune
from ans_tune.catalog.backbones import BACKBONES
from ans_tune.catalog.methods import METHODS
from ans_tune.catalog.settings import completed
from ans_tune.methods import NETWORKS
from ans_tune.methods.base import Blueprint
from ans_tune.models.user_survey import survey
from ans_tune.models.weight_count import count_weights

HUGE = {"width": 16384, "layers": 256}
LARGE = {"name": "s", "data": "digits", "trials": 1, "epochs": 1, "space": {"width": 4096, "layers": 8}}
NETWORK = """
import torch
from torch import nn

def build(width, layers):
    return [nn.Sequential(nn.Flatten(), nn.LazyLinear(width)), *(nn.Linear(width, width) for _ in range(layers))]

def needs_values(width, layers):
    torch.ones(1).item()
    return build(width, layers)
"""


@pytest.fixture
def one_gib(monkeypatch):
    for module in ("workloads.planning", "driver.hosting"):
        monkeypatch.setattr(f"ans_tune.{module}.machine_memory", lambda: 2**30)


@pytest.mark.parametrize("model", [*BACKBONES, "sized:build"])
def test_the_count_is_that_of_the_built_network(model, tmp_path):
    (tmp_path / "sized.py").write_text(NETWORK)
    shape, others = (3, 20, 12), {"bins": 3, "stem": "7x7", "batch_norm": True, "ans.channels": True}
    for method, (outputs, changes) in itertools.product(METHODS, [(1, {}), (7, others)]):
        settings = completed({"method": method, "optimizer": "adamw", "width": 5} | changes)
        size = 5, settings.get("layers", 1)
        own = None if model in BACKBONES else survey(model, str(tmp_path), shape, [size], 10**6)[size].outline
        with torch.device("meta"):
            network = NETWORKS[method](Blueprint(model, shape, outputs, 100, settings))
        built = sum(parameter.numel() for parameter in network.parameters())
        assert count_weights(model, shape, outputs, settings, own) == built, settings


@pytest.mark.parametrize(
    ("model", "space"),
    [
        ("mlp", HUGE),
        ("cnn", {"width": [8, 16384], "layers": {"low": 1, "high": 256}}),
        ("mlp", {"method": ["none", "depth"], "width": 16384, "layers": 1, "depth.truncation": 256}),
        ("sized:build", HUGE),
    ],
)
def test_a_network_that_fits_nowhere_is_refused_by_check_and_run(workers, model, space):
    Path("sized.py").write_text(NETWORK)
    for call in (ans_tune.check, ans_tune.run):
        with pytest.raises(ans_tune.InputError, match=r"width 16384.* weights.*on any machine"):
            call(LARGE | {"model": model, "space": space})
    assert ans_tune.status() == []


def test_a_function_that_needs_values_is_broken_off_when_it_has_built_too_much(tmp_path):
    (tmp_path / "sized.py").write_text(NETWORK)
    found = survey("sized:needs_values", str(tmp_path), (4,), [(100, 256), (2, 1)], 50_000)
    assert 50_000 < found[100, 256].outline.weights <= 60_100
    assert found[2, 1].outline.weights == 16


def test_only_the_largest_node_decides_on_a_network_too_large_for_this_machine(workers, one_gib, monkeypatch):
    assert "unless the cluster has a larger node" in ans_tune.check(LARGE).notices[-1]
    with pytest.raises(ans_tune.InputError, match=r"largest node has 1\.0 GiB"):
        ans_tune.run(LARGE)
    assert ans_tune.status() == []
    monkeypatch.setattr("ans_tune.cluster.node_memory.largest_node_memory", lambda: 2**36)
    assert ans_tune.run(LARGE).state == "finished"


def test_a_stored_study_goes_on_while_some_of_its_networks_fit(workers, monkeypatch):
    ans_tune.run(LARGE | {"search": "grid", "space": {"width": [8, 2048], "layers": 2}})
    monkeypatch.setattr("ans_tune.cluster.node_memory.largest_node_memory", lambda: 2**24)
    notices = []
    status = ans_tune.resume("s", trials=2, on_progress=lambda progress: notices.extend(progress.notices))
    assert (status.counts["COMPLETE"], status.counts["FAIL"], len(workers.jobs)) == (1, 1, 1)
    assert "largest node" in ans_tune.trials("s")[1].reason
    assert "width 2048" in notices[0]


def test_a_fork_into_a_network_that_fits_nowhere_is_refused(workers):
    ans_tune.run(LARGE | {"space": {"width": 8}})
    with pytest.raises(ans_tune.InputError, match="on any machine"):
        ans_tune.fork("s", "t", overrides=HUGE)


def test_checking_a_built_in_network_does_not_import_torch():
    program = "import sys, ans_tune; ans_tune.check({'data': 'synthetic'}); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
