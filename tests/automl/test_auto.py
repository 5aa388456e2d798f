import itertools
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from rig.earlier_store import as_tables_4
from rig.samples import customers, write_images
from rig.stand_ins import shorten_auto

import ans_tune
from ans_tune.automl.image_plan import PlanningFacts, plan_study
from ans_tune.catalog.settings import shapes_network
from ans_tune.search.pruning import forecast
from ans_tune.search.trial_table import TrialTable
from ans_tune.spec.reader import read_study

# The command, whose search ends with its trials and not with its time.
WITH_FOUR_TRIALS = """
from ans_tune import cli
from ans_tune.automl import table_plan

table_plan._MOST_TRIALS = 4
cli.main()
"""


@pytest.mark.parametrize("shape", [(1, 8, 8), (1, 28, 28), (3, 64, 64)])
def test_any_situation_gets_a_valid_study_of_few_shapes(shape):
    for rows, classes, seconds, on_gpu in itertools.product(
        (30, 5000, 10**6), (0, 10), (10, 7200), (False, True)
    ):
        plan = plan_study(PlanningFacts(rows, shape, classes, frozenset(), seconds, 2, on_gpu))
        spec = read_study(plan | {"data": plan["data"] | {"name": "digits"}})
        assert spec.search_space.size(only=shapes_network) <= 8


def test_a_csv_becomes_a_model_through_the_command(command):
    table = customers(600)
    table[:500].to_csv(command.folder / "shop.csv", index=False, sep=";")
    line = ("auto", "shop.csv", "--target", "plan", "--time", "5m", "--families", "linear,trees")
    done = command(WITH_FOUR_TRIALS, *line, program="-c")
    assert "The task is classification of 'plan'" in done.err
    assert "ans-tune predict shop-model" in done.out
    model = ans_tune.load(command.folder / "shop-model")
    assert (model.predict(table[500:])["prediction"] == table["plan"][500:]).mean() > 0.7


def test_a_table_gets_folds_of_all_rows_and_a_mixture_that_beats_each_trial(brief):
    customers().to_csv("t.csv", index=False)
    model = ans_tune.auto("t.csv", target="plan", time="10m")
    described, trials = model.description, ans_tune.trials("t")
    assert described["rows"] == {"training": 300, "validation": 300, "test": 0}
    assert list(described["scores"]) == ["validation"]
    assert {one["family"] for one in described["facts"]["candidates"]} == {"networks", "trees", "linear"}
    assert sum(member["weight"] for member in described["members"]) == pytest.approx(1)
    assert len({member["fold"] for member in described["members"]}) == 8
    assert described["facts"]["held_out_score"] <= min(trial.metrics["nll"] for trial in trials)
    assert ans_tune.check("t-model/study.yaml").data.folds == 8
    assert ans_tune.resume("t", time="3m").finished_trials == 5


