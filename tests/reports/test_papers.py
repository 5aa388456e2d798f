"""The experiments behind docs/results.md that have logic of their own."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from ans_tune.sources.dataset import Split


@pytest.fixture(autouse=True)
def papers(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks/papers")


def test_pieces_keep_what_has_ended_and_repeat_none_of_it(tmp_path):
    import cifar

    def piece(rounds_in_time, epochs=120):
        def attempt(one, seconds):
            assert 0 < seconds < 540
            tried.append(one)
            return (
                {"epochs": epochs, "trials": [one.label], "failed": 0}
                if len(tried) <= rounds_in_time
                else None
            )

        tried = []
        return cifar.run_piece(wanted, attempt, tmp_path, epochs, 540), tried

    wanted = [one for one in cifar.rounds() if one.data == "cifar10"]
    assert piece(3) == (7, wanted[:4])
    assert piece(99) == (0, wanted[3:])
    assert piece(99) == (0, [])
    kept = json.loads((tmp_path / "ans-vgg16-cifar10.json").read_text())
    assert kept["trials"] == ["headline", "headline-again", "rivals", "rivals-again"]
    with pytest.raises(SystemExit, match="120 epochs"):
        piece(99, epochs=30)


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


@pytest.mark.parametrize(("plain", "verdict"), [(0.95, "not reproduced"), (0.85, "partly")])
def test_ans_is_not_partly_the_most_accurate_once_a_rival_has_beaten_it(plain, verdict):
    import ans_claims

    assert ans_claims.is_most_accurate({"ANS": [0.9], "Plain": [plain]}) == verdict
