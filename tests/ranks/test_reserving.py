"""How many workers of a size a cluster holds. No Ray starts here."""

from unittest.mock import MagicMock

import pytest
import ray

import ans_tune
from ans_tune.cluster import capacity
from ans_tune.cluster.capacity import Capacity


@pytest.fixture
def reserve(monkeypatch):
    nodes = [{"CPU": 6, "GPU": 3}, {"CPU": 3, "GPU": 3}, {"CPU": 8}]
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": node} for node in nodes])
    monkeypatch.setattr(capacity, "GpuProbe", lambda: MagicMock(fault=lambda: None))
    return lambda gpus, cores, processes, wait=0: Capacity(
        gpus, None, wait, print, cores=cores, processes=processes
    )


@pytest.mark.parametrize(
    ("asked", "bundle", "workers"),
    [
        ((2, None, 1), {"GPU": 2}, 2),
        ((None, None, 2), {"GPU": 2}, 2),
        ((None, 4, 1), {"GPU": 1, "CPU": 4}, 1),
        ((0.5, 2, 1), {"GPU": 0.5, "CPU": 2}, 4),
        ((0, 4, 1), {"CPU": 4}, 3),
        ((0, None, 3), {"CPU": 3}, 5),
        ((0, 1, 2), {"CPU": 1}, 17),
    ],
)
def test_workers_are_counted_node_by_node(reserve, asked, bundle, workers):
    with reserve(*asked) as found:
        assert (found.worker.bundle, found.available) == (bundle, workers)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ((4, None, 1), "4 GPUs on one node, and the largest has 3 GPUs.*`gpus_per_worker`"),
        ((None, None, 4), "4 GPUs for `processes: 4`.*`gpus_per_worker`, which the processes share"),
        ((None, 8, 1), "1 GPU and 8 CPU cores.*has 3 GPUs and 6 CPU cores.*`cpus_per_worker`"),
        ((0, 9, 1), "9 CPU cores.*0 GPUs and 8 CPU cores.*`cpus_per_worker`"),
    ],
)
def test_a_worker_that_fits_no_node_is_refused_unless_the_study_waits(reserve, asked, words):
    with pytest.raises(ans_tune.InputError, match=words), reserve(*asked):
        pass
    with reserve(*asked, wait=60) as waiting:
        assert (waiting.available, waiting.wanted) == (0, 1)


@pytest.mark.parametrize("kind", [{"data": "digits"}, {"command": "python train.py"}])
def test_only_a_function_has_processes(workers, kind):
    with pytest.raises(ans_tune.InputError, match="processes"):
        ans_tune.run({"name": "s", "processes": 2, "space": {"lr": [1, 2]}} | kind)
