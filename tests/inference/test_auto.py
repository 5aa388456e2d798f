import contextlib
import io
import itertools
import sqlite3
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from rig.samples import customers, write_images

import ans_tune
from ans_tune.catalog.settings import shapes_network
from ans_tune.search.auto_plan import Situation, plan_study
from ans_tune.search.linearity import is_nearly_linear
from ans_tune.search.pruning import forecast
from ans_tune.search.trial_table import TrialTable
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.spec.reader import read_study


@pytest.mark.parametrize("shape", [(4,), (3000,), (1, 8, 8), (1, 28, 28), (3, 64, 64)])
def test_any_situation_gets_a_valid_study_of_few_shapes(shape):
    for rows, classes, seconds, on_gpu in itertools.product(
        (30, 5000, 10**6), (0, 10), (10, 7200), (False, True)
    ):
        plan = plan_study(Situation(rows, shape, classes, frozenset(), seconds, 2, on_gpu))
        spec = read_study(plan | {"data": plan["data"] | {"name": "digits"}})
        assert spec.search_space.size(only=shapes_network) <= 8


@pytest.mark.parametrize(
    ("target", "classes", "short"),
    [
        (lambda x, noise: x[:, 0] - x[:, 1] + noise, 0, True),
        (lambda x, noise: x[:, 0] * x[:, 1] + noise / 10, 0, False),
        (lambda x, noise: (x.sum(1) + noise / 10 > 0).astype(int), 2, True),
        (lambda x, noise: (x[:, 0] * x[:, 1] > 0).astype(int), 2, False),
        (lambda x, noise: (noise == noise.max()).astype(int), 2, False),
    ],
    ids=["line", "product", "plane", "quadrants", "a class of one row"],
)
def test_only_a_nearly_linear_table_gets_short_trials(target, classes, short):
    generator = np.random.default_rng(0)
    inputs = generator.normal(size=(300, 4))
    rows = Split(inputs, target(inputs, generator.normal(size=300)))
    linear = is_nearly_linear(Dataset(rows, rows, rows, classes, np.zeros(4), np.ones(4)))
    plan = plan_study(Situation(300, (4,), classes, frozenset(), 60, 2, False, linear))
    assert (plan["epochs"] <= 20) == short
    assert (plan["space"]["layers"] == 1) == short


def test_a_csv_becomes_a_model_and_the_study_resumes_like_any(command):
    table = customers(600)
    table[:500].to_csv(command.folder / "shop.csv", index=False, sep=";")
    table[500:].drop(columns="plan").to_csv(command.folder / "new.csv", index=False)
    done = command("auto", "shop.csv", "--target", "plan", "--time", "30s")
    assert "The task is classification of 'plan'" in done.err
    assert "ans-tune predict shop-model" in done.out

    predicted = pd.read_csv(io.StringIO(command("predict", "shop-model", "new.csv").out))
    assert (predicted["prediction"] == table["plan"][500:].to_numpy()).mean() > 0.7
    assert "Study" in command("check", "shop-model/study.yaml").out
    before = command.epochs("shop")
    total = len(command.trials("shop")) + 1
    command("resume", "shop", "--trials", total, "--set", "time_limit=15")
    assert command.epochs("shop") > before


def test_a_stopped_search_goes_on_and_the_card_says_what_came_before_the_refit(engine, monkeypatch):
    small = {"trials": 6, "epochs": 5, "pruning": False}
    monkeypatch.setattr("ans_tune.workflows.auto.plan_study", lambda situation: plan_study(situation) | small)
    customers().to_csv("t.csv", index=False)
    engine.stop_after(7)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.auto("t.csv", target="income", time="10m")
    begun = [trial.params for trial in ans_tune.trials("t")]

    model = ans_tune.auto("t.csv", target="income", time="10m")
    assert [trial.params for trial in ans_tune.trials("t")] == begun
    assert model.task == "regression"
    assert all(member["refitted"] for member in model.description["members"])
    assert "measured before networks were refitted" in Path("t-model/README.md").read_text()
    with pytest.raises(ans_tune.InputError, match="other data, another target"):
        ans_tune.auto("t.csv", target="age", time="10m")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": "5s"}, "at least 30s"),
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
    small = {"trials": 2, "epochs": 2, "pruning": False}
    monkeypatch.setattr("ans_tune.workflows.auto.plan_study", lambda situation: plan_study(situation) | small)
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
    with contextlib.closing(sqlite3.connect("ans-tune.db")) as store, store:
        store.execute("UPDATE ans_studies SET spec = json_set(spec, '$.data.image_size', 6)")
    assert ans_tune.export("photos", "again").description["interface"]["shape"][1:] == [12, 12]
    assert ans_tune.resume("photos", trials=3).finished_trials == 3


@pytest.fixture
def busy(engine, monkeypatch):
    """Runs `auto` for 100 s by a clock that only training moves, at so many seconds for one trial's epoch."""

    def auto(seconds_an_epoch):
        plan = {"trials": 40, "epochs": 9, "pruning": {"first_epoch": 4}}
        plan["space"] = {"width": 8, "layers": 1, "lr": {"low": 0.001, "high": 0.1}}
        monkeypatch.setattr(
            "ans_tune.workflows.auto.plan_study", lambda situation: plan_study(situation) | plan
        )
        monkeypatch.setattr("ans_tune.workflows.auto.REFIT_ROWS", 0)
        now, notices, record = [time.monotonic()], [], TrialTable.record

        def slowly(table, result):
            now[0] += seconds_an_epoch
            record(table, result)

        monkeypatch.setattr(TrialTable, "record", slowly)
        monkeypatch.setattr("ans_tune.workflows.session.time", SimpleNamespace(monotonic=lambda: now[0]))
        monkeypatch.setattr(
            "ans_tune.workflows.auto.reader",
            SimpleNamespace(read_study=lambda document: read_study(document | {"checkpoint_every": 0})),
        )
        customers().to_csv("t.csv", index=False)
        ans_tune.auto("t.csv", time=100, on_progress=lambda progress: notices.extend(progress.notices))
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
