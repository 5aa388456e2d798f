import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rig.samples import bright_patches, customers, write_images
from sklearn import metrics

import ans_tune
from ans_tune import InputError
from ans_tune.cli.model_views import show_evaluation

RELEASED = Path(__file__).parents[1] / "fixtures" / "release-0.1.0"


def rentals(rows, seed=0):
    """Counts that are near 0 by night, and far noisier by day."""
    random = np.random.default_rng(seed)
    hour, warmth = random.integers(0, 24, rows), random.random(rows).round(3)
    mean = np.where(hour < 8, 1, 50 + 100 * warmth)
    return pd.DataFrame(
        {"hour": hour, "warmth": warmth, "noise": random.random(rows), "count": random.poisson(mean)}
    )


def churn(rows, seed=0):
    random = np.random.default_rng(seed)
    calls = random.normal(size=rows)
    left = random.random(rows) < 1 / (1 + np.exp(2.5 - 1.5 * calls))
    return pd.DataFrame({"calls": calls, "noise": random.random(rows), "left": np.where(left, "yes", "no")})


def test_a_regressors_intervals_hold_on_new_rows_and_evaluate_says_so(exported):
    exported(rentals(2000), epochs=25)
    model, new = ans_tune.load("model"), rentals(2000, 1)
    predicted, night = model.predict(new, interval=0.9), new["hour"] < 6
    assert list(predicted) == ["prediction", "std", "lower", "upper"]
    covered = new["count"].between(predicted["lower"], predicted["upper"])
    assert 0.86 < covered.mean() < 0.95
    assert predicted["std"][~night].mean() > 1.5 * predicted["std"][night].mean()
    assert predicted.min().min() == 0

    result = model.evaluate(new, importance=True)
    assert result.scores["rmse"] == pytest.approx(
        metrics.root_mean_squared_error(new["count"], predicted["prediction"])
    )
    assert result.baseline["rmse"] == pytest.approx(new["count"].std(), rel=0.01)
    assert {one.level: one.covered for one in result.assessment.coverage}[0.9] == covered.mean()
    assert list(result.importance) == ["hour", "warmth", "noise"]
    assert (result.drift, result.notes) == ([], [])
    with pytest.raises(InputError, match="holds 'many', which is no number"):
        model.evaluate(new.assign(count=["many", *new["count"][1:]]))
    with pytest.raises(InputError, match="too large"):
        model.evaluate(new.assign(count=1e200))
    with pytest.raises(InputError, match="--threshold is for a model of two classes"):
        model.predict(new, threshold=0.3)


def test_the_threshold_for_the_metric_is_stored_and_can_be_replaced(exported):
    exported(churn(1500), objectives=["f1"])
    model, new = ans_tune.load("model"), churn(1500, 1)
    threshold, predicted = model.description["threshold"], model.predict(new, interval=0.8)
    assert 0.1 < threshold < 0.45
    assert ((predicted["prediction"] == "yes") == (predicted["p_yes"] >= threshold)).all()
    assert all(row.prediction in row.set for row in predicted.itertuples())
    assert f"from a probability of {threshold:g}" in Path("model/README.md").read_text()

    def f1(frame):
        return metrics.f1_score(new["left"], frame["prediction"], pos_label="yes")

    assert model.evaluate(new).scores["f1"] == pytest.approx(f1(predicted))
    assert f1(predicted) > f1(model.predict(new, threshold=0.5))
    assert "do not define" not in " ".join(model.evaluate(new).notes)
    assert "auc" not in model.evaluate(new[new["left"] == "no"]).scores
    for wrong, cause in (({"threshold": 30}, "from 0 to 1"), ({"interval": 90}, "such as 0.9 for 90%")):
        with pytest.raises(InputError, match=cause):
            model.predict(new, **wrong)


def test_kept_cells_stay_as_written_and_sets_are_json(exported):
    model = exported()
    cells = ["007", "-1.50", "=1+1", "", "12345678901234567890", "a, b"]
    new = customers(6).assign(ref=cells, prediction=1)
    new.to_csv("new.csv", index=False)
    ans_tune.predict("model", "new.csv", "out.csv", keep=["ref", "age"], interval=0.9)
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert list(rows[0])[:3] == ["ref", "age", "prediction"]
    assert [row["ref"] for row in rows] == [cell.replace("=", "'=") for cell in cells]
    assert all(json.loads(row["set"])[0] == row["prediction"] for row in rows)

    indexed = new.set_axis([9, 9, 3, 2, 1, 0])
    pd.testing.assert_series_equal(model.predict(indexed, keep="income")["income"], indexed["income"])
    with pytest.raises(InputError, match="Did you mean 'ref'"):
        model.predict(new, keep="reff")
    for name, cause in (("reff", "no column 'reff'"), ("prediction", "have a column of that name")):
        with pytest.raises(InputError, match=cause):
            model.predict("new.csv", keep=name)


