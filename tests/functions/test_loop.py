"""What `trial.epochs` and `trial.report` do for a function."""

import random

import numpy as np
import pytest
import safetensors.torch
import torch
from rig.command import assert_whole, curves
from torch import nn

import ans_tune
from ans_tune.functions import state

RANGE = {"x": {"low": 0.01, "high": 0.3}}


def network():
    return nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Linear(4, 1))


def noisy_loop(trial):
    model, notes, generator = network(), {"best": np.float32("inf")}, np.random.default_rng(1)
    optimizer = torch.optim.AdamW(model.parameters(), trial.params["x"])
    steps = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5])
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
    scaler = torch.amp.GradScaler("cpu", growth_interval=2)
    others = {"steps": steps, "plateau": plateau, "scaler": scaler, "notes": notes, "generator": generator}
    for _ in trial.epochs(model=model, optimizer=optimizer, **others):
        inputs = torch.randn(16, 4) + random.random() + np.random.rand() + generator.random()
        loss = (model(inputs) - 1).square().mean()
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        steps.step()
        plateau.step(loss.item())
        notes["best"] = min(notes["best"], np.float32(loss.item()))
        trial.report(score=-loss, best=notes["best"], scale=np.array([scaler.get_scale()]))


def test_resting_at_rungs_changes_no_curve(run):
    keys = {"space": RANGE, "search": "random", "trials": 6, "epochs": 10}
    run(noisy_loop, name="whole", pruning=False, **keys)
    status = run(noisy_loop, pruning={"scheduler": "promotion"}, **keys)
    whole = curves(ans_tune.trials("whole"))
    assert (status.counts["PRUNED"], status.best.epochs) == (4, 10)
    for params, curve in curves(ans_tune.trials("s")).items():
        assert curve == whole[params][: len(curve)]


def test_a_study_that_is_stopped_again_and_again_equals_a_calm_one(run, workers):
    keys = {"space": RANGE, "trials": 16, "epochs": 10, "checkpoint_every": 0}
    keys["pruning"] = {"scheduler": "promotion"}
    run(noisy_loop, name="calm", **keys)
    stops = 0
    while True:
        workers.stop_after(17)
        try:
            run(noisy_loop, **keys)
            break
        except KeyboardInterrupt:
            stops += 1
    assert stops > 3
    assert any(member.epochs_done not in (0, 3, 9) for job in workers.jobs for member in job.members)
    assert_whole(ans_tune.trials("s"), 16)
    assert curves(ans_tune.trials("s")) == curves(ans_tune.trials("calm"))


def test_export_writes_each_object_as_its_state_dictionary(run, tmp_path):
    best = run(noisy_loop, space=RANGE, trials=3, epochs=4).best
    for _ in range(2):
        assert ans_tune.export("s", tmp_path / "out") == tmp_path / "out"
    model = network()
    model.load_state_dict(safetensors.torch.load_file("out/model.safetensors"))
    assert model[1].num_batches_tracked == 4
    assert f'"trial": {best.number}' in (tmp_path / "out/trial.json").read_text()
    with pytest.raises(ans_tune.InputError, match="built-in loop"):
        ans_tune.export("s", "other", ensemble=True)


def test_a_loop_that_breaks_is_complete_with_its_state(run):
    def train(trial):
        seen = []
        for epoch in trial.epochs(seen=seen):
            seen.append(epoch)
            trial.report(score=len(seen), epoch=epoch)
            if epoch == trial.params["x"] + 2:
                break

    status = run(train, space={"x": [1, 2]})
    assert sorted((trial.state, trial.epochs) for trial in ans_tune.trials("s")) == [
        ("COMPLETE", 3),
        ("COMPLETE", 4),
    ]
    assert status.best.metrics["score"] == 4
    assert state.load((ans_tune.export("s", "out") / "seen.safetensors").read_bytes()) == [1, 2, 3, 4]


def test_a_loop_that_reports_seldom_is_judged_by_its_latest_scores(run):
    def train(trial):
        for epoch in trial.epochs():
            if epoch % 4 == 0 or epoch == 11:
                trial.report(score=trial.params["x"] * epoch)

    best = run(train, epochs=11, pruning={"scheduler": "promotion"}).best
    assert [trial.epochs for trial in ans_tune.trials("s") if trial.state == "PRUNED"] == [9, 9]
    scores = [entry.get("score") for entry in ans_tune.trials("s")[best.number].curve]
    assert scores == [None, None, None, 12, None, None, None, 24, None, None, 33]
    assert any("has not reported 'score' by epoch 3" in notice for notice in run.notices)
    assert "curves-score" in ans_tune.figures("s")


def test_a_loop_that_ends_unreported_fails_unless_it_has_not_trained_since(run):
    def train(trial):
        weight = torch.zeros(1)
        for epoch in trial.epochs(weight=weight):
            if epoch == 3 and trial.params["x"] == 1:
                break
            weight += 1
            if epoch == 3 and trial.params["x"] == 2:
                break
            if epoch < 3:
                trial.report(score=weight)

    run(train, epochs=4, search="grid", pruning=False)
    done, *failed = sorted(ans_tune.trials("s"), key=lambda trial: trial.params["x"])
    assert (done.state, done.epochs, done.metrics["score"]) == ("COMPLETE", 2, 2)
    assert all("without reporting 'score' in its last epoch" in trial.reason for trial in failed)


def test_a_score_that_is_only_returned_comes_after_every_epoch(run):
    def train(trial):
        return sum(trial.epochs())

    assert run(train, epochs=10).best.metrics["score"] == 55


def test_state_keeps_its_types_and_tied_weights():
    weight = torch.ones(2, 3, dtype=torch.bfloat16).T
    plain = {1: (2.5, None, {3}), "1": [float("inf"), "text"], (1, 2): np.int32(7)}
    loaded = state.load(state.dump({"a": {"b": weight}, "a.b": weight, "plain": plain}))
    assert loaded["plain"] == plain
    assert type(loaded["plain"][1, 2]) is np.int32
    assert torch.equal(loaded["a"]["b"], weight)
    assert torch.equal(loaded["a.b"], weight)


def test_scores_are_those_worked_out_by_hand():
    probabilities, targets = [[0.9, 0.1], [0.3, 0.7]], [0, 0]
    expected = {"accuracy": 0.5, "ece": 0.4, "nll": -np.log(0.27) / 2, "brier": 0.5}
    assert ans_tune.scores(probabilities, targets) == pytest.approx(expected)
    tensors = torch.tensor(probabilities, requires_grad=True), torch.tensor(targets)
    assert ans_tune.scores(*tensors) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("probabilities", "targets", "words"),
    [
        ([[2.0, -1.0]], [0], "softmax"),
        ([[0.5, 0.5]], [2], "from 0 to 1"),
        ([0.5, 0.5], [0, 1], "rows × classes"),
    ],
)
def test_scores_refuses_what_is_no_probability(probabilities, targets, words):
    with pytest.raises(ans_tune.InputError, match=words):
        ans_tune.scores(probabilities, targets)
