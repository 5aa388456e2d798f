import json
import sys

import pytest
from rig.stand_ins import made_up_scores, pretend

import ans_tune
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.search.filling import grid_over, plan_fill
from ans_tune.spec.space import parse_dimension
from ans_tune.store.database import Database
from ans_tune.store.fills import read_with_fills
from ans_tune.store.reading import get_entry

SPACE = {
    "method": ["none", "ans", "dropout"],
    "lr": {"low": 1e-4, "high": 0.1, "log": True},
    "width": [64, 32],
    "dropout.rate": {"low": 0.1, "high": 0.5},
    "ans.alpha": [0.5, 1, 2],
    "ans.beta": [1, 2],
}
STUDY = {"name": "s", "data": "digits", "search": "random", "trials": 18, "epochs": 3, "space": SPACE}
AXES = ("s", "ans.alpha", "ans.beta")


@pytest.fixture
def searched(workers):
    ans_tune.run(STUDY)
    workers.jobs.clear()
    return workers


def trained(workers):
    settings = [member.settings for job in workers.jobs for member in job.members]
    workers.jobs.clear()
    return settings


@pytest.mark.parametrize(
    ("name", "written", "grid"),
    [
        ("lr", {"low": 1e-4, "high": 0.1, "log": True}, [1e-4, 1e-3, 0.01, 0.1]),
        ("lr", {"low": 1e-3, "high": 0.03, "log": True}, [0.001, 0.0023, 0.0055, 0.013, 0.03]),
        ("depth.alpha", {"low": 1, "high": 8, "log": True}, [1, 2, 4, 8]),
        ("dropout.rate", {"low": 0.1, "high": 0.5}, [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("dropout.rate", {"low": 0, "high": 0.9, "step": 0.1}, [0, 0.3, 0.6, 0.9]),
        ("width", {"low": 16, "high": 512, "log": True}, [16, 32, 64, 128, 256, 512]),
        ("layers", {"low": 1, "high": 20}, [1, 5, 9, 12, 16, 20]),
        ("layers", {"low": 2, "high": 4}, [2, 3, 4]),
        ("width", [128, 32], [32, 128]),
        ("schedule", ["step", "cosine"], ["step", "cosine"]),
    ],
)
def test_the_grid_follows_the_ranges_scale_and_keeps_its_ends(name, written, grid):
    dimension = parse_dimension(name, written)
    assert grid_over(dimension) == grid
    assert all(value in dimension for value in grid)


def test_every_cell_is_trained_in_a_stack_with_the_rest_held_and_the_search_left_alone(workers, store):
    before, trials = ans_tune.run(STUDY), ans_tune.trials("s")
    assert ans_tune.heatmap(*AXES).kind == "search"
    workers.jobs.clear()
    filled = ans_tune.heatmap(*AXES, fill=True)

    best = min(
        (trial for trial in trials if trial.params["method"] == "ans"),
        key=lambda trial: trial.metrics["ece"] - trial.metrics["accuracy"],
    )
    assert (filled.kind, filled.trial) == ("filled", best.number)
    assert filled.held == {name: best.params[name] for name in ("method", "lr", "width")}
    assert all(job.stack and job.until == 3 for job in workers.jobs)
    runs = trained(workers)
    assert len(runs) == 18
    assert all(filled.held.items() <= run.items() for run in runs)
    for cell in filled.cells:
        own = [run for run in runs if (run["ans.alpha"], run["ans.beta"]) == (cell.x, cell.y)]
        assert sorted(run["seed"] for run in own) == sorted(filled.seeds)
        assert cell.value == pytest.approx(sum(made_up_scores(run, 3)["accuracy"] for run in own) / 3)
        assert cell.spread > 0
    assert len(filled.cells) == 6
    assert ans_tune.trials("s") == trials
    assert ans_tune.status("s").budget == before.budget

    assert ans_tune.heatmap(*AXES).to_dict() == filled.to_dict()
    turned = ans_tune.heatmap("s", "ans.beta", "ans.alpha", fill=True)
    assert {(c.y, c.x, c.value) for c in turned.cells} == {(c.x, c.y, c.value) for c in filled.cells}
    assert ans_tune.heatmap(*AXES, epoch=3).kind == "search"
    assert trained(workers) == []


def test_more_seeds_add_to_a_map_and_fewer_take_none_away(searched):
    first = ans_tune.heatmap(*AXES, fill=True, seeds=2)
    trained(searched)
    more = ans_tune.heatmap(*AXES, fill=True, seeds=3)
    assert more.seeds[:2] == first.seeds
    assert [run["seed"] for run in trained(searched)] == [more.seeds[2]] * 6
    assert ans_tune.heatmap(*AXES, fill=True, seeds=1).cells == more.cells


def test_a_stopped_fill_goes_on_with_its_own_map_though_the_best_trial_has_changed(searched):
    ans_tune.resume("s", overrides={"pack": 2})
    searched.stop_after(7)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.heatmap(*AXES, fill=True)
    partial = ans_tune.heatmap(*AXES)
    assert (partial.kind, sum(cell.count for cell in partial.cells)) == ("filled", 4)
    assert "lacks 14 of its 18 runs" in partial.note

    searched.work = lambda job: pretend(job, lambda *both: made_up_scores(*both) | {"accuracy": 1.0})
    ans_tune.resume("s", trials=30)
    trained(searched)
    whole = ans_tune.heatmap(*AXES, fill=True)
    assert (whole.trial, whole.note, len(trained(searched))) == (partial.trial, None, 14)
    assert ans_tune.heatmap(*AXES, fill=True).trial >= 18


def test_without_a_complete_trial_the_best_of_the_furthest_trained_is_held(make_study, make_trial):
    ans = {"method": "ans", "lr": 0.01, "width": 32, "ans.alpha": 1.0, "ans.beta": 1.0}
    trials = [
        make_trial(0, {"method": "none", "lr": 0.1, "width": 64}, [(0.99, 0.01)] * 3),
        make_trial(1, ans, [(0.95, 0.01)], "PRUNED"),
        make_trial(2, ans | {"lr": 0.02}, [(0.8, 0.01)] * 2, "PRUNED"),
        make_trial(3, ans | {"lr": 0.03}, [(0.9, 0.01)] * 2, "WAITING"),
        make_trial(4, ans | {"lr": 0.04}, [(0.95, 0.01)] * 2, "FAIL"),
    ]
    plan = plan_fill(make_study(trials, space=SPACE, epochs=3), *AXES[1:], {}, 3)
    assert (plan.trial, plan.held) == (3, {"method": "ans", "lr": 0.03, "width": 32})
    with pytest.raises(ans_tune.InputError, match="none to hold"):
        plan_fill(make_study(trials[:1], space=SPACE, epochs=3), *AXES[1:], {}, 3)


def test_along_the_methods_each_has_the_settings_of_its_best_trial(searched):
    filled = ans_tune.heatmap("s", "method", "lr", fill=True, seeds=1)
    assert len(filled.cells) == 3 * 4
    dropouts = [trial for trial in ans_tune.trials("s") if trial.params["method"] == "dropout"]
    best = min(dropouts, key=lambda trial: trial.metrics["ece"] - trial.metrics["accuracy"])
    rates = {run["method"]: run.get("dropout.rate") for run in trained(searched)}
    assert rates == {"none": None, "ans": None, "dropout": best.params["dropout.rate"]}
    assert {cell.x for cell in ans_tune.heatmap("s", "method", "ans.beta", fill=True).cells} == {"ans"}


def test_where_holds_a_setting_and_chooses_among_filled_maps(searched):
    slow, fast = (ans_tune.heatmap(*AXES, fill=True, seeds=1, where={"lr": lr}) for lr in (2e-4, 0.01))
    assert {run["lr"] for run in trained(searched)} == {2e-4, 0.01}
    assert ans_tune.heatmap(*AXES).cells == fast.cells
    assert ans_tune.heatmap(*AXES, where={"lr": 2e-4}).cells == slow.cells != fast.cells


def test_a_cell_that_diverges_says_so_and_is_not_trained_again(searched):
    searched.work = lambda job: pretend(
        job, lambda own, epoch: own["ans.alpha"] < 2 and made_up_scores(own, epoch)
    )
    filled = ans_tune.heatmap(*AXES, fill=True)
    assert filled.left_out == {(2, 1): {"failed": 3}, (2, 2): {"failed": 3}}
    assert "6 failed. The first: diverged" in filled.note
    trained(searched)
    ans_tune.heatmap(*AXES, fill=True)
    assert trained(searched) == []


@pytest.mark.parametrize(
    ("wishes", "words"),
    [
        ({"seeds": 0}, "--seeds must be"),
        ({"epoch": 2}, "Leave --epoch out"),
        ({"metric": "acuracy"}, "no metric"),
        ({"output": "map.db"}, "must end in"),
        ({"fill": False, "seeds": 2}, "Add --fill"),
        ({"where": {"ans.alpha": 1}}, "varies it"),
        ({"where": {"lr": 5}}, "outside the study's"),
        ({"where": {"layers": 9}}, "keeps it at"),
        ({"where": {"method": "none"}}, "No run can use"),
    ],
)
def test_a_wrong_wish_is_refused_before_anything_trains(searched, wishes, words):
    with pytest.raises(ans_tune.InputError, match=words):
        ans_tune.heatmap(*AXES, **{"fill": True} | wishes)
    assert trained(searched) == []


def test_the_report_and_the_dashboard_prefer_a_filled_map_and_name_each_kind(searched, sqlite):
    ans_tune.heatmap(*AXES, fill=True)
    ans_tune.heatmap("s", "dropout.rate", "width", fill=True, seeds=1)
    with Database(sqlite) as database:
        on_dashboard = StudyFigures(read_with_fills(database, get_entry(database, "s"))).heatmaps_and_curves()
    for figures in (ans_tune.figures("s"), on_dashboard):
        kinds = {
            name.split("-")[1]: figure.layout.title.subtitle.text.partition(":")[0]
            for name, figure in figures.items()
            if name.startswith("heatmap")
        }
        assert kinds == {"ans.alpha": "Filled map", "dropout.rate": "Filled map", "lr": "Points of a search"}
        assert "<br>±0.00" in figures["heatmap-ans.alpha-ans.beta-ece"].data[0].text[0][0]
    assert "Held in every cell" in ans_tune.report("s").read_text(encoding="utf-8")


def bowl(trial):
    if trial.params["x"] == BROKEN.get("x"):
        raise ValueError("<b>no</b>")
    return {"loss": trial.params["x"] ** 2 + trial.params["z"] + trial.seed % 7 / 100}


BROKEN = {}


def test_a_functions_map_is_filled_and_its_failed_runs_are_tried_again(workers, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    space = {
        "x": {"low": -1.0, "high": 1.0},
        "kind": [None, "a", "b", "c", "d"],
        "z": {"low": 0.0, "high": 1.0},
    }
    study = {"name": "f", "function": bowl, "objectives": {"loss": "minimize"}, "space": space, "trials": 6}
    best = ans_tune.run(study).best
    monkeypatch.setitem(BROKEN, "x", -1)
    assert len(ans_tune.heatmap("f", "x", "kind", fill=True, seeds=1).cells) == 20
    BROKEN.clear()
    workers.jobs.clear()
    filled = ans_tune.heatmap("f", "x", "kind", fill=True, seeds=1, output="map.json")
    assert len(trained(workers)) == 5
    rest = best.params["z"] + filled.seeds[0] % 7 / 100
    assert [cell.value for cell in filled.cells] == pytest.approx([cell.x**2 + rest for cell in filled.cells])
    assert json.loads((tmp_path / "map.json").read_text())["held"] == {"z": best.params["z"]}
    assert "Filled map" in ans_tune.figures("f")["heatmap-x-kind-loss"].layout.title.subtitle.text
