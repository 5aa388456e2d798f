"""Whole comparisons, with real training in this process."""

import html
import json
import random
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from rig.manual import ROOT
from rig.site import running_site
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app
from ans_tune.errors import InputError
from ans_tune.search.versus.draws import split_seed
from ans_tune.spec.reader import read_study
from ans_tune.workloads.built_in import load_inputs

SMALL = {"trials": 2, "repeats": 2, "seeds": 2, "maps": False}
QUICK = {"epochs": 1, "width": 8, "lr": [0.01, 0.03]}


def trained(workers):
    numbers = [member.number for job in workers.jobs for member in job.members]
    workers.jobs.clear()
    return numbers


def rows(count, seed=0):
    inputs = np.random.default_rng(seed).normal(size=(count, 4))
    return inputs, (inputs.sum(1) > 0).astype(int)


def test_the_command_prints_the_documented_json_and_fills_the_folder(engine):
    words = "versus digits --limit 150 --trials 1 --repeats 2 --seeds 1 --set epochs=1 --set width=4 --json"
    result = CliRunner().invoke(app, [*words.split(), "--margin", "accuracy=1"], catch_exceptions=False)
    printed = json.loads(result.stdout)
    assert list(printed) == ["methods", "differences"]
    assert [one["name"] for one in printed["methods"]] == ["none", "dropout", "ans", "depth"]
    for method in printed["methods"]:
        assert list(method) == ["name", "parameters", "tried", "runs"]
        assert [list(one) for one in method["tried"]] == [["repeat", "settings"]] * 2
        assert [list(one) for one in method["runs"]] == [["repeat", "seed", "settings", "scores"]] * 2
        assert [one["settings"] for one in method["runs"]] == [one["settings"] for one in method["tried"]]
    plain = 65 * 4 + 2 * 5 * 4 + 3 * 2 * 4 + 5 * 10
    assert [one["parameters"] for one in printed["methods"]] == [plain, plain, plain + 3 * 20, plain + 6]
    differences = printed["differences"]
    assert list(differences[0]) == ["method", "against", "metric", "mean", "low", "high", "verdict"]
    assert len({(one["method"], one["against"]) for one in differences}) == 6
    assert {one["metric"] for one in differences} == {
        name + after for name in ("accuracy", "nll", "ece") for after in ("", "_scaled")
    }
    assert {"report.html", "runs.csv", "table.tex", "map-ans.svg", "map-depth.svg"} <= {
        file.name for file in Path("digits-versus").iterdir()
    }


def test_a_run_scores_what_a_plain_study_of_its_split_and_seed_does(engine):
    study = {"name": "s", "data": {"name": "digits", "limit": 200}, "epochs": 2, "precision": "float64"}
    result = ans_tune.versus(study, methods="none,dropout", overrides={"width": 8}, **SMALL)
    run = result.methods[1].runs[-1]
    space = {name: run.settings[name] for name in ("width", "lr", "weight_decay", "dropout.rate")}
    plain = study | {"seed": split_seed(read_study(study), 1), "space": space | {"seed": run.seed}}
    ans_tune.run(plain)
    inputs, labels = load_inputs(read_study(plain)).dataset.test
    chances = (
        ans_tune.export("s", "model")
        .predict(inputs)
        .filter(like="p_")
        .to_numpy()[np.arange(len(labels)), labels]
    )
    assert (run.repeat, run.scores["nll_scaled"]) == (1, pytest.approx(-np.log(chances).mean()))


def test_no_test_row_chooses_anything(engine):
    def compared(name, test):
        data = {"train": rows(120), "test": test}
        return ans_tune.versus(data, methods="none,ans", name=name, overrides=QUICK, **SMALL)

    inputs, labels = rows(60, 1)
    right, wrong = compared("right", (inputs, labels)), compared("wrong", (inputs, 1 - labels))
    for first, second in zip(right.methods, wrong.methods, strict=True):
        assert [run.settings for run in first.runs] == [run.settings for run in second.runs]
        for one, other in zip(first.runs, second.runs, strict=True):
            assert one.scores["accuracy"] + other.scores["accuracy"] == pytest.approx(1)
    assert (right.experiment.rows.same_test, right.experiment.rows.pool) == (True, 120)


def test_a_small_table_of_numbers_is_split_anew_and_gets_enough_steps(engine, monkeypatch):
    monkeypatch.setattr("ans_tune.spec.versus.completion._EPOCHS", 2)
    monkeypatch.setattr("ans_tune.spec.versus.completion._LEAST_STEPS", 6)
    inputs, _ = rows(100)
    pd.DataFrame(inputs, columns=[*"abcd"]).assign(y=inputs.sum(1)).to_csv("t.csv", index=False)
    options = SMALL | {"methods": "none,dropout", "target": "y", "overrides": {"width": 8}}
    result = ans_tune.versus("t.csv", **options)
    assert list(result.experiment.metrics)[:3] == ["rmse", "log_likelihood", "calibration_error"]
    assert (result.experiment.rows.same_test, result.experiment.rows.pool) == (False, 80)
    longer = ans_tune.versus("t.csv", **options | {"repeats": 3})
    assert {one.settings["passes"] for one in longer.methods[0].tried} == {3}


