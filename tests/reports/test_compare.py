import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app
from ans_tune.client import LIMIT_HEADER, Client
from ans_tune.model_facts import Assessment, ModelFacts
from ans_tune.records import CodeSummary, Study, Trial
from ans_tune.reports.findings.comparison import Step, compare
from ans_tune.reports.pages.comparison import Comparison
from ans_tune.search.ranking import summarise
from ans_tune.server.api.routes import build_app
from ans_tune.server.redaction import Redactor
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.study import StudySpec
from ans_tune.spec.versus.section import VersusSpec
from ans_tune.store.database import Database

HOSTILE = "<img src=x onerror=alert(1)> & </script>"


def compared(*studies, **models):
    return Comparison(**vars(compare([(summarise(study), study) for study in studies], models)))


@pytest.fixture
def searched(make_study, make_trial):
    """Each of `scores` is a complete trial's of two epochs, or None for one that was pruned after one."""

    def study(name, *scores, data=None, **keys):
        trials = [
            make_trial(number, {"lr": 0.1}, [own] * 2) if own else make_trial(number, {}, [(1, 0)], "PRUNED")
            for number, own in enumerate(scores)
        ]
        made = make_study(trials, name=name, epochs=2, **keys | ({"data": data[0]} if data else {}))
        return Study(made.spec, made.budget, data[1] if data else made.data, made.trials)

    return study


def function(name, direction, *losses, code="a"):
    keys = {
        "name": name,
        "function": "own:train",
        "objectives": {"<b>loss": direction},
        "space": {"x": [1, 2]},
    }
    trials = [Trial(i, "COMPLETE", {"x": 1}, 1, {"<b>loss": loss}) for i, loss in enumerate(losses)]
    return Study(StudySpec.model_validate(keys), 2, CodeSummary.of(code), trials)


def test_progress_counts_pruned_epochs_and_steps_only_at_a_better_complete_trial(searched):
    result = compared(searched("a", None, (0.8, 0.1), (0.7, 0.05), (0.9, 0.1)), searched("b", (0.9, 0.05)))
    assert result.studies[0].progress == [Step(3, 1, pytest.approx(0.3)), Step(7, 3, pytest.approx(0.2))]
    (group,) = result.groups
    assert (group.leaders, group.goal, result.notes) == (["b"], "error + ECE", [])
    assert [trial.number for trial in group.fronts["a"]] == [3, 2]


def test_studies_with_other_objectives_are_judged_by_the_first_ones_rule(searched):
    result = compared(
        searched("a", (0.9, 0.2), objectives=["accuracy"]), searched("b", (0.95, 0.3), (0.8, 0.01))
    )
    assert (result.groups[0].leaders, result.studies[1].best.number) == (["b"], 1)
    assert result.studies[1].progress == [Step(2, 0, 0.95)]
    assert "Progress goes by the highest accuracy" in result.notes[0]
    assert "objectives of 'b'" in result.notes[1]


def test_the_winners_row_shows_the_trial_that_won(searched):
    collapsed = searched("b", (0.95, 0.03), (0.1, 0.001), select={"minimize": "ece"})
    result = compared(searched("a", (0.9, 0.03)), collapsed)
    assert (result.groups[0].leaders, result.studies[1].best.number) == (["b"], 1)
    assert result.groups[0].entrants["b"].trial == 0
    row = result.html().partition('<tr class="best">')[2].partition("</tr>")[0]
    assert "trial 0" in row and "0.9500" in row and "0.1000" not in row


def test_two_runs_of_auto_are_compared_by_their_shipped_models(searched):
    def shipped(nll):
        scores = Assessment(rows=500, scores={"nll": nll, "accuracy": 0.77, "ece": 0.02}, baseline={})
        known = {"target": "y", "classes": [], "held_out_rows": 500, "held_out_score": nll, "trials": [0]}
        return ModelFacts(metric="nll", measured_on="folds", assessment=scores, **known)

    studies = [
        searched(name, (own, 0.1), select={"minimize": "nll"}) for name, own in (("a", 0.9), ("b", 0.8))
    ]
    result = compared(*studies, a=shipped(0.09), b=shipped(0.07))
    assert (result.groups[0].leaders, result.groups[0].columns) == (["b"], ["nll", "accuracy", "ece"])
    assert "0.0700" in result.html() and "500 rows, out of fold" in result.html()
    result = compared(*studies, b=shipped(0.07))
    assert result.groups[0].leaders == ["a"]
    assert result.notes == ["Single trials stand for 'b', and not the mixture that was shipped."]


def test_a_comparison_of_methods_does_not_compete(searched):
    other = searched("b", (0.99, 0.01))
    versus = VersusSpec(methods=["none", "dropout"])
    other = replace(other, spec=other.spec.model_copy(update={"versus": versus}))
    result = compared(searched("a", (0.9, 0.03)), other)
    assert [(group.names, group.leaders) for group in result.groups] == [(["a"], [])]
    assert result.notes == ["A comparison of methods has no best trial to set against others: 'b'."]
    assert result.notes[0].partition(":")[0] in result.html()


