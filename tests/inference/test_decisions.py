import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rig.samples import bright_patches, customers
from rig.stand_ins import Workers, shorten_auto
from sklearn import metrics
from typer.testing import CliRunner

import ans_tune
from ans_tune import InputError
from ans_tune.cli.commands import app
from ans_tune.inference.prediction_csv import as_csv
from ans_tune.reports.output import csv_text

FIXTURES = Path(__file__).parents[1] / "fixtures"


def calls(rows, seed=0):
    random = np.random.default_rng(seed)
    age, job = random.integers(18, 90, rows), random.choice(["office", "trade", "007"], rows)
    savings = age * 100 + random.normal(0, 300, rows).round()
    took = random.random(rows) < 1 / (1 + np.exp(3 - (age - 45) / 10 - (job == "007")))
    return pd.DataFrame({"age": age, "job": job, "savings": savings, "y": np.where(took, "took", "left")})


NEW = calls(2000, 1)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """One with costs, and one that lacks the columns that matter and looks for the other class."""
    folder = tmp_path_factory.mktemp("decisions")
    common = {"families": "linear", "storage": f"sqlite:///{folder}/s.db"}
    with Workers(work=None).in_place_of_ray(), pytest.MonkeyPatch.context() as patch:
        shorten_auto(patch, trials=2)
        calls(3000).to_csv(data := folder / "t.csv", index=False)
        ans_tune.auto(data, cost="fn=10,fp=1", output=folder / "new", **common)
        with pytest.raises(InputError, match="another positive class"):
            ans_tune.auto(data, positive="left", output=folder / "new", **common)
        ans_tune.auto(data, positive="took", output=folder / "new", **common)  # It keeps its costs.
        ans_tune.auto(
            data, name="old", positive="LEFT", drop=["age", "savings"], output=folder / "old", **common
        )
        trial = ans_tune.export("t", folder / "trial", trial=0, storage=common["storage"])
        assert trial.description["cost"] == {"fn": 10, "fp": 1}
    return ans_tune.load(folder / "new"), ans_tune.load(folder / "old")


def cost_of(predicted, fn=10):
    return np.where(NEW["y"] == "took", fn * (predicted == "left"), predicted == "took").mean()


def test_costs_set_the_rule_and_evaluate_prices_it(models):
    model, old = models
    predicted, result = model.predict(NEW), model.evaluate(NEW)
    assert (result.positive, old.evaluate(NEW).positive) == ("took", "left")
    assert ((predicted["prediction"] == "took") == (predicted["p_took"] >= 0.0909)).all()
    assert result.to_dict()["cost"] == pytest.approx(cost_of(predicted["prediction"]))
    halved = model.evaluate(NEW, threshold=0.5)
    assert halved.cost == pytest.approx(cost_of(model.predict(NEW, threshold=0.5)["prediction"]))
    assert halved.cost == result.assessment.cost_of_likelier > 1.5 * result.cost
    assert model.evaluate(NEW, cost={"fn": 3, "fp": 1}).cost == pytest.approx(
        cost_of(predicted["prediction"], 3)
    )
    assert old.evaluate(NEW).cost is None
    card = (model.folder / "README.md").read_text()
    for words in ("A missed 'took' costs 10", "for the least cost", "## Abstaining", "## Unfamiliar rows"):
        assert words in card


def test_what_makes_no_sense_is_refused_before_any_search(workers):
    customers().to_csv("t.csv", index=False)
    calls(100).to_csv("two.csv", index=False)
    for data, options, cause in (
        ("t.csv", {"cost": "fn=2,fp=1"}, "two classes, and this one has 3"),
        ("t.csv", {"positive": "pro"}, "two classes, and this one has 3"),
        ("t.csv", {"cost": "fn=2,fp=1", "target": "income"}, "predicts a number"),
        ("two.csv", {"positive": "yes"}, "not one of the target's classes: 'left', 'took'"),
    ):
        with pytest.raises(InputError, match=cause):
            ans_tune.auto(data, **options)
    assert ans_tune.status() == []


