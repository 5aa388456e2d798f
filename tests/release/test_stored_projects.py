"""What a release stored still resumes, confirms, exports and predicts, also with new settings and defaults."""

import html
from dataclasses import replace

import pandas as pd
import pytest
from rig.printed import assert_holds, printed_json
from rig.released_scaling import exported_with_released_scaling
from typer.testing import CliRunner

import ans_tune
from ans_tune.catalog.setting import Setting
from ans_tune.catalog.settings import SETTINGS
from ans_tune.cli.commands import app

pytestmark = pytest.mark.usefixtures("released", "later_settings")
DATA = {"plans": "shop.csv", "photos": "photos/test"}


@pytest.fixture(params=["today", "a later release"])
def later_settings(request, monkeypatch):
    if request.param != "today":
        for name in ("later", "ans.later"):
            monkeypatch.setitem(SETTINGS, name, Setting(2))
        # The first was stored by the release, and the others are written out by the upgrade.
        for name, default in {"weight_decay": 0.1, "label_smoothing": 0.2, "beta2": 0.9}.items():
            monkeypatch.setitem(SETTINGS, name, replace(SETTINGS[name], default=default))


def trained(workers):
    return [member for job in workers.jobs for member in job.members]


def assert_predicts_as_released(folder, name):
    predicted = ans_tune.predict(folder, DATA[name], on_note=print)
    pd.testing.assert_frame_equal(predicted, pd.read_csv(f"{name}-predictions.csv"), rtol=1e-4, atol=1e-6)


def test_every_study_opens_whole(released, workers):
    for line, then in released("printed").items():
        assert_holds(printed_json(*line.split()), then, line)
    assert workers.jobs == []


def test_unfinished_trials_go_on_from_their_checkpoints(released, workers):
    stopped = released("printed")["trials spend --format json"]
    unfinished = {trial["number"]: trial["epochs"] for trial in stopped if trial["state"] == "WAITING"}
    assert any(unfinished.values())
    assert ans_tune.resume("spend").state == "finished"
    starts = {member.number: member.epochs_done for member in reversed(trained(workers))}
    assert {number: starts[number] for number in unfinished} == unfinished
    for trial, expected in zip(ans_tune.trials("spend"), released("undisturbed"), strict=True):
        assert [entry["rmse"] for entry in trial.curve] == pytest.approx(expected, rel=1e-6)
    assert list(ans_tune.export("spend", "model").predict("shop.csv").columns) == ["prediction", "std"]


@pytest.mark.parametrize("name", DATA)
def test_its_study_file_counts_as_unchanged(workers, name):
    assert ans_tune.run(f"{name}.yaml").state == "finished"
    assert workers.jobs == []


def test_confirm_trains_only_the_seeds_that_were_not_stored(released, workers):
    then = released("printed")["confirm plans --top 2 --seeds 2 --json"]
    now = ans_tune.confirm("plans", top=2, seeds=3)
    assert now.seeds[:2] == then["seeds"]
    assert [member.settings["seed"] for member in trained(workers)] == [now.seeds[2]] * len(now.contenders)
    assert [(one.trial, one.runs) for one in now.finalists] == [
        (one["trial"], 3) for one in then["finalists"]
    ]


def test_the_report_shows_the_stored_confirmation():
    verdict = ans_tune.confirm("plans", top=2, seeds=2).verdict
    assert verdict in html.unescape(ans_tune.report("plans").read_text())


@pytest.mark.parametrize("seeds", [2, 3])
def test_confirm_claims_the_luck_of_the_test_rows_only_once_a_new_run_can_tell_it(seeds):
    printed = CliRunner().invoke(app, f"confirm plans --top 2 --seeds {seeds}", catch_exceptions=False)
    claims = "a difference's the luck of the test rows too" in " ".join(printed.stdout.split())
    assert (printed.exit_code, claims) == (0, seeds == 3)


def test_a_stored_fork_trains_only_what_it_lacks(workers):
    assert ans_tune.resume("plans-fork").finished_trials == 8
    assert [member.settings["lr"] for member in trained(workers)] == [0.1] * 4


@pytest.mark.parametrize("name", DATA)
def test_a_new_fork_takes_over_the_stored_trials(name):
    assert ans_tune.fork(name, "wider", overrides={"width": [2, 3, 4]}).finished_trials == 4


@pytest.mark.parametrize("name", DATA)
def test_the_stored_export_and_a_new_one_predict_as_the_release_did(name):
    assert_predicts_as_released(f"{name}-model", name)
    assert_predicts_as_released(exported_with_released_scaling(name, "again"), name)
