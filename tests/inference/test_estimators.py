import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from rig.stand_ins import shorten_auto
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ans_tune
from ans_tune import AutoClassifier, AutoRegressor

INPUTS = np.random.RandomState(0).normal(size=(200, 3))


@pytest.fixture
def quick(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=2)


def test_an_estimator_is_cloned_with_its_arguments_and_must_be_fitted():
    copy = clone(AutoClassifier(time="2m", drop=["a"]))
    assert (copy.time, copy.drop, is_classifier(copy), is_regressor(AutoRegressor())) == (
        "2m",
        ["a"],
        True,
        True,
    )
    with pytest.raises(NotFittedError):
        copy.predict(INPUTS)


def test_a_classifier_that_was_pickled_before_it_had_costs_is_shown_and_cloned():
    earlier = AutoClassifier(time="2m")
    del earlier.positive, earlier.cost
    assert repr(clone(pickle.loads(pickle.dumps(earlier)))) == "AutoClassifier(time='2m')"


def test_a_classifier_keeps_its_labels_survives_a_pickle_and_leaves_no_files(quick):
    frame = pd.DataFrame({"a": INPUTS[:, 0], "mixed": [1, "b", None, "b"] * 50, "id": INPUTS[:, 1]})
    labels = np.where(INPUTS[:, 0] > 0, "007", "7")
    fitted = AutoClassifier(drop="id").fit(frame, labels)
    assert fitted.score(frame, labels) > 0.9
    expected = fitted.predict_proba(frame)
    assert fitted.classes_[expected.argmax(1)].tolist() == fitted.predict(frame).tolist()
    joblib.dump(fitted, saved := io.BytesIO())
    for copy in (pickle.loads(pickle.dumps(fitted)), joblib.load(io.BytesIO(saved.getvalue()))):
        np.testing.assert_array_equal(copy.predict_proba(frame[["mixed", "a"]]), expected)
    assert permutation_importance(fitted, frame, labels, n_repeats=1).importances_mean.argmax() == 0
    assert list(Path().iterdir()) == []


def test_a_regressor_is_cross_validated_in_a_pipeline(quick):
    pipeline = make_pipeline(StandardScaler(), AutoRegressor())
    assert cross_val_score(pipeline, INPUTS, INPUTS @ [3, 1, 0], cv=2).min() > 0.8


def test_rows_without_weight_teach_nothing(quick):
    counts = np.arange(200) % 2
    fitted = AutoRegressor().fit(INPUTS, INPUTS[:, 0] + 50 * (1 - counts), sample_weight=counts)
    assert fitted.score(INPUTS, INPUTS[:, 0]) > 0.8
    with pytest.raises(ans_tune.InputError, match="X has 2 features"):
        fitted.predict(INPUTS[:, :2])


@pytest.mark.parametrize("convert", [pyarrow.table, polars.from_pandas])
def test_other_libraries_tables_are_read_by_name_and_with_their_types(quick, convert):
    frame = pd.DataFrame({"a": INPUTS[:, 0], "b": INPUTS[:, 1], "city": ["x", "y", "z", "y"] * 50})
    labels = (frame.a > 0) & (frame.city != "x")
    fitted = AutoClassifier().fit(convert(frame), labels)
    assert fitted.feature_names_in_.tolist() == ["a", "b", "city"]
    assert fitted.score(convert(frame[["city", "b", "a"]]), labels) == fitted.score(frame, labels) > 0.9


def test_a_classifier_decides_by_cost_abstains_and_is_evaluated_in_its_own_labels(quick):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=800), "shop": ["x", "y"] * 400})
    labels = np.where(3 * frame["a"] + random.logistic(size=800) > 0, 5, 1)
    fitted = clone(AutoClassifier(positive=1, cost="fn=4,fp=1", families="linear")).fit(frame, labels)
    predicted = fitted.predict(frame)
    assert ((predicted == 1) == (fitted.predict_proba(frame)[:, 0] >= 0.2)).all()
    assert (predicted != labels)[~fitted.abstains(frame, 0.1)].mean() <= 0.1 < (predicted != labels).mean()
    with pytest.warns(UserWarning, match="far outside"):
        assert fitted.unfamiliarity(frame.assign(a=30.0)).min() == 1
    result = fitted.evaluate(frame, labels, by="shop", against=fitted)
    assert result.cost == pytest.approx(np.where(labels == 1, 4 * (predicted == 5), predicted == 1).mean())
    assert ([one.rows for one in result.groups], result.against.difference) == ([400, 400], 0)
    assert fitted.evaluate(frame, [0, *labels[1:]]).unseen_classes == {"unseen 0": 1}
    assert fitted.evaluate(frame.assign(shop="x")).drift[0].column == "shop"
    with pytest.raises(ans_tune.InputError, match="`positive` is 0"):
        AutoClassifier(positive=0).fit(frame, labels)