def test_answered_rows_err_no_more_than_was_asked(models):
    model, old = models
    for threshold in (None, 0.5):
        predicted = model.predict(NEW, abstain=0.1, threshold=threshold)
        answered, wrong = ~predicted["abstain"], predicted["prediction"] != NEW["y"]
        assert predicted["abstain"].dtype == bool
        assert answered.mean() > 0.3
        assert wrong[answered].mean() <= 0.1 < wrong.mean()
        told = {one.level: one for one in model.evaluate(NEW, threshold=threshold).assessment.abstention}[0.1]
        assert (told.answered, told.error) == (answered.mean(), wrong[answered].mean())
    with pytest.warns(UserWarning, match="abstains on every row"):
        assert old.predict(NEW, abstain=0.01)["abstain"].all()
    for level, cause in ((5, "between 0 and 1"), (0, "between 0 and 1"), (1e-4, "this model has 2,9")):
        with pytest.raises(InputError, match=cause):
            model.predict(NEW, abstain=level)


def test_usual_rows_are_evenly_unfamiliar_and_odd_ones_are_counted(models):
    model, notes = models[0], []
    usual = model.predict(NEW, unfamiliar=True, on_note=notes.append)["unfamiliar"]
    assert np.quantile(usual, [0.25, 0.5, 0.75, 0.95]) == pytest.approx([0.25, 0.5, 0.75, 0.95], abs=0.05)
    assert notes == []
    plain = {"age": 50, "job": "trade", "savings": 5000}
    odd = [plain, plain | {"age": 400}, plain | {"job": "pilot"}, plain | {"age": 20, "savings": 8500}]
    scores = model.predict(odd, unfamiliar=True, on_note=notes.append)["unfamiliar"]
    assert scores[0] < 0.8
    assert scores[1:].tolist() == [1, 1, 1]
    assert model.predict(NEW[7:8].to_dict("records"), unfamiliar=True)["unfamiliar"][0] == usual[7]
    with pytest.warns(UserWarning, match="2 of 3 rows lie far outside .*: row 2 by 'age', row 3.$"):
        assert "unfamiliar" not in model.predict([*odd[:2], odd[3]])


def test_texts_in_other_words_are_unfamiliar(exported):
    random = np.random.default_rng(0)
    vocabulary = [
        "my",
        "parcel",
        "card",
        "invoice",
        "is",
        "late",
        "wrong",
        "missing",
        "the",
        "box",
        "refund",
        "price",
        "has",
        "not",
        "come",
        "please",
        "help",
    ]
    texts = [" ".join(random.choice(vocabulary, 8)) for _ in range(400)]
    table = pd.DataFrame({"text": texts, "label": ["card" in text for text in texts]})
    model = exported(table[:300], epochs=1)
    assert model.predict(table[300:], unfamiliar=True)["unfamiliar"].mean() == pytest.approx(0.5, abs=0.15)
    foreign = {"text": ["Wir fahren morgen mit dem Zug nach Berlin", "Привет, как твои дела сегодня"]}
    with pytest.warns(UserWarning, match="2 of 2 rows lie far outside"):
        assert model.predict(foreign, unfamiliar=True)["unfamiliar"].min() == 1


def test_other_images_are_unfamiliar_and_have_drifted(engine):
    images, labels = bright_patches(400)
    np.savez("t.npz", x=images[:300], y=labels[:300])
    ans_tune.run({"name": "s", "data": "t.npz", "trials": 1, "epochs": 1})
    ans_tune.export("s", "model")
    model, turned = ans_tune.load("model"), images[300:].transpose(0, 2, 1)
    assert model.predict(images[300:], unfamiliar=True)["unfamiliar"].mean() == pytest.approx(0.5, abs=0.15)
    with pytest.warns(UserWarning, match="lie far outside"):
        assert model.predict(np.stack([turned[0], 0 * turned[0]]), unfamiliar=True)["unfamiliar"].min() == 1
    assert [model.evaluate(one).unfamiliar.has_drifted for one in (images[300:], turned)] == [False, True]
    with pytest.raises(InputError, match="this model takes none"):
        model.evaluate((images, labels), by="job")


