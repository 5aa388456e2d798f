"""Every command that reads or builds on a study, given one of a function."""

import functools
import json
import random
import runpy
import shutil
import sys
import types
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app
from ans_tune.reports.pages.dashboard_figures import _draw
from ans_tune.spec import given_functions
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry, read_study

# Every name here means something else to the built-in loop.
SOURCE = """
import pathlib, random
pathlib.Path("imported").touch()
def train(trial):
    p = trial.params
    rmse = p["width"] + (p["method"] is None) + random.random() / 100
    return {"rmse": rmse, "val/ms": p["epochs"] + p["width"], "depth": 2, "accuracy": 0.5, "model": object()}
"""
AWKWARD = {
    "objectives": {"rmse": "maximize", "val/ms": "minimize", "depth": "maximize"},
    "space": {"width": [1, 2, 3], "method": ["<b>SVM", None, True], "epochs": [1, 2]},
    "search": "grid",
}


def printed(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def awkward(run):
    Path("mine.py").write_text(SOURCE)
    return run("mine:train", **AWKWARD)


def test_the_best_and_the_front_follow_the_studys_own_directions(awkward):
    assert awkward.best.params == {"width": 3, "method": None, "epochs": 1}
    assert [trial.params["width"] for trial in awkward.front] == [3, 2, 1]
    status = json.loads(printed("status", "s", "--json"))
    assert (status["task"], status["rule"], status["counts"]["COMPLETE"]) == (None, "the highest RMSE", 18)
    assert "width=3 method=null epochs=1" in printed("status", "s")


def test_reading_a_study_runs_none_of_its_code(awkward):
    Path("imported").unlink()
    sys.modules.pop("mine")
    assert "method=<b>SVM" in printed("trials", "s")
    assert (
        printed("trials", "s", "--format", "csv")
        .splitlines()[0]
        .endswith(",width,method,params.epochs,reason")
    )
    assert set(ans_tune.frame("s")["params.epochs"]) == {1, 2}
    heatmap = ans_tune.heatmap("s", "width", "method", metric="val/ms", where={"epochs": 2}, output="m.html")
    assert {(cell.x, cell.value) for cell in heatmap.cells} == {(1, 3), (2, 4), (3, 5)}
    layout = heatmap.figure().layout
    assert (layout.xaxis.title.text, layout.yaxis.ticktext) == ("width", ("&lt;b&gt;SVM", "null", "true"))
    figures = ans_tune.figures("s")
    assert list(figures) == [
        "front",
        "importance",
        "heatmap-width-method-rmse",
        "heatmap-width-method-val_ms",
    ]
    page = ans_tune.report("s").read_text()
    assert "<b>SVM" not in page
    assert "function: mine:train" in page
    with Database(None) as database:
        assert len(_draw(read_study(database, get_entry(database, "s")))) == 2
    assert not Path("imported").exists()


def test_confirm_gives_intervals_over_fresh_seeds(awkward):
    result = ans_tune.confirm("s", top=3, seeds=3)
    draws = [4 + random.Random(seed).random() / 100 for seed in result.seeds]
    score = result.finalists[0].scores["rmse"]
    assert score.low < score.mean == pytest.approx(sum(draws) / 3)
    assert (
        result.finalists[1].verdict
        == "no measurable difference in RMSE and in Inferred depth; worse in val/ms"
    )
    assert "fresh seeds ± its 95% interval" in printed("confirm", "s", "--seeds", "3")
    assert "Confirmed on fresh seeds" in ans_tune.report("s").read_text()


def test_a_fork_keeps_the_trials_that_fit(awkward):
    assert ans_tune.fork("s", "wider", overrides={"width": [2, 3, 4]}).counts["COMPLETE"] == 12
    assert ans_tune.resume("wider").best.params["width"] == 4
    assert ans_tune.fork("s", "surest", overrides={"objectives": ["accuracy"]}).counts["COMPLETE"] == 18
    for index, change in enumerate([{"objectives": ["ece"]}, {"space.new": [1, 2]}]):
        assert ans_tune.fork("s", f"none-{index}", overrides=change).counts["COMPLETE"] == 0
    with pytest.raises(ans_tune.InputError, match="no state to export"):
        ans_tune.export("s", "out")


def test_select_may_go_by_any_reported_metric(run):
    status = run(
        lambda trial: {"score": trial.params["x"], "size": trial.params["x"]}, select={"minimize": "size"}
    )
    assert (status.best.params, status.rule) == ({"x": 1}, "the least size")


def test_a_lone_objective_is_searched_and_has_no_front_to_draw(run):
    space = {"x": {"low": -10.0, "high": 10.0}, "y": {"low": -3, "high": 3}}
    objectives = {"loss": "minimize"}
    run(lambda trial: (trial.params["x"] - 2) ** 2, space=space, objectives=objectives, trials=40)
    losses = [trial.metrics["loss"] for trial in ans_tune.trials("s")]
    assert sorted(losses[-15:])[7] < sorted(losses[:10])[5] / 2
    assert list(ans_tune.figures("s")) == ["importance", "heatmap-x-y-loss"]
    assert "is the best, with loss" in ans_tune.report("s").read_text()


def test_a_notebooks_function_uses_its_globals_and_is_looked_up_afresh(run, monkeypatch):
    notebook = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec("SCALE = 10\ndef train(trial): return SCALE * trial.params['x']", vars(notebook))
    run(notebook.train, trials=1)
    exec("def train(trial): return SCALE * trial.params['x']", vars(notebook))
    ans_tune.resume("s", trials=2, on_progress=run.listen)
    assert not run.notices
    notebook.SCALE = 1000
    with pytest.raises(ans_tune.InputError, match="has changed"):
        ans_tune.resume("s", trials=3)
    resumed = ans_tune.resume("s", trials=3, same_scores=True, on_progress=run.listen)
    assert resumed.best.metrics["score"] >= 1000
    assert "has changed" in run.notices[0]
    del notebook.train
    with pytest.raises(ans_tune.InputError, match="made in a script or a notebook"):
        ans_tune.confirm("s")


def scaled(trial, factor=1):
    return factor * trial.params["x"]


def test_another_process_does_not_take_a_bare_function_for_its_partial(run, monkeypatch):
    run(functools.partial(scaled, factor=100), trials=1)
    ans_tune.resume("s", trials=2)
    assert min(trial.metrics["score"] for trial in ans_tune.trials("s")) >= 100
    with pytest.raises(ans_tune.InputError, match="has changed since the study"):
        ans_tune.resume("s", overrides={"function": functools.partial(scaled, factor=5)})
    monkeypatch.setattr(given_functions, "_nameless", {})
    with pytest.raises(ans_tune.InputError, match="this process does not have it"):
        ans_tune.resume("s", trials=3)


@pytest.mark.parametrize(
    ("example", "name", "metric", "least"),
    [("own_loop.py", "loop", "accuracy", 0.88), ("black_box.py", "svm", "f1", 0.97)],
)
def test_an_example_finds_a_good_trial(run, tmp_path, example, name, metric, least):
    runpy.run_path(
        shutil.copy(Path(__file__).parents[2] / "examples" / example, tmp_path), run_name="__main__"
    )
    status = ans_tune.status(name)
    assert status.best.metrics[metric] > least
    assert bool(status.counts["PRUNED"]) == (name == "loop")
    assert not status.counts["FAIL"]
