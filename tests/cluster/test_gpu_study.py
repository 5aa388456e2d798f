"""The real command and real Ray, on a real GPU if there is one and otherwise on a simulated one in each process."""

from pathlib import Path

import pytest
import torch

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
METHODS = ["none", "dropout", "ans", "depth"]


@pytest.fixture
def command(command):
    if not torch.cuda.is_available():
        command.environment |= {"SIMULATED_GPU": "1", "RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
        command.environment.pop("CUDA_VISIBLE_DEVICES", None)
    return command


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a real GPU: too much arithmetic to simulate")
def test_a_cnn_study_of_all_four_methods_runs_on_a_gpu_through_ray(command):
    space = {"method": METHODS, "width": 32, "seed": [0, 1]}
    study = command.write("s", data="digits", model="cnn", search="grid", epochs=12, space=space)
    assert "note:" not in command("run", study, "--workers", 1).err  # No fast path was given up.
    assert all(trial.metrics["accuracy"] > 0.9 for trial in command.trials("s"))
    (job,) = command.events("start")
    assert len(job["trials"]) == 8 and job["gpus"]


@pytest.mark.skipif(not FASHION_MNIST.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_a_fashion_mnist_study_of_all_four_methods_reaches_a_report_on_every_fast_path(command):
    space = {"method": METHODS, "width": 32, "batch_size": 64, "lr": 0.01, "seed": [0, 1]}
    data = {"path": str(FASHION_MNIST), "limit": 1500}
    study = command.write("s", data=data, model="mlp", search="grid", epochs=3, space=space)
    assert "note:" not in command("run", study).err

    trials = command.trials("s")
    assert sorted(trial.params["method"] for trial in trials) == sorted(METHODS * 2)
    assert all(trial.state == "COMPLETE" and trial.metrics["accuracy"] > 0.6 for trial in trials)
    assert all(job["gpus"] and job["device"] == "cuda" for job in command.events("start"))
    if not torch.cuda.is_available():
        assert command.events("epoch")[-1]["replays"] >= len(METHODS) * 3 * (1000 // 64)

    command("report", "s", "-o", "s.html")
    page = (command.folder / "s.html").read_text()
    assert all(method in page for method in METHODS)
