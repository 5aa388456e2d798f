import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rig.samples import customers
from rig.site import running_site
from rig.stand_ins import shorten_auto

import ans_tune
from ans_tune.store.reading import get_entry


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metric": "aucc"}, "--metric aucc is not known. Did you mean 'auc'"),
        ({"metric": "MAE", "task": "classification"}, "--metric mae is for regression"),
        ({"families": "trees,forests"}, "--families has no 'forests'"),
        ({"group": ["age", "plan"]}, "^--group: "),
        ({"drop": "age,incom"}, "--drop .* Did you mean 'income'"),
    ],
)
def test_a_wrong_option_is_refused_by_its_name(workers, options, cause):
    customers().to_csv("t.csv", index=False)
    with pytest.raises(ans_tune.InputError, match=cause):
        ans_tune.auto("t.csv", target="plan", **options)
    assert ans_tune.status() == []


def test_the_options_reach_the_study_and_its_model(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=2)
    table = customers().assign(w=lambda rows: 1 + rows.index % 3, who=lambda rows: rows.index // 4)
    table.to_csv("t.csv", index=False)
    columns = {"weights": "w", "group": "who", "drop": "age"}
    model = ans_tune.auto("t.csv", target="plan", metric="auc", families="linear", **columns)
    assert {trial.params["method"] for trial in ans_tune.trials("t")} == {"linear"}
    assert ans_tune.status("t").rule == "the highest AUC"
    assert len(model.predict(table.drop(columns=list(columns.values())))) == len(table)


def test_a_server_takes_the_options_and_tells_only_what_is_true_of_the_model(sqlite, tmp_path, monkeypatch):
    shorten_auto(monkeypatch, trials=1)
    # Held out as a plain study does, the latest months would leave `late` the same in every training row.
    table = customers().assign(month=np.arange(300) // 30, late=np.arange(300) // 250, w=2, who=range(300))
    table.to_csv("t.csv", index=False)
    columns = {"order_by": "month", "group": "who", "weights": "w", "drop": ["age", "joined"]}
    fields = columns | {"categorical": ["late"], "metric": "f1", "families": "linear", "target": "plan"}
    with running_site(tmp_path) as site:
        answer = site.http.post(
            "/api/v1/auto", data=fields, files={"data": ("t.csv", Path("t.csv").read_bytes())}
        )
        site.drive("t", None)
        archive = zipfile.ZipFile(io.BytesIO(site.http.get("/api/v1/studies/t/model").content))
        spec = get_entry(site.database, "t").spec
    facts = json.loads(archive.read("model.json"))["facts"]
    assert set(answer.json()["notices"]) <= set(facts["notes"])
    assert spec.data.model_dump(include={*columns, "categorical"}) == columns | {"categorical": ["late"]}
    assert (facts["metric"], [one["method"] for one in facts["candidates"]]) == ("f1", ["linear"])


@pytest.mark.parametrize("families", ["linear", "networks"])
def test_a_target_far_from_zero_is_scored_as_one_near_it(engine, monkeypatch, families):
    shorten_auto(monkeypatch, trials=1)
    scores = []
    for shift in (0, 1.7e9):
        x, noise = np.random.default_rng(0).normal(size=(2, 100))
        table = pd.DataFrame({"x": x, "y": x + noise / 4 + shift})
        model = ans_tune.auto(table, target="y", families=families, name=f"t{shift:.0f}")
        scores.append(model.description["facts"]["held_out_score"])
    assert scores[1] == pytest.approx(scores[0], rel=0.01)


def test_a_model_for_mae_predicts_the_median_of_a_skewed_target(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=5)
    random = np.random.default_rng(0)
    risk = random.random(400)
    claims = np.where(random.random(400) < 0.1, random.lognormal(4, 1, 400), 5 * risk)
    model = ans_tune.auto(
        pd.DataFrame({"risk": risk, "y": claims}), target="y", metric="mae", families="trees"
    )
    predicted = model.predict({"risk": [0.2, 0.8]})["prediction"]
    assert predicted.tolist() == pytest.approx([1, 4], abs=0.4)