@pytest.mark.parametrize("families", [None, "networks,trees,linear"])
def test_the_floor_alone_ships_a_model_and_stores_rows_only_if_it_may(engine, monkeypatch, families):
    monkeypatch.setattr("ans_tune.automl.table_plan._MOST_TRIALS", 3 if families else 4)
    random = np.random.default_rng(0)
    place = random.uniform(0, 6, (600, 2))
    board = pd.DataFrame(place, columns=["x", "z"]).assign(square=(place // 2).sum(1) % 2 == 0)
    board[:400].to_csv("t.csv", index=False)
    model = ans_tune.auto("t.csv", families=families, time="10m")
    methods = [trial.params["method"] for trial in ans_tune.trials("t")]
    assert methods == ["discriminant", "discriminant", "linear", *["neighbours"] * (not families)]
    assert ("store training rows" in Path("t-model/README.md").read_text()) == (not families)
    assert ("stores training rows" in ans_tune.status("t").model.summary) == (not families)
    assert ("store training rows" in ans_tune.report("t", "t.html").read_text()) == (not families)
    assert any("rows" in own for own in model.module.weights()) == (not families)
    assert families or model.evaluate(board[400:]).assessment.scores["accuracy"] > 0.85


def test_a_stopped_search_goes_on_with_the_same_command(brief):
    customers().to_csv("t.csv", index=False)
    brief.stop_after(2)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.auto("t.csv", target="age", metric="mae", time="10m")
    begun = [trial.params for trial in ans_tune.trials("t")]

    model = ans_tune.auto("t.csv", target="age", time="10m")
    assert [trial.params for trial in ans_tune.trials("t")][:2] == begun
    assert [trial.state for trial in ans_tune.trials("t") if "mae" in trial.metrics] == ["COMPLETE"] * 4
    assert model.description["facts"]["metric"] == "mae"
    for options, cause in [({"target": "income"}, "other data"), ({"metric": "r2"}, "another metric")]:
        with pytest.raises(ans_tune.InputError, match=cause):
            ans_tune.auto("t.csv", time="10m", **options)


def test_families_narrow_the_trials_and_a_stated_split_stands(brief):
    customers().to_csv("t.csv", index=False)
    model = ans_tune.auto({"path": "t.csv", "validation": 0.2, "test": 0.1}, families="linear", time="10m")
    assert {trial.params["method"] for trial in ans_tune.trials("t")} == {"linear"}
    assert model.description["rows"] == {"training": 216, "validation": 54, "test": 30}
    assert "test" in model.description["scores"]


def test_a_dated_frame_is_scored_on_its_latest_rows_though_a_class_comes_late(brief):
    table = customers().assign(date=pd.date_range("2020-01-01", periods=300))
    table.loc[290:, "plan"] = "gold"
    facts = ans_tune.auto(table, target="plan", name="t", time="10m").description["facts"]
    assert (facts["order_by"], facts["measured_on"]) == ("date", "latest fold")
    assert [
        (one["rows"], one["correct"]) for one in facts["assessment"]["classes"] if one["name"] == "gold"
    ] == [(10, 0)]
    assert {trial.state for trial in ans_tune.trials("t")} == {"COMPLETE"}
    assert ans_tune.export("t", "again").description["facts"]["order_by"] == "date"
    with pytest.raises(ans_tune.InputError, match="other data"):
        ans_tune.auto(table, target="plan", name="t", order_by="none", time="10m")


def test_six_patients_get_six_folds_and_no_margin(brief):
    table = customers().assign(patient_id=[*range(6)] * 50)
    described = ans_tune.auto(table, target="age", families="linear", time="10m").description
    assert (described["facts"]["group"], described["facts"]["assessment"]["margin"]) == ("patient_id", None)
    assert len(described["facts"]["fold_scores"]) == 6


def test_three_groups_get_three_folds(brief):
    customers().to_csv("t.csv", index=False)
    model = ans_tune.auto("t.csv", group="region", families="linear", time="10m")
    assert {member["fold"] for member in model.description["members"]} == {0, 1, 2}


def test_a_study_from_before_folds_goes_on_and_gives_a_model(engine):
    customers().to_csv("t.csv", index=False)
    space = {"width": 8, "layers": 1, "bins": 4, "lr": {"low": 0.001, "high": 0.1}}
    engine.stop_after(2)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run({"name": "t", "data": "t.csv", "trials": 2, "epochs": 3, "space": space})
    model = ans_tune.auto("t.csv", time="10m")
    assert [trial.state for trial in ans_tune.trials("t")] == ["COMPLETE"] * 2
    assert {member["epochs"] for member in model.description["members"]} == {3}
    assert list(model.description["scores"]) == ["validation", "test"]
    assert len(model.predict("t.csv")) == 300


def test_with_its_time_already_spent_it_still_makes_a_model(brief, monkeypatch):
    monkeypatch.setattr("ans_tune.api.models.monotonic", lambda: time.monotonic() - 100)
    customers().to_csv("t.csv", index=False)
    model = ans_tune.auto("t.csv", time="30s")
    assert [job.members[0].settings["method"] for job in brief.jobs] == ["linear", "boosting"]
    assert max(job.seconds for job in brief.jobs) == 2
    assert model.description["scores"]["validation"]["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": "5s"}, "at least 10s"),
        ({"time": "soon"}, "--time: 'soon'"),
        ({"task": "clustering"}, "--task"),
        ({"target": "plans"}, "Did you mean 'plan'"),
        ({"output": "t.csv"}, "no folder"),
    ],
)
def test_a_wrong_request_is_refused_before_the_search(engine, options, cause):
    customers().to_csv("t.csv", index=False)
    with pytest.raises(ans_tune.InputError, match=cause):
        ans_tune.auto("t.csv", **options)
    assert ans_tune.status() == []