def test_a_comparison_goes_on_grows_and_is_read_like_any_study(engine):
    options = SMALL | {"methods": "none,dropout", "name": "s", "limit": 100, "overrides": QUICK}
    engine.stop_after(3)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.versus("digits", **options)
    assert ans_tune.status("s").verdict.split(".")[0] in html.unescape(ans_tune.report("s").read_text())
    assert ans_tune.resume("s").state == "finished"
    trained(engine)
    first = ans_tune.versus("digits", **options)
    assert not trained(engine)
    assert ans_tune.resume("s", overrides={"versus.repeats": 3}).budget == 24
    assert sorted(trained(engine)) == list(range(16, 24))
    ans_tune.rename("s", "t")
    later = ans_tune.versus("digits", **options | {"name": "t", "repeats": None})
    assert (later.experiment.repeats, later.methods[1].runs[:4]) == (3, first.methods[1].runs)
    assert ans_tune.versus("t").differences == later.differences
    assert ans_tune.heatmap("t", "lr", "dropout.rate").cells
    assert ans_tune.status("t").best is None
    refusals = {
        "can only get more": lambda: ans_tune.versus("digits", **options | {"name": "t"}),
        "versus.trials: 2 -> 3": lambda: ans_tune.versus("digits", **options | {"name": "t", "trials": 3}),
        "versus.repeats=N": lambda: ans_tune.resume("t", trials=50),
        "no such score": lambda: ans_tune.versus("digits", **options, margins={"rmse": 1}),
        "needs test rows": lambda: ans_tune.versus("digits", overrides={"data.test": 0}),
        "Cannot write": lambda: ans_tune.versus("digits", output="ans-tune.db/report"),
    }
    for words, call in refusals.items():
        with pytest.raises(InputError, match=words):
            call()
    for call in (
        lambda: ans_tune.confirm("t"),
        lambda: ans_tune.export("t", "model"),
        lambda: ans_tune.fork("t", "u"),
        lambda: ans_tune.figures("t"),
        lambda: ans_tune.enqueue("t", {"lr": 0.01}),
        lambda: ans_tune.heatmap("t", "lr", "dropout.rate", fill=True),
    ):
        with pytest.raises(InputError, match="is a comparison"):
            call()
    ans_tune.delete("t")
    assert ans_tune.status() == []


def test_a_plugin_and_a_baseline_get_the_same_network(engine, monkeypatch):
    shutil.copy(ROOT / "examples/jitter.py", "my_jitter.py")
    monkeypatch.delitem(sys.modules, "my_jitter", raising=False)
    overrides = QUICK | {"jitter.spread": [0.2, 0.4]}
    options = SMALL | {"repeats": 1, "seeds": 1, "limit": 100}
    result = ans_tune.versus("digits", methods="mixup,my_jitter:Jitter", overrides=overrides, **options)
    mixup, jitter = result.methods
    assert mixup.parameters == jitter.parameters
    assert (jitter.runs[0].settings["mixup"], jitter.label) == (0, "Jitter")
    assert mixup.runs[0].settings["mixup"] > 0
    assert {one.verdict for one in result.differences} == {"undecided"}
    assert result.experiment.notes == []


WITH_A_LAYER = """
import torch, ans_tune

class Mine(ans_tune.Method):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.stages.append(torch.nn.Linear(self.widths[-1], self.widths[-1]))

    def forward(self, inputs, noise):
        outputs = self.predict(inputs, noise)
        return outputs, outputs.square().mean()

class Plain(Mine):
    forward = ans_tune.Method.forward
"""


def test_a_plugin_with_layers_of_its_own_is_said_to_need_the_manuals_control(engine):
    Path("with_a_layer.py").write_text(WITH_A_LAYER)
    methods = ["with_a_layer:Mine", "with_a_layer:Plain", "none"]
    options = SMALL | {"trials": 1, "repeats": 1, "seeds": 1, "limit": 100, "overrides": QUICK}
    unfair = ans_tune.versus("digits", methods=methods, **options)
    mine, plain, none = unfair.methods
    assert mine.parameters == plain.parameters == none.parameters + 72
    assert mine.runs[0].scores["nll"] != plain.runs[0].scores["nll"]
    assert unfair.experiment.notes[0].startswith(f"Mine has {mine.parameters} parameters where")
    assert ans_tune.versus("digits-versus", against=methods[1]).experiment.notes == []


