"""Faults put into the GPU path on purpose: each must show, and none may reach a user's results."""

import os
import random
import subprocess

import numpy as np
import pytest
import torch
from torch import nn
from torch.backends import python_native
from training.packs import assert_same_training, curve, job, member, patterns, table, tensors, train

from ans_tune.jobs import OUT_OF_MEMORY
from ans_tune.methods.none import PlainNetwork
from ans_tune.training.device import DeviceData, driver_device
from ans_tune.training.engine import run_job
from ans_tune.training.failures import gpu_fault
from ans_tune.training.fast import paths
from ans_tune.training.feed import Feed

OWN = "training.test_gpu_faults:noisy_network"


def noisy_network(width):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, width), nn.BatchNorm1d(width), nn.Dropout(0.3))


@pytest.fixture
def data(gpu):
    """Fresh for each test, since what has been proven is remembered with the data."""
    return patterns(38, torch.device("cuda"))


def train_own(data, members=None, **options):
    return train(members or [member("none")], data, model=OWN, precision="float64", **options)


def capture_in_evaluation_mode(patch, learner):
    learner.stack.network.eval()
    patch.setitem(vars(learner.stack.network), "train", lambda: None)


def capture_a_stale_batch(patch, learner):
    next_batch = Feed.next_batch

    def stale(feed):
        learner.kept.append(next_batch(feed))
        return learner.kept[0]

    patch.setattr(Feed, "next_batch", stale)


def capture_a_buffer_that_is_then_replaced(patch, learner):
    learner.kept.append(learner._feed._rows.clone())
    patch.setattr(learner._feed, "_rows", learner.kept[0])


@pytest.fixture(
    params=[capture_in_evaluation_mode, capture_a_stale_batch, capture_a_buffer_that_is_then_replaced]
)
def faulty_capture(request, monkeypatch):
    capture = paths._capture

    def faulty(learner):
        learner.kept = []  # A real graph would otherwise read freed memory.
        with pytest.MonkeyPatch.context() as patch:
            request.param(patch, learner)
            capture(learner)

    monkeypatch.setattr(paths, "_capture", faulty)


def test_a_faulty_graph_would_change_the_results(data, faulty_capture, monkeypatch):
    monkeypatch.setattr(paths, "prove", lambda *_: None)
    report = train_own(data)
    assert report.notices == []
    with pytest.raises(AssertionError, match="not close"):
        assert_same_training(report, train_own(data, replay=False), 1e-3)


def test_a_faulty_graph_is_rejected_with_one_notice_and_the_results_are_the_plain_ones(data, faulty_capture):
    members = [member("none", seed, seed=seed) for seed in range(2)]
    report = train_own(data, members, stack=False)
    (notice,) = report.notices
    assert "cannot be captured" in notice and "differ from the plain path" in notice
    assert_same_training(report, train_own(data, members, stack=False, replay=False), 1e-9)
    assert train_own(data).notices == []


@pytest.mark.parametrize("method", ["none", "depth"])
def test_a_users_dropout_and_batch_norm_are_captured_and_train(data, method):
    members = [member(method, seed, seed=seed) for seed in range(2)]
    assert all(one.replay for one in paths.build_learners(job(members, OWN, precision="float64"), data, []))
    report = train_own(data, members)
    assert report.notices == []
    (count,) = (value for name, value in tensors(report, 0).items() if name.endswith("num_batches_tracked"))
    assert count == 2 * (data.rows // 16)
    for one in members:
        assert_same_training(report, train_own(data, [one], replay=False), 1e-9)


def test_a_users_network_learns_in_mixed_precision(data):
    report = train([member("none", width=16)], data, model=OWN, until=12, epochs=12)
    assert report.notices == []
    assert curve(report, 0)[12]["accuracy"] > 0.8


def count_steps(network):
    network.steps = getattr(network, "steps", 0) + 1
    return 1 + network.steps / 1e6


@pytest.mark.parametrize(
    ("scale", "cause"),
    [
        (lambda network: random.uniform(0.9999, 1), "random numbers on the CPU"),
        (lambda network: np.random.uniform(0.9999, 1), "random numbers on the CPU"),
        (lambda network: float(torch.rand(()) < 0.9999), "random numbers on the CPU"),
        (count_steps, "changes a Python number"),
    ],
)
def test_a_users_network_that_draws_or_counts_in_python_is_not_frozen_in_a_graph(
    data, monkeypatch, scale, cause
):
    forward = PlainNetwork.forward
    monkeypatch.setattr(
        PlainNetwork, "forward", lambda own, inputs, noise: forward(own, inputs * scale(own), noise)
    )
    (notice,) = train_own(data).notices
    assert "cannot be captured" in notice and cause in notice


def fail_with(error):
    raise error


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda inputs: fail_with(ValueError("no such layer")), "ValueError: no such layer"),
        (lambda inputs: inputs + torch.ones(inputs.shape), "RuntimeError: Expected all tensors to be on"),
        (lambda inputs: fail_with(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")), OUT_OF_MEMORY),
    ],
)
def test_an_exception_is_the_jobs_error_and_the_next_job_runs(data, monkeypatch, mistake, cause):
    members, forward = [member("none")], PlainNetwork.forward
    with monkeypatch.context() as patch:
        patch.setattr(
            PlainNetwork, "forward", lambda own, inputs, noise: forward(own, mistake(inputs), noise)
        )
        (report,) = run_job(job(members), data)
    assert report.finished and report.error.startswith(cause)
    assert report.notices == []
    assert train(members, data).notices == []
    assert paths.build_learners(job(members), data, [])[0].replay