@pytest.fixture
def brief(engine, monkeypatch):
    shorten_auto(monkeypatch)
    return engine


def test_the_images_are_read_at_the_size_that_is_stored(brief):
    write_images(Path("photos"), side=12)
    model = ans_tune.auto({"path": "photos", "image_size": 6}, time="10m")
    assert model.description["interface"]["shape"][1:] == [6, 6]
    assert ans_tune.export("photos", "again").description["interface"] == model.description["interface"]
    with pytest.raises(ans_tune.InputError, match="other data"):
        ans_tune.auto({"path": "photos", "image_size": 8}, time="10m")


def test_a_study_stored_with_a_size_that_it_did_not_use_exports_and_resumes(brief):
    write_images(Path("photos"), side=12)
    ans_tune.auto("photos", time="10m")
    with as_tables_4() as store:
        store.execute("UPDATE ans_studies SET spec = json_set(spec, '$.data.image_size', 6)")
    assert ans_tune.export("photos", "again").description["interface"]["shape"][1:] == [12, 12]
    assert ans_tune.resume("photos", time="3m").finished_trials == 5


@pytest.fixture
def busy(engine, monkeypatch):
    """Runs `auto` for 100 s by a clock that only training moves, at so many seconds for one trial's epoch."""

    def auto(seconds_an_epoch):
        plan = {"trials": 40, "epochs": 9, "pruning": {"first_epoch": 4}}
        plan["space"] = {"width": 8, "layers": 1, "lr": {"low": 0.001, "high": 0.1}}
        shorten_auto(monkeypatch, **plan)
        now, notices, record = [time.monotonic()], [], TrialTable.record

        def slowly(table, result):
            now[0] += seconds_an_epoch
            record(table, result)

        monkeypatch.setattr(TrialTable, "record", slowly)
        monkeypatch.setattr("ans_tune.driver.session.time", SimpleNamespace(monotonic=lambda: now[0]))
        monkeypatch.setattr(
            "ans_tune.automl.study.reader",
            SimpleNamespace(read_study=lambda document: read_study(document | {"checkpoint_every": 0})),
        )
        ans_tune.auto(
            write_images(Path("t")), time=100, on_progress=lambda progress: notices.extend(progress.notices)
        )
        return " ".join(notices)

    return auto


def test_a_busy_machine_still_completes_its_leading_trial(busy):
    notices = busy(seconds_an_epoch=6)
    (complete,) = (trial for trial in ans_tune.trials("t") if trial.state == "COMPLETE")
    at_break_up = [forecast(trial.curve[1]) for trial in ans_tune.trials("t") if trial.epochs]
    assert forecast(complete.curve[1]) == min(at_break_up)
    assert {trial.epochs for trial in ans_tune.trials("t") if trial.epochs} == {2, 9}
    assert "leading ones are being finished" in notices
    assert ans_tune.export("t", "again").description["members"][0]["epochs"] == 9


def test_a_model_that_had_to_be_cut_short_says_so(busy):
    assert "No trial is complete" in busy(seconds_an_epoch=40)
    assert "fewer than the planned 9 epochs" in Path("t-model/README.md").read_text()
