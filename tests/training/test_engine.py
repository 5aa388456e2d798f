import math
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from training.packs import (
    assert_same_training,
    curve,
    job,
    member,
    patterns,
    resumed,
    tensors,
    train,
    varied_members,
)

from ans_tune.jobs import JobUpdate
from ans_tune.methods import NETWORKS
from ans_tune.methods.base import Blueprint
from ans_tune.methods.none import PlainNetwork
from ans_tune.scoring import classification
from ans_tune.training.engine import run_job
from ans_tune.training.learner import Learner

every_method = pytest.mark.parametrize("method", NETWORKS)
both_models = pytest.mark.parametrize("model", ["mlp", "cnn"])


@every_method
@both_models
def test_every_method_learns(data, method, model):
    report = train([member(method, width=16)], data, model=model, until=12, epochs=12)
    scores = curve(report, 0)
    assert list(scores) == list(range(1, 13))
    assert scores[12]["accuracy"] > 0.85
    assert scores[12]["train_loss"] < scores[1]["train_loss"]


@every_method
@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize(("model", "optimizer"), [("mlp", "adamw"), ("cnn", "sgd")])
def test_resuming_from_a_checkpoint_is_exact(data, method, stack, model, optimizer):
    members = varied_members(method, (0, 1), optimizer=optimizer, augment=True)
    in_two = train(members, data, model=model, stack=stack, until=1)
    in_two.absorb(train(resumed(members, in_two), data, model=model, stack=stack))
    assert_same_training(in_two, train(members, data, model=model, stack=stack))


@every_method
@both_models
def test_a_checkpoint_reproduces_the_scores_of_its_epoch(data, method, model):
    members = varied_members(method, (0, 1))
    whole = job(members, model, until=3, stack=True, checkpoint_seconds=0, precision="float64")
    reports = list(run_job(whole, data))
    assert [report.checkpoints[1].epoch for report in reports] == [1, 2, 3]
    for epoch, report in enumerate(reports, 1):
        (again,) = Learner(resumed(members[1:], report), whole, data).evaluate()
        for name in ("accuracy", "ece", "nll", "brier"):
            assert again[name] == pytest.approx(curve(report, 1)[epoch][name], abs=1e-12)


@every_method
@both_models
def test_a_last_checkpoint_is_the_state_dictionary_of_the_network(data, method, model):
    members = varied_members(method, (0, 1))
    report = train(members, data, model=model, stack=True, until=1, epochs=1, precision="float64")
    network = NETWORKS[method](Blueprint(model, data.shape, data.classes, data.rows, members[1].settings))
    network.double().eval()
    network.load_state_dict({name.removeprefix("network."): one for name, one in tensors(report, 1).items()})
    if method != "depth":
        outputs = network.predict(data.standardise(data.validation_inputs, torch.float64), torch.empty(0))
        rows = classification.row_scores(classification.probabilities(outputs), data.validation_labels)
        assert classification.summarise_rows(rows)["nll"].item() == pytest.approx(curve(report, 1)[1]["nll"])
    assert {f"network.{name}" for name in network.state_dict()} == set(tensors(report, 1))


@every_method
@both_models
def test_the_same_weights_get_the_same_scores_in_any_batch_size(data, method, model):
    members = [member(method, augment=True)]
    learner = Learner(members, job(members, model, precision="float64"), data)
    list(learner.train_epoch())
    scores = learner.evaluate()
    assert learner.evaluate() == scores
    for rows in (1, 10, 1000):
        torch.testing.assert_close(learner.evaluate(rows), scores, rtol=0, atol=1e-12)


def test_validation_rows_are_neither_augmented_nor_dropped(data):
    members = [member("none", augment=True)]
    learner = Learner(members, job(members), data)
    seen = []
    learner.stack.network.stages[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    learner.evaluate(10)
    torch.testing.assert_close(torch.cat(seen), (data.validation_inputs.float() - 128) / 52)


@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize("augment", [False, True])
def test_streamed_data_train_like_resident_data(stack, augment):
    # Enough steps for one full block and a short one.
    members = varied_members("dropout", (0, 1), batch_size=2, augment=augment)
    streamed, resident = (train(members, patterns(140, resident=held), stack=stack) for held in (False, True))
    assert_same_training(streamed, resident)


def test_a_batch_larger_than_the_data_takes_every_row(data):
    large, exact = (train([member("ans", batch_size=size)], data) for size in (1000, data.rows))
    assert_same_training(large, exact)


def test_a_diverged_trial_ends_with_a_reason_and_no_scores(data):
    report = train([member("none", lr=1e30, optimizer="sgd")], data)
    assert report.diverged == {0: "diverged in epoch 1: train_loss is not finite"}
    assert (report.results, report.checkpoints) == ([], {})


@pytest.mark.parametrize(
    ("error", "reason"),
    [(torch.OutOfMemoryError("…"), "out of memory"), (ValueError("bad\nshape"), "ValueError: bad")],
)
def test_an_error_ends_the_job_with_its_reason(data, monkeypatch, error, reason):
    def fail(*_):
        raise error

    monkeypatch.setattr(PlainNetwork, "forward", fail)
    (report,) = run_job(job(varied_members("none"), stack=True), data)
    lacked = reason == "out of memory"
    assert report == JobUpdate(finished=True, error=reason, traceback=report.traceback, lacked_memory=lacked)
    assert "in fail" in report.traceback


def test_resnet50_takes_a_step():
    members = [member("ans", batch_size=2, optimizer="sgd", lr=1e-4)]
    learner = Learner(members, job(members, "resnet50"), patterns(2))
    gate = learner.stack.weights["gates.0.weight"]
    before = gate.clone()
    list(learner.train_epoch())
    assert gate.shape == (1, 2048, 2048)
    assert math.isfinite(gate.sum())
    assert not torch.equal(gate, before)


def test_a_cpu_worker_never_pays_for_importing_the_compiler():
    script = """
import sys
from training.packs import patterns, train, varied_members
for method in ("none", "dropout", "ans", "depth"):
    for model, stack in [("mlp", False), ("mlp", True), ("cnn", False), ("cnn", True)]:
        train(varied_members(method, (0, 1)), patterns(16), model=model, stack=stack, until=1)
print([name for name in ("torch._dynamo", "sympy") if name in sys.modules])
"""
    tests = Path(__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", script], cwd=tests, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
