import json
import math
from dataclasses import replace

import pandas as pd
import pytest
from rig.samples import customers

import ans_tune
from ans_tune.records import Study, Trial
from ans_tune.search.confirmation import Entrant, choose_entrants, conclude, interval, recall, with_parts
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.reader import read_study


def run(space, **study):
    customers().to_csv("t.csv", index=False)
    space = {"width": 16, "layers": 1} | space
    return ans_tune.run({"name": "s", "data": "t.csv", "search": "grid", "epochs": 6, "space": space} | study)


def test_an_interval_is_students():
    result = interval([1, 2, 3, 4, 5])
    assert (result.mean, result.high - 3) == pytest.approx((3, 2.776445 * math.sqrt(0.5)))


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([0.010, 0.011, 0.012], "better in accuracy; no measurable difference in ECE"),
        ([-0.010, -0.011, -0.012], "worse in accuracy"),
        ([0.03, -0.02, 0.01], "no measurable difference."),
        ([0.001] * 3, "no measurable difference."),
        ([0.01], "too few of the runs"),
    ],
)
def test_the_verdict_rests_on_differences_paired_by_seed(gains, verdict):
    study = Study(read_study({"data": "digits"}), 1, DataSummary([1], 2, 10, 10, 1000, ""), [])
    gated, plain = Entrant(1, {"method": "ans"}), Entrant(0, {"method": "none"})
    runs = [
        (entrant.seeded(seed), {"accuracy": 0.5 + seed / 10 + bonus, "ece": 0.1, "ece_scaled": 0.1})
        for seed, gain in enumerate(gains)
        for entrant, bonus in ((gated, gain), (plain, 0))
    ]
    assert f"baseline: {verdict}" in conclude(study, [gated], plain, [0, 1, 2], runs).verdict


def test_the_verdict_begins_with_the_score_that_the_study_is_after():
    spec = read_study({"data": "digits", "objectives": ["auc", "ece"]})
    study = Study(spec, 1, DataSummary([1], 2, 10, 10, 1000, ""), [])
    gated, plain = Entrant(1, {"method": "ans"}), Entrant(0, {"method": "none"})
    runs = [
        (entrant.seeded(seed), {"auc": auc, "accuracy": 0.5, "ece": 0.1, "ece_scaled": 0.1})
        for seed in (0, 1)
        for entrant, auc in ((gated, 0.9), (plain, 0.8))
    ]
    assert "baseline: better in AUC;" in conclude(study, [gated], plain, [0, 1], runs).verdict


@pytest.mark.parametrize(
    ("gains_without_parts", "verdict"),
    [
        ([0.02] * 10, "better in accuracy"),
        ([0.0] + [0.022] * 9, "no measurable difference."),
        ([], "the test rows hold too few"),
    ],
)
def test_a_gain_that_one_part_of_the_test_rows_makes_is_not_measurable(gains_without_parts, verdict):
    study = Study(read_study({"data": "digits"}), 1, DataSummary([1], 2, 10, 10, 1000, ""), [])
    gated, plain = Entrant(1, {"method": "ans"}), Entrant(0, {"method": "none"})

    def scores(gain):
        return {"accuracy": 0.5 + gain, "ece": 0.1, "ece_scaled": 0.1}

    runs = [
        (
            entrant.seeded(seed),
            with_parts(scores(0.02 * on), [scores(one * on) for one in gains_without_parts]),
        )
        for seed in (0, 1)
        for entrant, on in ((gated, 1), (plain, 0))
    ]
    result = conclude(study, [gated], plain, [0, 1], runs)
    assert f"baseline: {verdict}" in result.verdict
    assert list(result.baseline.scores) == list(result.finalists[0].difference) == list(scores(0))


def test_rows_that_chose_the_winner_give_no_verdict_until_a_fork_keeps_test_rows(engine):
    customers().assign(date=pd.date_range("2020-01-01", periods=300)).to_csv("dated.csv", index=False)
    data = {"path": "dated.csv", "target": "plan", "folds": 2, "test": 0}
    run({"method": "linear"}, data=data, epochs=1)
    assert list(ans_tune.export("s", "model").description["scores"]) == ["validation"]
    with pytest.raises(ans_tune.InputError, match=r"--set data\.test=0\.2"):
        ans_tune.confirm("s")
    ans_tune.fork("s", "tested", overrides={"data.test": 0.2})
    ans_tune.resume("tested")
    assert ans_tune.confirm("tested", top=1, seeds=2).test_rows == 60
    assert ans_tune.export("tested", "tested").description["facts"]["order_by"] == "date"


