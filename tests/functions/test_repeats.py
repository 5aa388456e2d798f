"""Settings that run on several seeds."""

import pytest

import ans_tune
from ans_tune.records import Repeats

SEEDS = {"search": "grid", "objectives": {"loss": "minimize"}}


def by_table(losses):
    return lambda trial: losses[trial.params["a"]][trial.seed]


def test_everything_goes_by_the_mean_over_the_seeds(run):
    space = {"a": [0, 1, 2], "seed": [0, 1]}
    status = run(by_table([[0.1, 0.9], [0.375, 0.125], [0.2, 0.6]]), space=space, **SEEDS)
    assert status.best.params == {"a": 1, "seed": 1}
    assert (status.repeats.seeds, status.repeats.metrics["loss"]) == (2, 0.25)
    assert status.rule == "the least loss, averaged over a setting's seeds"
    assert "Trial 3 is the best" in ans_tune.report("s").read_text(encoding="utf-8")
    run(by_table([[0.0, 1.0]] * 3), space=space, name="lucky", **SEEDS)
    compared = ans_tune.compare(["s", "lucky"])
    assert compared.groups[0].leaders == ["s"]
    assert [(step.trial, step.score) for step in compared.studies[0].progress] == [(0, 0.5), (3, 0.25)]


def test_finalists_are_the_settings_with_the_best_means(run):
    def train(trial):
        return [[0.1, 0.9], [0.3, 0.3], [0.2, 0.6]][trial.params["a"]][trial.seed % 2]

    run(train, space={"a": [0, 1, 2], "seed": [0, 1]}, **SEEDS)
    assert [one.settings["a"] for one in ans_tune.confirm("s", top=2, seeds=2).finalists] == [1, 2]


@pytest.mark.parametrize(("lucky", "trials"), [([0.1, float("nan")], 4), ([0.1, 0.9], 3)])
def test_a_repeat_that_failed_or_never_ran_does_not_help_its_setting(run, lucky, trials):
    status = run(by_table([[0.5, 0.5], lucky]), space={"a": [0, 1], "seed": [0, 1]}, trials=trials, **SEEDS)
    assert status.best.params["a"] == 0
    assert isinstance(status.repeats, Repeats)


def test_caps_apply_to_the_mean(run):
    def train(trial):
        a = trial.params["a"]
        return {"accuracy": [0.9, 0.8][a], "ece": [[0.01, 0.2], [0.04, 0.04]][a][trial.seed]}

    keys = {"objectives": ["accuracy", "ece"], "select": {"maximize": "accuracy", "max_ece": 0.05}}
    assert run(train, space={"a": [0, 1], "seed": [0, 1]}, search="grid", **keys).best.params["a"] == 1


def test_the_best_settings_weights_outlast_luckier_trials(run):
    def train(trial):
        for _ in trial.epochs(state={"seen": 1}):
            trial.report(loss=[[0.3, 0.4], [0.1, 0.9], [0.2, 0.9]][trial.params["a"]][trial.seed])

    status = run(train, space={"seed": [0, 1], "a": [0, 1, 2]}, epochs=1, keep_weights=1, pack=1, **SEEDS)
    assert status.best.params == {"a": 0, "seed": 0}
    assert list(ans_tune.export("s", "out").glob("*.safetensors"))
