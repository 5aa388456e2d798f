"""The experiments behind docs/results.md that have logic of their own."""

from pathlib import Path

import numpy as np
import pytest
import torch

from ans_tune.sources.dataset import Split


@pytest.fixture(autouse=True)
def papers(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks/papers")


def test_each_split_of_a_stack_learns_its_own_rows_and_fits_their_noise():
    import uci

    random = np.random.default_rng(0)

    def rows(count, slope):
        inputs = random.normal(5, 2, (count, 2)).astype(np.float32)
        return Split(inputs, slope * inputs[:, 0].astype(float) + random.normal(0, 1, count))

    parts = [(rows(200, slope), rows(300, slope)) for slope in (3, -3)]
    for split in uci.scores([(40, uci.settings_of("dropout", {"weight_decay": 1}))], parts):
        assert split["rmse"] == pytest.approx(1, abs=0.2)
        assert split["log_likelihood"] == pytest.approx(-0.5 * np.log(2 * np.pi * np.e), abs=0.25)


@pytest.mark.parametrize("network", ["depth", "fixed-shallow"])
def test_a_task_that_keeps_its_units_is_never_forgotten(network):
    import known_tasks

    inputs = torch.randn(1024, 4, generator=torch.Generator().manual_seed(0))
    tasks = [(inputs, (inputs[:, 0] > 0).long()), (inputs, (inputs[:, 0] < 0).long())]
    shared, protected = (
        known_tasks.train(known_tasks.Setting(network, protocol, 0.35, 0.02), 0, tasks, tasks)
        for protocol in ("shared", "own-units")
    )
    assert shared["forgetting"] > 0.5
    assert protected["forgetting"] == 0 and protected["accuracy"] > 0.75


def test_the_process_leaves_units_of_its_first_layer_to_later_tasks():
    import known_tasks

    torch.manual_seed(0)
    network = known_tasks.ContinualNetwork(known_tasks.Setting("depth", "own-units", 0.1, 0.02), 4, 2)
    network.network.raw_sticks.data[0] += 50
    inputs = torch.randn(128, 4)
    network.learn(inputs, (inputs[:, 0] > 0).long())
    assert network.free[0].sum() == 90
