import lightgbm
import numpy as np
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier

from ans_tune.classical.tree_tensors import of_booster, of_forest
from ans_tune.models.trees import Trees


def rows(count, seed=0, codes=90):
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(count, 4)).astype(np.float32).round(1)
    inputs[:, 3] = random.integers(0, codes, count)
    return inputs, (inputs[:, 0] > 0).astype(int) + (inputs[:, 3] * 7 % 5 < 2) * (inputs[:, 1] < 1)


@pytest.mark.parametrize("count", [1, 50, 1500])
@pytest.mark.parametrize(
    "settings",
    [{"objective": "multiclass", "num_class": 3}, {"objective": "l2"}, {"min_gain_to_split": 1e9}],
    ids=["classes", "regression", "no split"],
)
def test_boosted_trees_give_lightgbms_own_scores(settings, count, monkeypatch):
    monkeypatch.setattr("ans_tune.models.trees._SPLITS_TO_RANK", 20)
    data = lightgbm.Dataset(*rows(2000), categorical_feature=[3])
    booster = lightgbm.train(settings | {"verbose": -1, "num_threads": 1, "min_data_per_group": 5}, data, 8)
    inputs, _ = rows(count, seed=1, codes=300)
    tensors = of_booster(booster, 6)
    assert len(tensors["sets"]) > 1 or "min_gain_to_split" in settings
    expected = booster.predict(inputs, num_iteration=6, raw_score=True).reshape(count, -1)
    np.testing.assert_allclose(Trees(tensors)(torch.from_numpy(inputs)), expected, atol=1e-5)
    for few in (1, 9):
        np.testing.assert_allclose(Trees(tensors)(torch.from_numpy(inputs[:few])), expected[:few], atol=1e-5)


@pytest.mark.parametrize("trained_on", [60, 2000])
def test_a_forest_gives_scikit_learns_own_probabilities_also_without_a_class(trained_on):
    inputs, labels = rows(trained_on)
    forest = ExtraTreesClassifier(5, min_samples_leaf=2, random_state=0).fit(inputs, labels + 1)
    new, _ = rows(1200, seed=1)
    predicted = Trees(of_forest(forest.estimators_, 4, forest.classes_))(torch.from_numpy(new))
    np.testing.assert_allclose(predicted, np.pad(forest.predict_proba(new), ((0, 0), (1, 0))), atol=1e-6)
    few = Trees(of_forest(forest.estimators_, 4, forest.classes_))(torch.from_numpy(new[:3]))
    np.testing.assert_allclose(few, predicted[:3], atol=1e-6)


def test_a_tree_with_a_cycle_is_refused():
    forest = ExtraTreesClassifier(1, random_state=0).fit(*rows(50))
    tensors = of_forest(forest.estimators_, 3, forest.classes_)
    tensors["left"][1] = 0
    with pytest.raises(ValueError, match="leads back"):
        Trees(tensors)