def test_an_error_that_spoils_the_device_ends_the_worker(data, simulator, monkeypatch):
    reports = run_job(job([member("none")]), data)
    next(reports)
    monkeypatch.setattr(simulator, "lasting_error", "an illegal memory access was encountered")
    with pytest.raises(RuntimeError, match="illegal memory access"):
        next(reports)


def test_data_that_do_not_fit_stay_on_the_host(simulator, monkeypatch):
    assert patterns(device=torch.device("cuda")).inputs.is_cuda
    monkeypatch.setattr(simulator, "memory", 10_000)
    assert patterns(device=torch.device("cuda")).inputs.is_cpu


def test_the_driver_takes_a_gpu_only_if_it_may_and_the_gpu_is_idle(simulator, monkeypatch):
    assert [driver_device(share).type for share in (None, 0.5, 0)] == ["cuda", "cuda", "cpu"]
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (1, 2))
    assert driver_device(None).type == "cpu"


@pytest.mark.parametrize(
    ("error", "is_usable"),
    [
        ("no kernel image is available for execution on the device", False),
        ("out of memory", True),
        ("CUDA-capable device(s) is/are busy or unavailable", True),
    ],
)
def test_a_gpu_that_runs_no_kernel_is_left_alone_unless_it_is_only_taken(
    simulator, monkeypatch, error, is_usable
):
    assert gpu_fault(torch.device("cuda")) is None
    monkeypatch.setattr(simulator, "lasting_error", error)
    assert gpu_fault(torch.device("cuda")) == (None if is_usable else f"RuntimeError: CUDA error: {error}")
    assert driver_device(None).type == ("cuda" if is_usable else "cpu")


def test_a_stacked_regression_needs_no_triton_and_survives_a_failed_build(gpu, monkeypatch):
    python_native.triton.enabled = True
    members = [member("none", seed, seed=seed) for seed in range(2)]
    rows = table(0, folds=None)
    stacked = train(members, DeviceData(rows, torch.device("cuda")), stack=True, precision="float64")
    assert stacked.notices == [] and not python_native.triton.enabled

    monkeypatch.setattr(paths, "_rehearse", lambda _: fail_with(subprocess.CalledProcessError(1, "gcc")))
    plain = train(members, DeviceData(rows, torch.device("cuda")), stack=True, precision="float64")
    (notice,) = plain.notices
    assert "cannot be stacked" in notice and "gcc" in notice
    assert_same_training(plain, stacked, 1e-9)


def test_a_refused_graph_spares_the_graph_that_shares_its_stream(simulator, monkeypatch):
    def prove(learner, *_):
        if learner.members[0].number:
            raise RuntimeError("refused")

    monkeypatch.setattr(paths, "prove", prove)
    monkeypatch.setattr(simulator, "pool", iter(lambda: 0, None))  # As for the first learner and the 33rd.
    members = [member("none", 0), member("none", 1, width=4)]
    report = train(members, patterns(38, torch.device("cuda")))
    assert len(report.notices) == 1 and list(report.checkpoints) == [0, 1]


def test_only_float64_trains_with_deterministic_kernels(data, monkeypatch):
    monkeypatch.delenv("CUBLAS_WORKSPACE_CONFIG", raising=False)
    seen = []
    for precision in ("float32", "float64", "float32"):
        train([member("none")], data, precision=precision, until=1, replay=False)
        seen.append((torch.are_deterministic_algorithms_enabled(), os.environ.get("CUBLAS_WORKSPACE_CONFIG")))
    assert seen == [(False, None), (True, ":4096:8"), (False, ":4096:8")]

    torch.use_deterministic_algorithms(True)  # The user's own choice.
    train([member("none")], data, until=1, replay=False)
    assert torch.are_deterministic_algorithms_enabled()