def test_later_dates_are_not_unfamiliar_to_a_forecast_and_numbers_cannot_abstain(exported):
    table = pd.DataFrame({"day": pd.date_range("2020", periods=900).astype(str), "heat": np.arange(900) % 7})
    table["sales"] = table["heat"] + np.random.default_rng(0).normal(size=900)
    model = exported(table[:300], data={"path": "t.csv", "order_by": "day"}, epochs=1)
    assert model.evaluate(table[800:]).unfamiliar.far == 0
    assert [one.rows for one in model.evaluate(table[:70], by="heat").groups] == [10] * 7
    with pytest.raises(InputError, match="--interval says how far off"):
        model.predict(table, abstain=0.1)


def test_what_is_stored_does_not_grow_with_the_rows_features(models):
    """Only the scores of held-out rows have an entry for each row, and those are sorted."""
    module = models[0].module
    long = {name for name, one in module.unfamiliarity.tensors.items() if one.size > 50}
    assert long == {"held_out"}
    assert (np.diff(module.unfamiliarity.tensors["held_out"]) >= 0).all()
    assert {name: one.ndim for name, one in vars(module.outcomes).items()} == {"stated": 1, "came_true": 1}
    assert (np.diff(module.outcomes.stated) >= 0).all()


def test_copies_of_a_row_are_no_further_evidence_for_abstaining(exported):
    model = exported(pd.concat([calls(100)] * 5), data={"path": "t.csv", "folds": 2}, epochs=1)
    facts = model.description["facts"]
    assert facts["abstention_rows"] == facts["held_out_rows"] / 5


def test_numbers_that_the_model_reads_as_names_are_not_cut_into_bands(exported):
    table = calls(400).assign(shop=np.random.default_rng(0).integers(100, 140, 400))
    model = exported(table, data={"path": "t.csv", "target": "y", "categorical": ["shop"]}, epochs=1)
    found = {int(one.value): one.rows for one in model.evaluate(table, by="shop").groups}
    assert found == table["shop"].value_counts().to_dict()


def test_each_group_is_scored_as_it_would_be_alone(models):
    model, new = models[0], NEW.assign(branch=["", *["north"] * 1999])
    result = model.evaluate(new, by="JOB")
    assert {one.value: one.rows for one in result.groups} == NEW["job"].value_counts().to_dict()
    for group in result.groups:
        alone = model.evaluate(own := NEW[NEW["job"] == group.value])
        assert group.scores == pytest.approx(alone.scores | {"cost": alone.cost})
        assert group.margins["nll"] == pytest.approx(alone.assessment.margin)
        assert group.margins.keys() == {"nll", "accuracy", "ece", "cost"}
        assert group.observed == pytest.approx((own["y"] == "took").mean())
    lone = model.evaluate(new, by="branch").groups[1]
    assert (lone.value, lone.rows, lone.margins) == ("", 1, {})
    bands = model.evaluate(new, by="age").groups
    assert (len(bands), bands[0].value[:6], sum(one.rows for one in bands)) == (5, "18 to ", 2000)
    with pytest.raises(InputError, match="no column 'jobs'"):
        model.evaluate(new, by="jobs")