def test_finalists_and_the_baseline_train_once_on_each_fresh_seed(engine, store):
    status = run({"method": ["none", "dropout"], "lr": [1e-5, 0.03], "seed": [0, 1]})
    before, engine.jobs[:] = ans_tune.trials("s"), []
    result = ans_tune.confirm("s", top=2, seeds=3)
    assert result.finalists[0].trial == status.best.number
    assert {(one.settings["method"], one.settings["lr"]) for one in result.finalists} == {
        ("none", 0.03),
        ("dropout", 0.03),
    }
    assert not {0, 1} & set(result.seeds)
    accuracy = result.baseline.scores["accuracy"]
    assert 0.6 < accuracy.mean <= accuracy.high
    assert (accuracy.mean * 3 * result.test_rows) == pytest.approx(
        round(accuracy.mean * 3 * result.test_rows)
    )
    assert {"ece", "ece_scaled", "ece_perfect"} <= result.baseline.scores.keys()

    assert ans_tune.confirm("s", top=2, seeds=3) == result
    assert ans_tune.confirm("s", top=2, seeds=4).seeds[:3] == result.seeds
    assert sum(len(job.members) for job in engine.jobs) == 2 * 4
    assert ans_tune.trials("s") == before


def test_per_method_enters_the_best_trial_of_each_method(engine):
    run({"method": ["none", "dropout", "ans"], "lr": [1e-5, 0.03]}, epochs=2)
    finalists = ans_tune.confirm("s", top=1, seeds=2, per_method=True).finalists
    entered = [(one.settings["method"], one.settings["lr"]) for one in finalists]
    assert sorted(entered) == [("ans", 0.03), ("dropout", 0.03), ("none", 0.03)]


def test_a_regression_study_with_no_plain_trial_gets_a_baseline(engine, command):
    run({"ans.alpha": [0.1, 1], "lr": 0.03}, data={"path": "t.csv", "target": "income"})
    result = ans_tune.confirm("s", top=1, seeds=2)
    assert (result.baseline.trial, result.baseline.settings["method"]) == (None, "none")
    assert {"rmse", "calibration_error_scaled"} <= result.finalists[0].difference.keys()

    same = ("confirm", "s", "--top", 1, "--seeds", 2)
    assert command(*same).out.startswith(result.verdict)
    assert json.loads(command(*same, "--json").out)["seeds"] == result.seeds


def depth_study(**space):
    spec = read_study({"data": "digits", "space": {"method": "depth"} | space})
    trial = Trial(0, "COMPLETE", {"method": "depth"}, 27, {"accuracy": 0.9, "ece": 0.1})
    return Study(spec, 1, DataSummary([1], 2, 10, 10, 1000, ""), [trial])


@pytest.mark.parametrize(
    ("space", "layers"),
    [({}, 3), ({"layers": 1}, 1), ({"layers": [8, 2]}, 2), ({"layers": {"low": 5, "high": 9}}, 5)],
)
def test_a_made_up_baseline_has_layers_that_the_study_allows(space, layers):
    _, baseline = choose_entrants(depth_study(**space), 1)
    assert (baseline.trial, baseline.settings["layers"]) == (None, layers)


@pytest.mark.parametrize(("stored", "recalled"), [([3], 3), ([3, 1], 1)])
def test_an_earlier_baseline_is_recalled_until_todays_has_run(stored, recalled):
    study = depth_study(layers=1)
    (winner,), baseline = choose_entrants(study, 1)
    entrants = [winner, *(Entrant(None, baseline.settings | {"layers": layers}) for layers in stored)]
    scores = {"accuracy": 0.9, "ece": 0.1, "ece_scaled": 0.1}
    runs = [(one.seeded(seed), scores) for one in entrants for seed in (1, 2)]
    assert recall(study, runs).baseline.settings["layers"] == recalled
    assert recall(replace(study, data=replace(study.data, test_rows=0)), runs) is None
