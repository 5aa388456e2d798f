"""A trial that is called again has the curve of one that never stopped, and exports the weights that it scored."""

import copy
import json
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
from rig.command import curves
from torch import nn
from torch.utils.data import DataLoader

import ans_tune
from ans_tune.functions import state
from ans_tune.functions.loop_state import LoopState

ROWS = torch.linspace(-1, 1, 16)[:, None]
RESTS = {"first_epoch": 2, "factor": 2, "scheduler": "promotion"}


def network():
    return nn.Sequential(nn.Linear(1, 8), nn.Dropout(0.1), nn.Tanh(), nn.Linear(8, 1))


def step(trial, model, optimizer):
    loss = (model(ROWS) - ROWS.square()).square().mean()
    loss.backward()
    optimizer.step()
    trial.report(score=-loss)
    with Path(f"epochs-{trial.number}").open("a") as file:
        file.write(".")


def changing(trial):
    model = network()
    model[0].requires_grad_(False)
    optimizer = torch.optim.Adam(model[3].parameters(), trial.params["x"] / 100)
    for epoch in trial.epochs(optimizer=optimizer, model=model):
        if epoch == 2:
            optimizer.add_param_group({"params": model[0].requires_grad_().parameters(), "lr": 0.1})
            model[1].p = 0.5
        if epoch == 4:
            model.eval()
        if epoch % 3 == 0:
            optimizer.zero_grad()
        step(trial, model, optimizer)


def lazy(trial):
    model = nn.LazyLinear(1)
    optimizer = torch.optim.Adam(model.parameters(), trial.params["x"] / 100)
    for _ in trial.epochs(model=model, optimizer=optimizer):
        step(trial, model, optimizer)


def replacing(trial):
    model = network()
    optimizer = torch.optim.Adam(model[3].parameters(), trial.params["x"] / 100)
    for epoch in trial.epochs(model=model, optimizer=optimizer):
        if epoch == 3:
            optimizer = torch.optim.Adam(model.parameters(), 0.05)
        step(trial, model, optimizer)


def growing(trial):
    model = network()
    optimizer = torch.optim.Adam(model.parameters(), trial.params["x"] / 100)
    for epoch in trial.epochs(model=model, optimizer=optimizer):
        if epoch == 2:
            model.append(nn.Linear(1, 1))
        step(trial, model, optimizer)


def forgetting(trial):
    model = network()
    optimizer = torch.optim.Adam(model.parameters(), trial.params["x"] / 100)
    for _ in trial.epochs(model=model):
        step(trial, model, optimizer)


def raising(trial):
    model = network()
    optimizer = torch.optim.Adam(model.parameters(), trial.params["x"] / 100)
    for epoch in trial.epochs(model=model, optimizer=optimizer):
        if epoch == 1:
            made_once = model
        step(trial, made_once, optimizer)


@pytest.mark.parametrize(
    ("function", "notice"),
    [
        (changing, None),
        (lazy, None),
        (replacing, "`optimizer` is replaced in the loop"),
        (growing, "starts again from epoch 1"),
        (forgetting, "`optimizer` is not passed"),
        (raising, "it then raised UnboundLocalError"),
    ],
)
def test_a_trial_goes_on_exactly_or_starts_again(run, function, notice):
    status = run(function, epochs=6, search="grid", pruning=RESTS)
    trained = len(Path(f"epochs-{status.best.number}").read_text())
    assert (status.counts["FAIL"], status.best.epochs) == (0, 6)
    assert (trained > 6 and any(notice in one for one in run.notices)) if notice else trained == 6
    run(function, name="whole", epochs=6, search="grid", pruning=False)
    whole = curves(ans_tune.trials("whole"))
    for params, curve in curves(ans_tune.trials("s")).items():
        assert curve == whole[params][: len(curve)]


def test_a_counter_and_persistent_workers_are_seen_to_be_beyond_a_checkpoint():
    count, model = 0, network()
    objects = LoopState({"model": model}, sys._getframe())
    assert objects.obstacle() is None
    count += 1
    assert "`count` changes" in objects.obstacle()
    count -= 1
    loader = DataLoader(ROWS, num_workers=1, persistent_workers=True)
    assert loader.num_workers and "`loader` has persistent workers" in objects.obstacle()


def test_a_checkpoint_of_the_first_format_is_restored():
    old, new = network(), network()
    content = state.dump({"model": old.state_dict(), "(scores)": {"score": 1.0}})
    first = content.replace(b'function_checkpoint":"2"', b'function_checkpoint":"1"')
    assert first != content
    LoopState({"model": new}, sys._getframe()).restore(state.load(first))
    assert torch.equal(new[0].weight, old[0].weight)


@pytest.mark.parametrize("says_so", [True, False])
def test_the_exported_weights_have_the_score_however_the_loop_ends(run, says_so):
    def train(trial):
        model, ends = nn.Linear(1, 1), trial.params["ends"]
        for epoch in trial.epochs(model=model):
            trial.report(score=nn.init.constant_(model.bias, [1, 4, 3, 2][epoch - 1]))
            if epoch == 2:
                best = copy.deepcopy(model.state_dict())
            if epoch == 3 and ends == "break":
                break
            if epoch == 3 and ends == "return":
                model.load_state_dict(best)
                return 4
        model.load_state_dict(best)
        return 4 if says_so else None

    run(train, space={"ends": ["break", "return", "last"]}, epochs=4, pruning=False)
    for trial in ans_tune.trials("s"):
        folder = ans_tune.export("s", "out", trial=trial.number)
        stated = json.loads((folder / "trial.json").read_text())["metrics"]["score"]
        assert stated == safetensors.torch.load_file(folder / "model.safetensors")["bias"].item()
        assert stated == (4 if says_so else {"break": 3, "return": 4, "last": 2}[trial.params["ends"]])


def test_wrapped_models_are_exported_with_the_plain_keys(run):
    def train(trial):
        inner = network()
        inner[0] = torch.compile(inner[0], backend="eager")
        model = torch.compile(nn.DataParallel(inner), backend="eager")
        for epoch in trial.epochs(model=model):
            trial.report(score=epoch)

    assert run(train, epochs=3, pruning=RESTS).best.epochs == 3
    assert not run.notices
    exported = safetensors.torch.load_file(ans_tune.export("s", "out") / "model.safetensors")
    assert exported.keys() == network().state_dict().keys()
