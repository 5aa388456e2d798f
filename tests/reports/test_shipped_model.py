"""The card, the report and the status of an `auto` run."""

import html
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rig.printed import printed_json
from rig.samples import customers
from rig.stand_ins import shorten_auto

import ans_tune
from ans_tune.model_facts import Assessment, Candidate, ModelFacts
from ans_tune.reports.findings import shipped
from ans_tune.scoring.assessment import Assessor, Labelled
from ans_tune.scoring.decision_rule import Rule


@pytest.fixture
def auto(workers, monkeypatch):
    workers.work = None
    shorten_auto(monkeypatch)

    def auto(table, **options):
        table.to_csv("t.csv", index=False)
        return ans_tune.auto("t.csv", time="10m", **options)

    return auto


def test_all_three_describe_the_shipped_model_and_keep_names_as_text(auto):
    table = customers().rename(columns={"age": "<b>age`"})
    model = auto(table.assign(plan=np.where(table["plan"] == "pro", "<i>pro", "other")), metric="f1")
    facts, card = model.description["facts"], Path("t-model/README.md").read_text()
    assert (facts["measured_on"], facts["positive"]) == ("folds", "<i>pro")
    assert sum(one["weight"] for one in facts["candidates"]) == pytest.approx(1)
    assert set(sorted(facts["reliance"], key=facts["reliance"].get)[-2:]) == {"<b>age`", "income"}
    assert "--order-by (`data.order_by`)" in card
    predicted = model.predict(table, on_note=print)
    assert ((predicted["prediction"] == "<i>pro") == (predicted["p_<i>pro"] >= facts["threshold"])).all()

    shutil.rmtree("t-model")
    Path("t.csv").unlink()
    page, scores = ans_tune.report("t").read_text(), facts["assessment"]["scores"]
    for text in (card, page):
        assert all(f"{scores[name]:.4f}" in text for name in ("f1", "ece"))
        assert all(words in text for words in ("Constant guess", "LightGBM", "Predicted other", "Networks "))
        assert not any(tag in text for tag in ("<b>age", "<i>pro"))
    assert "ans-tune predict t-model" in html.unescape(page)
    assert {"model-reliability", "model-columns"} <= ans_tune.figures("t").keys()
    status = printed_json("status", "t", "--json")["model"]
    assert (status["folder"], status["metric"], status["score"]) == ("t-model", "f1", scores["f1"])


def test_in_time_order_the_headline_is_of_the_latest_rows(auto):
    random, day = np.random.default_rng(0), np.arange(600)
    x = random.normal(size=600)
    table = pd.DataFrame(
        {"day": day // 2, "x": x, "y": 3 * x + random.normal(size=600) * np.where(day < 530, 0.2, 3)}
    )
    facts = auto(table.sample(frac=1, random_state=0), order_by="day").description["facts"]
    rmse = facts["assessment"]["scores"]["rmse"]
    assert rmse == pytest.approx(facts["fold_scores"][-1])
    assert rmse > 2 * facts["held_out_score"]
    # The earlier periods, which alone calibrate this figure, gave no warning.
    assert facts["assessment"]["coverage"][2]["covered"] < 0.6
    assert "Measured on the latest" in Path("t-model/README.md").read_text()


@pytest.mark.parametrize(
    ("weight", "score", "words"),
    [(0.5, 0.92, "Networks were worth it"), (0.5, 0.9001, "Networks added little"), (0, 0.9, "not worth it")],
)
def test_the_card_says_whether_networks_were_worth_it(weight, score, words):
    candidates = [
        Candidate(trial=0, family="trees", method="boosting", score=0.9, seconds=1, weight=1 - weight),
        Candidate(trial=1, family="networks", method="ans", score=0.88, seconds=3, weight=weight),
    ]
    facts = ModelFacts(
        metric="auc",
        target="y",
        classes=[],
        measured_on="folds",
        assessment=Assessment(rows=90, scores={"auc": 0.55}, baseline={"auc": 0.5}, gain_margin=0.1),
        held_out_rows=90,
        held_out_score=score,
        trials=[0, 1],
        candidates=candidates,
        without_networks=0.9,
    )
    assert words in shipped.passages(facts)[-1].parts[0]
    assert "not measurably better" in " ".join(shipped.verdict(facts))


def test_a_steady_gain_is_measurable_though_a_long_tail_widens_the_margin():
    random = np.random.default_rng(0)
    mean = random.uniform(0, 4, 1000)
    claims = mean + random.lognormal(0, 2, 1000) * (random.random(1000) < 0.3)
    rows = Labelled(np.column_stack([mean, np.ones(1000)]), claims, np.ones(1000))
    assessment = Assessor("mae", [], Rule(), [claims.mean(), 1, np.median(claims)]).assess(rows, None)
    assert assessment.baseline["mae"] - assessment.scores["mae"] < assessment.margin
    keys = {"metric": "mae", "target": "y", "classes": [], "measured_on": "folds", "trials": [0]}
    facts = ModelFacts(assessment=assessment, held_out_rows=1000, held_out_score=None, **keys)
    assert "not measurably better" not in " ".join(shipped.verdict(facts))
