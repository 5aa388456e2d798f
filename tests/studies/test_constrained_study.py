"""What each command makes of a study with constraints."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import optuna
import pytest
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app
from ans_tune.errors import InputError
from ans_tune.reports.findings.metric_map import best_cells

GRID = {"search": "grid", "epochs": 1, "space": {"x": [1, 2, 3], "y": [0, 1]}}


@pytest.fixture
def run(workers, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(function, on_progress=None, **keys):
        study = {"name": "s", "function": function, "objectives": {"score": "maximize"}}
        return ans_tune.run(study | keys, on_progress=on_progress)

    return run


def train(trial):
    for _ in trial.epochs(state={"seen": 1}):
        trial.report(score=trial.params["x"] + trial.params["y"] / 2)
    trial.report(latency_ms=2 * trial.params["x"] + (trial.seed > 0))


def printed(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).output


def test_nothing_that_is_chosen_breaks_a_constraint(run):
    status = run(train, constraints={"latency_ms": {"max": 4}}, **GRID)
    assert status.best.params == {"x": 2, "y": 1} and status.front == [status.best]
    assert f"trial {status.best.number}, score 2.5, latency_ms 4\n" in printed("status", "s")
    assert optuna.load_study(study_name="s", storage="sqlite:///ans-tune.db").best_trial.number == 3
    document = json.loads(printed("status", "s", "--json"))
    assert (document["constraints"], document["miss"]) == ({"latency_ms": {"max": 4}}, None)
    assert [(cell.x, cell.y) for cell in best_cells(ans_tune.heatmap("s", "x", "y"))] == [(2, 1)]
    assert ans_tune.report("s").read_text(encoding="utf-8").count("complete, outside the constraints") == 2

    confirmation = ans_tune.confirm("s", top=6, seeds=2)
    assert [one.settings["x"] for one in confirmation.finalists] == [2, 2, 1, 1]
    assert confirmation.verdict.count("break a constraint: latency_ms is 5 and must be at most 4") == 2

    run(train, name="free", **GRID)
    compared = ans_tune.compare(["free", "s"])
    assert [one.progress[-1].score for one in compared.studies] == [3.5, 2.5]
    assert compared.groups[0].fronts["s"] == [status.best]


def test_with_no_feasible_trial_the_nearest_miss_is_named_and_a_fork_can_loosen_it(run):
    status = run(train, constraints={"latency_ms": {"max": 1}}, **GRID)
    assert (status.best, status.front) == (None, [])
    miss = "The nearest miss is trial 1: latency_ms is 2 and must be at most 1."
    assert miss in printed("status", "s") and miss in str(status)
    assert miss in ans_tune.report("s").read_text(encoding="utf-8")
    with pytest.raises(InputError, match=miss):
        ans_tune.export("s", "out")
    assert list(ans_tune.export("s", "out", trial=5).glob("*.safetensors"))

    with pytest.raises(InputError, match=r"(?s)constraints: .*fork"):
        run(train, constraints={"latency_ms": {"max": 2}}, **GRID)
    ans_tune.fork("s", "looser", overrides={"constraints.latency_ms.max": 2})
    assert ans_tune.status("looser").best.number == 1


def test_a_misspelled_metric_is_named_after_the_first_trial(run):
    heard = []

    def listen(progress):
        heard.extend((one, progress.status.counts["COMPLETE"]) for one in progress.notices)

    status = run(train, listen, constraints={"latency": {"max": 9}}, **GRID)
    ((notice, complete),) = [one for one in heard if "'latency'" in one[0]]
    assert notice.endswith("Did you mean 'latency_ms'?") and complete == 1
    assert (status.best, status.miss) == (None, notice)


@pytest.mark.parametrize("after_the_loop", [False, True])
def test_an_earlier_value_does_not_stand_in_for_one_that_is_not_finite(run, after_the_loop):
    def slows_down(trial):
        for epoch in trial.epochs():
            trial.report(score=1, latency_ms=1 if epoch < 2 or after_the_loop else float("inf"))
        if after_the_loop:
            trial.report(latency_ms=float("nan"))

    status = run(slows_down, constraints={"latency_ms": {"max": 4}}, epochs=2, space={"x": [1]})
    assert status.counts["COMPLETE"] == 1 and status.best is None


def test_an_ensemble_has_only_feasible_members(engine):
    space = {"method": "none", "lr": [1e-5, 0.003, 0.01], "width": 16, "layers": 1}
    study = {"name": "s", "data": "digits", "search": "grid", "epochs": 2, "space": space}
    assert ans_tune.run(study | {"constraints": {"f1": {"max": 0.2}}}).best.number == 0
    assert max(trial.metrics["f1"] for trial in ans_tune.trials("s")) > 0.2
    model = ans_tune.export("s", "out", ensemble=True)
    assert [
        member["trial"] for member in json.loads((model.folder / "model.json").read_bytes())["members"]
    ] == [0]


def test_the_example_finds_a_good_forest_that_is_small(run, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "latency_cap.py"
    runpy.run_path(shutil.copy(example, tmp_path), run_name="__main__")
    best, trials = ans_tune.status("small-forest").best, ans_tune.trials("small-forest")
    assert best.metrics["nodes"] <= 3000 and best.metrics["accuracy"] > 0.9
    assert any(trial.metrics["nodes"] > 3000 for trial in trials)
