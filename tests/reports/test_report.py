import html
import json
import re

import pytest

import ans_tune
from ans_tune.errors import InputError
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.pages.report import write_report
from ans_tune.search.confirmation import recall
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
    assert "width M is at the high end of its range." in words(
        report(make_study(trials, epochs=2, space=SPACE)), "verdict"
    )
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


@pytest.mark.parametrize(("objective", "x"), [("accuracy", [0.06, 0.02, 0.01]), ("nll", [0.03])])
def test_a_lone_objective_is_an_axis_of_the_front(report, make_study, trials, objective, x):
    page = report(make_study(trials, epochs=2, space=SPACE, objectives=[objective]))
    assert figures(page, "front")[0]["data"][0]["x"] == pytest.approx(x)
    assert words(page, "verdict").startswith("Trial 0 is the best")
    assert "no ring" not in words(page, "front")


def test_a_best_trial_off_the_front_is_explained(report, make_study, trials):
    page = report(make_study(trials, epochs=2, space=SPACE, objectives=["accuracy", "nll"]))
    assert "no ring: it is chosen by another rule, the least error + ECE." in words(page, "front")


@pytest.mark.parametrize(("alpha", "advised"), [(0.0, False), (1.0, True)])
def test_no_advice_is_given_on_a_setting_without_effect(report, make_study, make_trial, alpha, advised):
    trials = [
        make_trial(n, {"method": "ans", "ans.alpha": alpha, "ans.beta": beta}, [(0.9 - beta / 10, 0.1)])
        for n, beta in enumerate([0.5, 1.0])
    ]
    page = report(make_study(trials, epochs=1, space={"ans.alpha": [0, 1, 2], "ans.beta": [0.5, 1, 2]}))
    assert ("ANS β is at the low end" in words(page, "verdict")) == advised


def test_a_stopped_study_counts_its_resting_trials_as_tried(report, make_study, make_trial, trials):
    resting = make_trial(4, {"method": "none", "width": 16}, [(0.4, 0.1)], "WAITING")
    page = report(make_study([*trials, resting], budget=9, epochs=2, space=SPACE, pruning={"first_epoch": 1}))
    assert re.search(r"5 of 9 trials</span>\s+\([^)]*1 waiting at a rung", page)


def test_the_methods_count_only_trials_that_began(report, make_study, make_trial, trials):
    waiting = [
        make_trial(4, {"method": "none", "width": 16}, [], "WAITING"),
        make_trial(5, {"method": "dropout", "width": 16}, [(0.4, 0.1)], "WAITING"),
        make_trial(6, {"method": "ans", "width": 16}, [], "WAITING"),
    ]
    space = SPACE | {"method": ["none", "dropout", "ans"]}
    table = words(report(make_study(trials + waiting, epochs=2, space=space)), "methods")
    assert re.findall(r"\d+ of \d+", table) == ["1 of 2", "2 of 3"]
    assert table.endswith("No trial has begun.")


def retrain(study, numbers, seeds):
    """Stored runs, as `confirm` leaves them."""
    names = ("accuracy", "nll", "ece", "ece_scaled", "ece_perfect")
    settings = [study.spec.search_space.settings(t.params) for t in study.trials if t.number in numbers]
    return [
        (own | {"seed": seed}, dict.fromkeys(names, seed / 10)) for own in settings for seed in range(seeds)
    ]


def confirmed_report(study, runs, tmp_path):
    return write_report(StudyFigures(study, recall(study, runs)), tmp_path / "r.html").read_text(
        encoding="utf-8"
    )


def test_a_best_trial_that_came_after_the_confirmation_is_not_called_retrained(make_study, trials, tmp_path):
    study = make_study(trials[:3], epochs=2, space=SPACE)
    page = confirmed_report(study, retrain(study, [0, 2], 3), tmp_path)
    verdict = words(page, "verdict")
    assert "is withdrawn, since trial 1 is now the best." in verdict
    assert "ans-tune confirm" in verdict
    assert "It was retrained" not in verdict
    assert "The study's best" not in html.unescape(page)


def test_each_setting_states_its_own_number_of_seeds(make_study, trials, tmp_path):
    study = make_study(trials[:3], epochs=2, space=SPACE)
    page = confirmed_report(study, retrain(study, [0], 5) + retrain(study, [1], 2), tmp_path)
    assert "It was retrained on 2 fresh seeds" in words(page, "verdict")
    assert re.findall(r"trial (\d) (\d) ", words(page, "confirm")) == [("1", "2"), ("0", "5")]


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
    assert ">Running: " in page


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