def test_evaluate_tells_of_blank_labels_unseen_classes_and_drift(exported, capsys):
    model, new = exported(), customers(400)
    clean = model.evaluate(new[30:])
    new["plan"] = ["", "NA", "gold"] * 10 + [plan.upper() for plan in new["plan"][30:]]
    new.to_csv("new.csv", index=False)
    result = ans_tune.evaluate("model", "new.csv")
    assert (result.unlabelled, result.unseen_classes) == (20, {"gold": 10})
    assert result.scores["accuracy"] == pytest.approx(clean.scores["accuracy"] * 370 / 380)
    assert result.assessment.without_unknown == ["nll", "auc", "average_precision"]
    for name in result.assessment.without_unknown:
        assert result.scores[name] == pytest.approx(clean.scores[name])
    assert "Only the other rows are in the NLL, AUC and average precision." in " ".join(result.notes)
    show_evaluation(result)
    assert "AUC, of known classes only" in capsys.readouterr().out
    assert f"accuracy to {clean.scores['accuracy'] * 370 / 380:.4f}" in " ".join(result.notes)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["rows"] == 380

    drift = model.evaluate(new.assign(age=new["age"] + 25, region="north")).drift
    assert [one.column for one in drift] == ["region", "age"]
    assert drift[0].change.startswith("'north' is 100% of the rows")
    assert drift[1].change == "its values are higher"
    with pytest.raises(InputError, match="no column 'plan' with the true values"):
        model.evaluate(new.drop(columns="plan"), importance=True)
    with pytest.raises(InputError, match=r"No row .* can be scored"):
        model.evaluate(new.assign(plan="gold"))
    assert model.evaluate(new.rename(columns={"plan": "truth"}), target="truth").scores == result.scores


def test_margins_leave_out_whole_patients_and_the_copies_of_a_row(exported):
    def patients(count, seed):
        return churn(count, seed).assign(patient_id=np.arange(count)).loc[np.arange(count).repeat(9)]

    model = exported(patients(150, 0), data={"path": "t.csv", "target": "left"}, epochs=2)
    assert model.description["facts"]["group"] == "patient_id"
    assert "No 'patient_id' is on both sides" in Path("model/README.md").read_text()
    new = patients(200, 1)
    once = model.evaluate(new[::9]).assessment.margin
    assert model.evaluate(new).assessment.margin == pytest.approx(once)
    few = model.evaluate(new[:81])
    assert few.assessment.margin is None
    assert "under 10 groups" in " ".join(few.notes)
    unnamed = model.evaluate(new.drop(columns="patient_id"))
    assert unnamed.assessment.margin is None
    assert "no column 'patient_id'" in " ".join(unnamed.notes)

    ans_tune.run(
        {
            "name": "plain",
            "data": {"path": "t.csv", "target": "left", "group": "none"},
            "epochs": 1,
            "trials": 1,
        }
    )
    plain = ans_tune.export("plain", "plain")
    assert plain.evaluate(new).assessment.margin == pytest.approx(plain.evaluate(new[::9]).assessment.margin)


def test_an_earlier_export_is_evaluated_and_says_why_it_has_no_intervals():
    model, table = (
        ans_tune.load(RELEASED / "plans-model"),
        pd.read_csv(RELEASED / "shop.csv", dtype={"branch": str}),
    )
    result = model.evaluate(RELEASED / "shop.csv")
    assert result.scores["accuracy"] == pytest.approx(
        (model.predict(table)["prediction"] == table["plan"]).mean()
    )
    assert not result.assessment.coverage
    assert [one.column for one in model.evaluate(table.assign(visits=table["visits"] + 5)).drift] == [
        "visits"
    ]
    with pytest.raises(InputError, match="Export its study again"):
        model.predict(table, interval=0.9)


def test_images_and_arrays_are_evaluated(engine):
    write_images(Path("photos"))
    ans_tune.run({"name": "s", "data": "photos", "trials": 1, "epochs": 8, "space": {"batch_size": 16}})
    model = ans_tune.export("s", "model")
    write_images(Path("new/train"), 3)
    write_images(Path("new/test"), 12, names=("b", "a", "c"))
    assert model.evaluate("new").assessment.confusion == [[0, 4, 0], [4, 0, 0], [0, 0, 4]]
    images, labels = bright_patches(9)
    pair = np.stack([images] * 3, 1), np.array([*"abc"])[labels]
    np.savez("new.npz", x=pair[0], y=pair[1])
    assert model.evaluate("new.npz").scores == model.evaluate(pair).scores
    assert model.evaluate(pair).scores["accuracy"] == 1
    with pytest.raises(InputError, match="takes images"):
        model.evaluate("new", importance=True)
    assert "a folder for each class" in model.evaluate("new/test/a").notes[-1]
