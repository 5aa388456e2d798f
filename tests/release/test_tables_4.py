"""What the release with store tables 4, checkpoint 2, model.json 3 and reading 3 left behind."""

import html
import json
from pathlib import Path

import pandas as pd
import pytest
from rig.printed import assert_holds, printed_json
from rig.released_scaling import exported_with_released_scaling
from safetensors.numpy import load_file

import ans_tune

pytestmark = pytest.mark.usefixtures("tables_4")
CODE = ["kept_code:build", "kept_code:Shake"]


def assert_predicts_as_released(folder, name, *, calibrated_then=True):
    """A new export is calibrated by today's rules, so its sets and intervals may differ."""
    data = "scans/test" if name == "scans" else "new.csv"
    interval, model = 0.8 if calibrated_then else None, CODE if name == "own" else None
    ans_tune.predict(folder, data, "now.csv", interval=interval, model=model, on_note=print)
    now, then = pd.read_csv("now.csv"), pd.read_csv(f"{name}-predictions.csv")
    pd.testing.assert_frame_equal(now, then if interval else then.drop(columns="set"), rtol=1e-4, atol=1e-6)


def test_every_study_opens_whole(tables_4, workers):
    for line, then in tables_4("printed").items():
        if line.startswith("trials"):
            assert_holds(printed_json(*line.split()), then, line)
    assert_holds(
        ans_tune.heatmap("visits", "lr", "width", fill=True, seeds=1).to_dict(), tables_4("filled"), "map"
    )
    assert workers.jobs == []


@pytest.mark.parametrize("name", ["visits", "loop", "own"])
def test_a_stopped_study_goes_on_from_its_checkpoints_to_the_same_curves(tables_4, workers, name):
    stopped = tables_4("printed")[f"trials {name} --format json"]
    begun = {one["number"]: one["epochs"] for one in stopped if one["state"] == "WAITING" and one["epochs"]}
    assert ans_tune.run(f"{name}.yaml").state == "finished"
    starts = {member.number: member.epochs_done for job in reversed(workers.jobs) for member in job.members}
    went_on = begun.keys() & starts.keys()  # The others rested at a rung, and are pruned there.
    assert went_on and all(starts[number] == begun[number] for number in went_on)
    for trial, expected in zip(ans_tune.trials(name), tables_4("undisturbed")[name], strict=True):
        curve = [entry.get("nll", entry.get("loss")) for entry in trial.curve]
        assert (trial.state, curve) == (expected["state"], pytest.approx(expected["curve"], rel=1e-6))


def test_confirm_trains_only_the_seed_that_was_not_stored(tables_4, workers):
    then = tables_4("printed")["confirm visits --top 1 --seeds 2 --json"]
    now = ans_tune.confirm("visits", top=1, seeds=3)
    assert now.seeds[:2] == then["seeds"]
    assert [one.trial for one in now.finalists] == [one["trial"] for one in then["finalists"]]
    assert {member.settings["seed"] for job in workers.jobs for member in job.members} == {now.seeds[2]}


@pytest.mark.parametrize("name", ["visits", "own", "scans", "mixed", "days"])
def test_a_stored_model_predicts_as_it_did(name):
    assert_predicts_as_released(f"{name}-model", name)


@pytest.mark.parametrize("name", ["visits", "own", "scans"])
def test_a_new_export_replaces_the_stored_one_and_predicts_as_it_did(name):
    assert_predicts_as_released(
        exported_with_released_scaling(name, f"{name}-model"), name, calibrated_then=False
    )


def test_a_functions_state_is_exported_as_it_was():
    then, now = (
        load_file(Path(one, "model.safetensors")) for one in ("loop-model", ans_tune.export("loop", "new"))
    )
    assert {key: own.tolist() for key, own in now.items()} == {key: own.tolist() for key, own in then.items()}


@pytest.mark.parametrize("name", ["mixed", "days"])
def test_an_auto_that_shipped_is_finished_and_exports_what_it_shipped(name):
    status = ans_tune.status(name)
    assert (status.state, status.time.shipped) == ("finished", True)
    assert_predicts_as_released(ans_tune.export(name, "again").folder, name)


def test_autos_study_is_reported_and_mixed_again_with_its_reading():
    assert "boosting" in html.unescape(ans_tune.report("mixed").read_text())
    then = json.loads(Path("mixed-model/model.json").read_text())["interface"]
    model = ans_tune.auto("visits.csv", target="outcome", encoder="none", name="mixed", time=120)
    # A new export does not spell out the texts' n-grams.
    then["columns"] = [{key: one[key] for key in one.keys() - {"terms"}} for one in then["columns"]]
    assert_holds(model.description["interface"], then, "interface")
    assert "NA" in model.classes