def test_a_functions_settings_keep_their_names():
    keys = {"function": "own:train", "objectives": {"loss": "minimize"}, "space": {"lr": [1, 2]}}
    trials = [Trial(0, "COMPLETE", {"lr": 1}, 1, {"loss": 0.5})]
    studies = [
        Study(StudySpec.model_validate(keys | {"name": one}), 2, CodeSummary.of("a"), trials) for one in "ab"
    ]
    page = compared(*studies).html()
    assert "lr = 1" in page and "learning rate" not in page


def test_a_goal_that_another_study_does_not_record_gives_way_to_one_that_all_do(searched):
    def asking(metric):
        study = searched(metric, (0.8, 0.1), objectives=[metric])
        study.trials[0].metrics[metric] = 0.5
        return study

    result = compared(asking("auc"), searched("b", (0.9, 0.3), objectives=["accuracy"]))
    assert (result.groups[0].goal, result.groups[0].leaders) == ("accuracy", ["b"])
    assert "Progress goes by the highest accuracy" in result.notes[0]
    result = compared(asking("auc"), asking("f1"))
    assert result.groups[0].goal == "error + ECE"
    assert [study.progress for study in result.studies] == [[Step(2, 0, pytest.approx(0.3))]] * 2


def test_scores_that_do_not_mean_the_same_are_kept_apart_with_the_reason(searched):
    result = compared(
        searched("a", (0.9, 0.1)),
        searched("split", (0.9, 0.1), data=("digits", DataSummary([64], 10, 9, 9, 9, "1"))),
        searched("other", (0.9, 0.1), data=("/srv/t.csv", DataSummary([4], 3, 9, 9, 9, "2"))),
        searched("prices", data=("/srv/p.csv", DataSummary([4], 0, 9, 9, 9, "3")), task="regression"),
        function("down", "minimize", 2.0, 1.0),
        function("edited", "minimize", 0.5, code="b"),
        function("up", "maximize", 2.0),
    )
    groups = [(group.names, group.leaders) for group in result.groups]
    assert groups == [
        (["a", "split"], ["a", "split"]),
        (["other"], []),
        (["prices"], []),
        (["down", "edited"], ["edited"]),
        (["up"], []),
    ]
    reasons = ["different data", "regression", "a function itself", "different goals", "rows of 'split'"]
    for words, note in zip(
        [*reasons, "code of 'edited'", "complete yet in 'prices'"], result.notes, strict=True
    ):
        assert words in note
    assert "/srv" not in json.dumps(result.to_dict())
    assert list(result.figures()) == [
        "fronts-1",
        "progress-1",
        "fronts-2",
        "progress-2",
        "progress-4",
        "progress-5",
    ]


def test_the_command_prints_a_table_or_json_and_writes_the_page(workers, tmp_path):
    for name in ("a", HOSTILE):
        ans_tune.run({"name": name, "data": "digits", "search": "random", "trials": 4, "epochs": 2})

    def command(*words):
        return CliRunner().invoke(app, ["compare", "a", HOSTILE, *words], catch_exceptions=False).stdout

    assert HOSTILE in command("-o", "page.html")
    assert "<img src=x" not in (tmp_path / "page.html").read_text(encoding="utf-8")
    printed, status = (
        json.loads(command("--json")),
        json.loads(CliRunner().invoke(app, ["status", "a", "--json"]).stdout),
    )
    assert printed["studies"][0].items() >= status.items()
    assert printed["studies"][0]["progress"][-1]["trial"] == status["best"]["number"]
    for names, words in ((["a", "a"], "different studies"), (["a", "b"], "no study named 'b'")):
        with pytest.raises(ans_tune.InputError, match=words):
            ans_tune.compare(names)


def test_a_server_gives_the_same_comparison(workers, sqlite, monkeypatch):
    names = ["a", "<b> ü?#&name=c"]
    for name in names:
        ans_tune.run({"name": name, "data": "digits", "search": "random", "trials": 4, "epochs": 2})
    monkeypatch.setenv("ANS_TUNE_TOKEN", "t" * 16)
    with Database(sqlite) as database:
        routes = build_app(SimpleNamespace(database=database, redactor=Redactor("writer")))
        stamp = {"response": [lambda answer: answer.headers.update({LIMIT_HEADER: "1"})]}

        def connect(_):
            http = TestClient(routes)
            http.event_hooks = stamp
            return http

        monkeypatch.setattr(Client, "_connect", connect)
        assert ans_tune.compare(names, server="http://127.0.0.1") == ans_tune.compare(names)
        with pytest.raises(ans_tune.InputError, match="no study named 'b'"):
            ans_tune.compare(["a", "b"], server="http://127.0.0.1")


def test_the_page_draws_in_a_browser_and_names_stay_text(searched, open_page, tmp_path):
    studies = searched(HOSTILE, (0.9, 0.1)), searched("b", (0.8, 0.05)), searched("empty")
    page = open_page(compared(*studies, function("f", "minimize", 1.0)).save(tmp_path / "c.html"), width=360)
    assert page.locator(".plot .main-svg").first.is_visible()
    assert page.locator(".legendtext").first.text_content() == HOSTILE
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