def test_folds_and_a_model_without_a_network_are_scored_on_test_rows(engine):
    data = {"name": "digits", "limit": 100, "folds": 2, "test": 0.2}
    options = SMALL | {"trials": 1, "overrides": QUICK}
    result = ans_tune.versus({"data": data, "keep_weights": 1}, methods="none,linear", **options)
    assert [(len(one.runs), one.parameters is None) for one in result.methods] == [(4, False), (4, True)]
    assert result.differences[0].verdict == "better"


def test_a_server_trains_it_and_the_result_comes_back(sqlite, tmp_path, monkeypatch):
    np.savez("rows.npz", **dict(zip("xy", rows(100), strict=True)))
    options = SMALL | {"methods": "none,dropout", "seeds": 1, "overrides": QUICK}
    with running_site(tmp_path) as site:
        monkeypatch.setenv("ANS_TUNE_TOKEN", site.token)

        def drive(progress):
            if progress.status.state == "waiting":
                site.drive("rows-versus", None)

        served = ans_tune.versus("rows.npz", **options, server=site.url, on_progress=drive)
        assert served.experiment.repeats == 2
        options |= {"seeds": 2, "against": "dropout", "margins": {"accuracy": 0.5}}
        served = ans_tune.versus("rows.npz", **options, server=site.url, on_progress=drive)
        assert (len(served.methods[0].runs), served.differences[0].against) == (4, "dropout")
        assert ans_tune.versus("rows-versus", server=site.url) == served
        with pytest.raises(InputError, match="in place of its name"):
            ans_tune.versus("rows-versus", repeats=3, server=site.url)
    assert served.to_dict() == ans_tune.versus("rows-versus").to_dict()


def noisy(trial):
    gain = trial.params.get("strength", 0) - abs(trial.params["x"] - 0.5) / 100
    score = gain + trial.params["repeat"] + random.gauss(0, 0.001)
    return {"val_score": score, "test_score": score + 10, "parameters": 7}


def test_a_function_is_compared_by_its_setting_and_its_test_score(workers):
    strength = {"choices": [0.1, 0.11], "when": {"kind": "mine"}}
    space = {
        "kind": ["plain", "mine", "other"],
        "x": {"low": 0.0, "high": 1.0},
        "strength": strength,
        "repeat": 0,
    }
    study = {"function": noisy, "objectives": {"val_score": "maximize"}, "space": space}
    options = {"trials": 4, "repeats": 4, "margins": {"val_score": 0.01}}
    result = ans_tune.versus(study, setting="kind", methods=["plain", "mine"], **options)
    assert result.experiment.margins == {"test_score": 0.01}
    (difference,) = result.differences
    assert (difference.method, difference.metric, difference.verdict) == ("mine", "test_score", "better")
    assert [round(run.scores["test_score"]) for run in result.methods[0].runs[::3]] == [10, 11, 12, 13]
    assert (result.methods[1].parameters, result.experiment.notes) == (7, [])


def test_a_command_is_compared_and_told_what_its_intervals_leave_out(workers):
    Path("train.sh").write_text('echo "loss=$1"\n')
    study = {
        "command": "sh train.sh {method}",
        "objectives": {"loss": "minimize"},
        "space": {"method": [2, 1]},
    }
    result = ans_tune.versus(study, trials=1, repeats=2, seeds=2, margins={"test_loss": 0.5})
    assert [(one.method, one.against, one.mean) for one in result.differences] == [("1", "2", -1)]
    said = ("no setting `repeat`", "Report test_loss", "same loss on all its seeds")
    assert all(words in note for words, note in zip(said, result.experiment.notes, strict=True))
    assert result.experiment.margins == {"loss": 0.5}


def test_a_time_limit_ends_it_after_whole_repeats_and_the_same_call_goes_on(workers, monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    for module in ("reruns.versus", "driver.session"):
        monkeypatch.setattr(f"ans_tune.{module}.time", SimpleNamespace(monotonic=lambda: now.seconds))
    workers.after_report = lambda: setattr(now, "seconds", 10.0 * len(workers.jobs))
    space = {"kind": ["plain", "mine"], "x": {"low": 0.0, "high": 1.0}, "repeat": 0}
    study = {"function": noisy, "objectives": {"val_score": "maximize"}, "space": space, "pack": 1}
    cut = ans_tune.versus(study, setting="kind", repeats=5, seeds=1, time=150).experiment
    assert (cut.trials, cut.repeats) == (2, 2)
    assert [(len(one.tried), len(one.runs)) for one in cut.methods] == [(4, 2)] * 2
    assert ans_tune.versus(study, setting="kind").experiment.repeats == 5
    status = ans_tune.status("study-versus")
    assert (status.state, status.budget) == ("finished", 30)
