import html
import json
import re

import pytest

import ans_tune
from ans_tune.errors import InputError
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.pages.report import write_report
from ans_tune.search.ranking import summarise
from ans_tune.spec.reader import read_study

SPACE = {"method": ["none", "dropout"], "width": [16, 32, 64]}


@pytest.fixture
def report(tmp_path):
    return lambda study: write_report(StudyFigures(study), tmp_path / "report.html").read_text(
        encoding="utf-8"
    )


def section(page, name):
    found = re.search(rf'<section id="{name}".*?</section>', page, re.DOTALL)
    return found and found[0]


def words(page, name):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", section(page, name))).split())


def figures(page, name):
    return [
        json.loads(html.unescape(text)) for text in re.findall('data-figure="(.*?)"', section(page, name))
    ]


@pytest.fixture
def trials(make_trial):
    return [
        make_trial(0, {"method": "none", "width": 32}, [(0.5, 0.2), (0.97, 0.06)]),
        make_trial(1, {"method": "dropout", "width": 64}, [(0.5, 0.2), (0.95, 0.02)]),
        make_trial(2, {"method": "none", "width": 16}, [(0.5, 0.2), (0.90, 0.01)]),
        make_trial(3, {"method": "none", "width": 64}, [(0.99, 0.0)], "PRUNED"),
    ]


@pytest.mark.parametrize(
    ("select", "verdict"),
    [
        ({}, "Trial 1 is the best: Dropout, with accuracy 0.9500 and ECE 0.0200."),
        ({"maximize": "accuracy"}, "Trial 0 is the best"),
        ({"maximize": "accuracy", "max_ece": 0.015}, "Trial 2 is the best"),
        ({"max_ece": 0.001, "min_accuracy": 0.5}, "No trial meets the caps."),
    ],
)
def test_the_verdict_comes_first_and_states_its_rule(report, make_study, trials, select, verdict):
    study = make_study(trials, epochs=2, space=SPACE, select=select)
    page = report(study)
    assert re.search('<section id="(.*?)"', page)[1] == "verdict"
    assert words(page, "verdict").startswith(verdict)
    assert summarise(study).rule in words(page, "verdict")


def test_a_best_value_at_an_edge_is_pointed_out(report, make_study, trials):
    assert "Try a larger width M." in words(report(make_study(trials, epochs=2, space=SPACE)), "verdict")
    inside = make_study(trials, epochs=2, space=SPACE, select={"maximize": "accuracy"})
    assert "edge" not in words(report(inside), "verdict")


@pytest.mark.parametrize(
    ("objectives", "y", "x"),
    [
        (["ece", "accuracy"], "accuracy", "ece"),
        (["nll", "ece"], "ece", "nll"),
        (["brier", "nll", "accuracy"], "accuracy", "nll"),
        (["accuracy", "ece", "nll", "brier"], "accuracy", "ece"),
    ],
)
def test_the_ringed_trials_are_the_front_of_the_objectives(report, make_searched_study, objectives, y, x):
    study = make_searched_study(objectives=objectives)
    rings = figures(report(study), "front")[0]["data"][0]
    front = {(trial.metrics[x], trial.metrics[y]) for trial in summarise(study).front}
    assert set(zip(rings["x"], rings["y"], strict=True)) == front


def test_one_objective_shows_accuracy_against_ece(report, make_study, trials):
    page = report(make_study(trials, epochs=2, space=SPACE, objectives=["nll"]))
    assert figures(page, "front")[0]["data"][0]["y"] == [0.97, 0.95, 0.90]


def test_a_pruned_curve_ends_where_it_was_stopped(report, make_study, trials):
    page = report(make_study(trials, epochs=2, space=SPACE, pruning={"first_epoch": 1}))
    crosses = [t for t in figures(page, "curves")[0]["data"] if t.get("marker", {}).get("symbol") == "x"]
    assert [(trace["customdata"], trace["x"], trace["y"]) for trace in crosses] == [([3], [1], [0.99])]
    assert "stopped 1 trial and saved 1 of 8 epochs" in words(page, "curves")


def test_failures_are_grouped_by_cause(report, make_study, make_trial):
    reasons = ["Out of memory.", "The loss was NaN at epoch 2.", "The loss was NaN at epoch 11."]
    params = {"method": "none", "width": 16}
    failed = [make_trial(number, params, [], "FAIL", reason) for number, reason in enumerate(reasons)]
    page = report(make_study(failed, space=SPACE))
    assert "2 The loss was NaN at epoch 2. 1, 2 1 Out of memory. 0" in words(page, "failures")
    assert "3 trials failed" in words(page, "verdict")


def test_a_running_study(report, make_study, make_trial, trials):
    live = [make_trial(4, {"method": "none", "width": 16}, [(0.4, 0.1)], "RUNNING")]
    undrawn = [make_trial(5, {}, [], "WAITING")]
    page = report(make_study(trials + live + undrawn, driver="host:1", budget=9, epochs=2, space=SPACE))
    assert words(page, "verdict").startswith("So far, trial 1 is the best")
    assert "Still running" in page


def test_no_trial_and_one_trial(report, make_study, make_searched_study):
    assert words(report(make_study([])), "verdict").startswith("No trial has finished yet")
    page = report(make_searched_study(1))
    assert "nothing has been compared" in words(page, "verdict")
    assert section(page, "maps") is None


def test_the_study_file_gives_the_same_study(report, make_searched_study, tmp_path):
    study = make_searched_study(6, select={"max_ece": 0.05}, time_limit="2h")
    text = re.search("<pre.*?>(.*)</pre>", section(report(study), "study-file"), re.DOTALL)[1]
    (tmp_path / "again.yaml").write_text(html.unescape(text))
    assert read_study(tmp_path / "again.yaml").document() == study.spec.document() | {"trials": 6}


def test_only_html_is_written(sqlite):
    with pytest.raises(InputError, match=r"must end in \.html"):
        ans_tune.report("any", "report.pdf")


def test_five_thousand_trials_make_a_small_report(make_searched_study, tmp_path):
    study = make_searched_study(5000)
    path = write_report(StudyFigures(study), tmp_path / "report.html")
    assert path.stat().st_size < 15e6