def test_two_models_are_compared_on_the_same_rows(models, exported):
    model, old = models
    found, predicted = model.evaluate(NEW, against=old.folder).against, [one.predict(NEW) for one in models]
    losses = [metrics.log_loss(NEW["y"], one[["p_left", "p_took"]]) for one in predicted]
    assert (found.metric, found.verdict, found.cost.verdict) == ("nll", "better", "better")
    assert found.low < found.difference == pytest.approx(losses[0] - losses[1])
    assert found.difference < found.high < 0
    assert found.cost.other == pytest.approx(cost_of(predicted[1]["prediction"]))
    assert old.evaluate(NEW, against=model).against.verdict == "worse"
    same = model.evaluate(NEW, against=model).against
    assert (same.difference, same.low, same.high, same.verdict) == (0, 0, 0, "unclear")
    assert model.evaluate(NEW[:20], against=old).against.low is None
    with pytest.raises(InputError, match="The other model cannot read these data"):
        old.evaluate(NEW.drop(columns="age"), against=model)
    third = exported(calls(300).assign(y=["took", "left", "unsure"] * 100), epochs=1)
    assert model.evaluate(NEW, against=third).against.metric == "accuracy"
    found = third.evaluate(NEW, against=model).against  # Only the other has costs.
    assert (found.metric, found.cost) == ("accuracy", None)


def test_the_commands_give_what_python_does_and_read_a_zip(models, tmp_path):
    def printed(*words):
        result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    (model, old), data = models, tmp_path / "new.csv"
    zipped = shutil.make_archive(tmp_path / "model", "zip", model.folder)
    NEW.to_csv(data, index=False)
    expected = model.predict(NEW, abstain=0.1, unfamiliar=True)
    assert printed("predict", zipped, data, "--abstain", 0.1, "--unfamiliar") == as_csv(expected)
    asked = [
        "evaluate",
        zipped,
        data,
        "--by",
        "job",
        "--against",
        old.folder,
        "--threshold",
        0.2,
        "--cost",
        "fn=4,fp=1",
    ]
    expected = model.evaluate(NEW, by="job", against=old, threshold=0.2, cost="fn=4,fp=1")
    assert json.loads(printed(*asked, "--json")) == expected.to_dict()
    assert "By NLL it is better than the other model, of 'old'" in printed(*asked)

    for shift, drifted in ((0, []), (30, ["age"])):
        NEW.drop(columns="y").assign(age=NEW["age"] + shift).to_csv(data, index=False)
        found = json.loads(printed("evaluate", zipped, data, "--json"))
        assert (found["scores"], found["unlabelled"]) == ({}, 2000)
        assert ([one["column"] for one in found["drift"]], found["unfamiliar"]["has_drifted"]) == (
            drifted,
            bool(shift),
        )
    assert "without labels: they have drifted" in printed("evaluate", zipped, data)
    Path(zipped).write_bytes(Path(zipped).read_bytes()[:500])
    with pytest.raises(InputError, match="neither a model's folder nor a whole zip file"):
        ans_tune.load(zipped)


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("models-*/*")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_an_earlier_export_says_what_it_lacks(folder):
    model, data = ans_tune.load(folder), next(folder.glob("inputs.*"))
    for options in ({"unfamiliar": True}, *[{"abstain": 0.1}] * bool(model.classes)):
        with pytest.raises(InputError, match=r"exported before .* Export its study again"):
            model.predict(data, **options)


def test_csv_in_blocks_reads_as_the_plain_writers_does(monkeypatch):
    monkeypatch.setattr("ans_tune.inference.prediction_csv._CELLS_A_BLOCK", 21)
    random = np.random.default_rng(0)
    texts = ["", "=1", 'a,"b"', "two\nlines,\n", "-1.5", None, "é"]
    frame = pd.DataFrame(
        {
            "=id": texts,
            "tiny": 10.0 ** random.uniform(-300, 300, 7),
            "whole": np.arange(7.0),
            "count": np.arange(7) + 2**60,
            "gaps": [0.1, 0.2, 0.3, np.nan, np.inf, 0.5, -0.0],
            "abstain": np.arange(7) > 3,
            "p": random.random(7),
        }
    )

    def plain(table):
        return csv_text(list(table), table.astype(object).where(table.notna(), None).itertuples(index=False))

    assert as_csv(frame.drop(columns="tiny")) == plain(frame.drop(columns="tiny"))
    # An exponent may be spelt otherwise.
    assert [float(row["tiny"]) for row in csv.DictReader(io.StringIO(as_csv(frame)))] == frame[
        "tiny"
    ].tolist()
