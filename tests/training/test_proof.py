import pytest
import torch
from training.packs import assert_same_training, job, member, patterns, train, varied_members

from ans_tune.methods import NETWORKS
from ans_tune.training.device import Arithmetic, driver_device
from ans_tune.training.failures import describe_failure
from ans_tune.training.fast import paths, tape
from ans_tune.training.fast.proof import DifferenceError, prove
from ans_tune.training.learner import Learner

LONG = {"until": 30, "epochs": 30}


def state_of(learner):
    return [tensor.clone() for tensor in (*learner.stack.weights.values(), *learner.stack.slots.values())]


@pytest.mark.parametrize("method", NETWORKS)
def test_a_true_step_is_accepted_and_the_proof_leaves_no_trace(data, method):
    members = varied_members(method)
    learner = Learner(members, job(members), data)
    before = state_of(learner)
    prove(learner, learner.step, learner.step)
    torch.testing.assert_close(state_of(learner), before, rtol=0, atol=0)


def test_a_step_that_leaves_out_the_optimiser_is_refused(data):
    members = [member("ans")]
    learner = Learner(members, job(members), data)
    with pytest.raises(DifferenceError, match="differ from the plain path's"):
        prove(learner, learner.find_gradients, learner.step)


def test_a_wrong_replay_is_given_up_with_one_notice_and_spoils_nothing(monkeypatch):
    members, data = [member("dropout")], patterns()
    plain = train(members, data, replay=False, **LONG)
    monkeypatch.setattr(tape, "record", lambda function: lambda: None)
    first, second = (train(members, data, **LONG) for _ in range(2))
    assert len(first.notices) == 1 and "differ from the plain path's" in first.notices[0]
    assert second.notices == []
    assert_same_training(first, plain)
    assert_same_training(second, plain)


def test_a_shape_is_proved_once(monkeypatch):
    proofs, data = [], patterns()
    monkeypatch.setattr(
        paths, "prove", lambda learner, *_, **__: proofs.append(learner.members[0].settings["width"])
    )
    for width, lr in [(4, 0.1), (4, 0.01), (8, 0.1)]:
        paths.build_learners(job([member("none", width=width, lr=lr)], **LONG), data, [])
    assert proofs == [4, 8]


def test_warm_up_steps_run_on_finite_weights(data, monkeypatch):
    from ans_tune.training import optimisers

    monkeypatch.setattr(optimisers, "FusedAdamW", optimisers.AdamW)  # The form that a GPU uses.
    members = [member("none")]
    learner = Learner(members, job(members), data)
    with learner.rehearsal() as rehearse:
        for _ in range(9):
            rehearse()
            assert learner.stack.optimisers[0].values.isfinite().all()


@pytest.mark.parametrize(
    "words",
    [
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "CUDA error: out of memory",
    ],
)
def test_the_libraries_words_for_a_full_device_are_recognised_and_passed_on(words):
    assert describe_failure(RuntimeError(words)) == f"out of memory (RuntimeError: {words})"


def test_automatic_precision_keeps_a_regression_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_: True)
    gpu = torch.device("cuda")
    assert Arithmetic.choose(gpu, "auto").bfloat16
    assert not Arithmetic.choose(gpu, "auto", regresses=True).bfloat16


@pytest.mark.parametrize(
    ("free", "gpus_per_worker", "expected"),
    [([99, 10], None, "cuda:0"), ([10, 99], 1, "cuda:1"), ([10, 10], 1, "cpu"), ([99, 99], 0, "cpu")],
)
def test_the_driver_takes_only_an_idle_gpu_that_the_study_may_use(
    monkeypatch, free, gpus_per_worker, expected
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (free[index], 100))
    monkeypatch.setattr("ans_tune.training.device.gpu_fault", lambda _: None)
    assert str(driver_device(gpus_per_worker)) == expected


def test_a_lone_trial_trains_plainly_where_only_the_fast_path_lacks_memory(monkeypatch):
    def lack_memory(*_, **__):
        raise torch.OutOfMemoryError("tried to allocate 2 GiB")

    members = [member("none")]
    monkeypatch.setattr(paths, "prove", lack_memory)
    report = train(members, patterns(), **LONG)
    assert len(report.notices) == 1 and "2 GiB" in report.notices[0]
    assert_same_training(report, train(members, patterns(), replay=False, **LONG))


def test_cudnn_times_its_kernels_unless_repeats_must_be_exact(monkeypatch):
    for switch in ("benchmark", "allow_tf32"):
        monkeypatch.setattr(torch.backends.cudnn, switch, False)
    Arithmetic(torch.device("cuda"), torch.float32, False).configure_kernels()
    assert torch.backends.cudnn.benchmark and not torch.backends.cudnn.allow_tf32
    Arithmetic(torch.device("cuda"), torch.float64, False).configure_kernels()
    assert not torch.backends.cudnn.benchmark


def test_a_gpu_validates_in_large_batches_until_one_does_not_fit(data, monkeypatch):
    members, sizes = [member("none")], []
    learner = Learner(members, job(members), data)
    learner._validates_in_large_batches = True

    def examine(rows):
        sizes.append(rows)
        if rows > 4096:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(learner, "_examine", examine)
    learner.examine()
    learner.examine()
    assert sizes == [131_072, 4096, 4096]
