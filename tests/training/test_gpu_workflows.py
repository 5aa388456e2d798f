"""What the driver does on a GPU itself: `doctor`, and scoring the networks that it exports."""

import json

import pytest
import torch
from rig.samples import customers
from rig.stand_ins import shorten_auto
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app
from ans_tune.inference.ensemble import Ensemble
from ans_tune.training.fast import paths, self_test


@pytest.fixture
def doctor(simulator, monkeypatch):
    """The results of the GPU's checks, at a size that suits the simulator."""
    monkeypatch.setattr(self_test, "METHODS", ["ans"])
    monkeypatch.setattr(self_test, "_EPOCHS", 2)
    monkeypatch.setattr(self_test, "_STEPS_PER_EPOCH", 1)
    small = [path._replace(members=min(2, path.members)) for path in self_test._PATHS["cuda"]]
    monkeypatch.setattr(self_test, "_PATHS", {"cpu": [], "cuda": small})

    def doctor(exit_code):
        result = CliRunner().invoke(app, ["doctor", "--json"])
        assert result.exit_code == exit_code, result.output
        found = json.loads(result.stdout)
        assert [device["name"] for device in found["devices"]] == ["cpu", "cuda:0"]
        return {check["name"]: check["result"] for check in found["checks"] if check["device"] == "cuda:0"}

    return doctor


def test_doctor_passes_every_graph_path(doctor):
    results = doctor(0)
    for path in ("CUDA graph", "stacked in a CUDA graph", "CUDA graphs side by side"):
        assert results[f"ans, {path}"] == "pass"
    assert results["ans, compiled"] == "skipped"


def test_doctor_fails_a_graph_that_does_nothing(doctor, monkeypatch):
    monkeypatch.setattr(paths, "_capture", lambda learner: setattr(learner, "replay", lambda: None))
    assert doctor(1)["ans, CUDA graph"] == "fail"


@pytest.mark.parametrize("target", ["plan", "income"])
def test_auto_scores_every_family_on_the_gpu_and_its_model_predicts(gpu, workers, monkeypatch, target):
    def watched(ensemble, inputs):
        devices.add(ensemble.mean.device.type)
        return unscaled(ensemble, inputs)

    devices, unscaled, workers.work = set(), Ensemble.unscaled, None
    shorten_auto(monkeypatch)
    monkeypatch.setattr(Ensemble, "unscaled", watched)
    monkeypatch.setattr(
        "ans_tune.automl.table_plan._MOST_ROWS_FOR_CORES", 0
    )  # Small tables leave a GPU alone.
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**33, 2**33))
    table = customers(120)
    table.to_csv("t.csv", index=False)
    model = ans_tune.auto({"path": "t.csv", "test": 0.1, "folds": 2}, target=target, time="10m")
    assert devices == {"cuda"}
    assert len(model.predict(table.drop(columns=target))) == len(table)
