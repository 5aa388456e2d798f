import itertools
import math
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from ans_tune.catalog.families import CLASSICAL
from ans_tune.classical.problem import Problem
from ans_tune.classical.trainer import run_job
from ans_tune.jobs import Job, JobTrial
from ans_tune.models.classical import ClassicalModel
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.tables.features import Layout
from ans_tune.training import snapshot

SMALL = {"boosting.rounds": 30, "boosting.rate": 0.2, "extra_trees.trees": 8}


def table(classes, rows=400, folds=3, weights=None):
    """The target follows from the first number, and from which of twelve codes the last feature holds."""
    random = np.random.default_rng(0)
    inputs = np.c_[random.normal(size=(rows, 3)), random.integers(0, 12, rows)].astype(np.float32)
    signal = inputs[:, 0] + 2 * (inputs[:, 3] % 2) + random.normal(0, 0.3, rows)
    labels = np.searchsorted([1, 2][: classes - 1], signal) if classes else 100 + 10 * signal
    whole = Split(inputs, labels)
    train, validation = (
        (whole, whole) if folds else (whole.take(np.arange(300)), whole.take(np.arange(300, rows)))
    )
    return Dataset(
        *(train, validation, whole.take(np.arange(0)), classes, np.zeros(4), np.ones(4)),
        *([] if classes else [labels.mean(), labels.std()]),
        folds=np.arange(rows) % folds if folds else None,
        weights={} if weights is None else {"train": weights(whole), "validation": weights(whole)},
        layout=Layout((0, 1, 2), (), {3: 12}),
    )


def train(method, dataset, seconds=math.inf, **changes):
    settings = {f"{method}.{name}": one.default for name, one in CLASSICAL[method].settings.items()}
    settings |= (
        SMALL | {f"{method}.{name}": one for name, one in changes.items()} | {"method": method, "seed": 0}
    )
    (report,) = run_job(Job((JobTrial(0, settings),), 9, 9, "tabular", seconds=seconds), Problem(dataset))
    assert not report.error, report.traceback
    return report.completed[0], snapshot.read(report.checkpoints[0])


@pytest.mark.parametrize("method", CLASSICAL)
@pytest.mark.parametrize(("classes", "folds"), [(0, 3), (2, 3), (3, 3), (3, None)])
def test_the_stored_models_give_the_held_out_predictions_and_have_learned(method, classes, folds):
    dataset = table(classes, folds=folds)
    metrics, state = train(method, dataset)
    assert metrics["accuracy"] > 0.72 if classes else metrics["rmse"] < 0.6 * dataset.target_std
    for fold, weights in zip(Problem(dataset).folds, state.weights, strict=True):
        own = ClassicalModel(method, weights, classes)(torch.tensor(dataset.validation.inputs[fold.held_out]))
        expected = state.out_of_fold[fold.held_out, : own.shape[1]]
        np.testing.assert_allclose(
            own * dataset.target_std + dataset.target_mean, expected, rtol=1e-4, atol=1e-5
        )


@pytest.mark.parametrize("method", CLASSICAL)
def test_no_model_has_seen_the_rows_that_it_is_scored_on(method):
    dataset = table(2)
    np.random.default_rng(1).shuffle(dataset.train.labels)
    assert train(method, dataset)[0]["accuracy"] < 0.6


@pytest.mark.parametrize("method", CLASSICAL)
def test_heavy_rows_pull_the_prediction_their_way(method):
    plain = train(method, table(2), leaf_rows=30)[1].out_of_fold
    weighted = table(2, weights=lambda rows: np.where(rows.labels, 1.9, 0.1))
    assert train(method, weighted, leaf_rows=30)[1].out_of_fold[:, 1].mean() > plain[:, 1].mean() + 0.05


@pytest.mark.parametrize("method", CLASSICAL)
def test_without_time_a_trial_ends_at_once_with_a_model(method):
    hurried, whole = (train(method, table(2), seconds)[0]["nll"] for seconds in (0, math.inf))
    assert whole < hurried < math.inf


def test_a_busy_machine_still_gives_a_trial_a_second_of_its_processor(monkeypatch):
    calm, clock = train("linear", table(2), 1)[0]["nll"], itertools.count(step=100)
    busy = SimpleNamespace(monotonic=lambda: next(clock), thread_time=time.thread_time)
    monkeypatch.setattr("ans_tune.classical.problem.time", busy)
    assert train("linear", table(2), 1)[0]["nll"] == calm


def test_a_poisson_booster_predicts_no_negative_count_and_is_plain_for_a_negative_target():
    dataset = table(0)
    counts = Split(dataset.train.inputs, np.exp(dataset.train.inputs[:, 0] * 2).astype(float).round())
    skewed = replace(dataset, train=counts, validation=counts, target_mean=counts.labels.mean())
    _, state = train("boosting", skewed, poisson=True)
    assert train("boosting", skewed)[1].out_of_fold[:, 0].min() < 0 < state.out_of_fold[:, 0].min()
    own = ClassicalModel("boosting", state.weights[0], 0)(torch.tensor(counts.inputs[::3]))[:, 0]
    np.testing.assert_allclose(
        own * skewed.target_std + skewed.target_mean, state.out_of_fold[::3, 0], rtol=1e-4
    )
    counts.labels[0] = -1
    assert train("boosting", skewed, poisson=True)[0]["rmse"] == train("boosting", skewed)[0]["rmse"]


def test_a_class_that_one_fold_lacks_stays_possible():
    dataset = table(3)
    dataset.train.labels[:] = np.minimum(dataset.train.labels, 1)
    dataset.train.labels[0] = 2
    assert all(0 < train(method, dataset)[1].out_of_fold[0, 2] < 0.1 for method in CLASSICAL)


def test_the_linear_model_is_scikit_learns_at_the_same_penalty():
    dataset = table(2, folds=None)
    _, state = train("linear", dataset, penalty=0.03)
    seen, held_out = (
        np.c_[x[:, :3], np.eye(12)[x[:, 3].astype(int)]] for x, _ in (dataset.train, dataset.validation)
    )
    expected = LogisticRegression(C=1 / (0.03 * 300)).fit(seen, dataset.train.labels).predict_proba(held_out)
    np.testing.assert_allclose(state.out_of_fold, expected, atol=0.01)


def test_l1_finds_the_few_columns_of_a_wide_table():
    inputs = np.random.default_rng(0).normal(size=(200, 400)).astype(np.float32)
    rows = Split(inputs, (inputs[:, :3].sum(1) > 0).astype(int))
    dataset = Dataset(rows, rows, rows, 2, np.zeros(400), np.ones(400), folds=np.arange(200) % 4)
    assert train("linear", dataset, l1=1.0, penalty=0.01)[0]["accuracy"] > 0.9


@pytest.mark.parametrize("changes", [{"random_cuts": True}, {"rows": 0.5}])
def test_rounds_that_add_no_tree_ship_no_later_ones(changes):
    dataset = table(0, rows=100)
    _, state = train("boosting", dataset, rounds=600, rate=0.3, leaf_rows=16, columns=0.25, **changes)
    for fold, weights in zip(Problem(dataset).folds, state.weights, strict=True):
        own = ClassicalModel("boosting", weights, 0)(torch.tensor(dataset.train.inputs[fold.held_out]))
        np.testing.assert_allclose(
            own[:, 0] * dataset.target_std + dataset.target_mean,
            state.out_of_fold[fold.held_out, 0],
            rtol=1e-5,
        )


def gaussian_classes(classes, rows, features=10):
    """The features are correlated, and of unlike scales."""
    random = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    inputs = random.normal(size=(classes, features))[labels] + random.normal(0, 0.7, (rows, features))
    inputs = (inputs @ random.normal(size=(features, features)) * 10 + 100).astype(np.float32)
    whole, folds = Split(inputs, labels), np.arange(rows) // classes % 3
    return Dataset(whole, whole, whole, classes, inputs.mean(0), inputs.std(0), folds=folds)


@pytest.mark.parametrize("classes", [2, 150])
def test_with_no_time_the_discriminant_is_as_good_as_scikit_learns(classes):
    dataset = gaussian_classes(classes, 3000)
    metrics, state = train("linear", dataset, 0, discriminant=True)
    (inputs, labels), right = dataset.train, 0
    for (seen, held_out), weights in zip(Problem(dataset).folds, state.weights, strict=True):
        peer = LinearDiscriminantAnalysis().fit(inputs[seen], labels[seen])
        right += (peer.predict(inputs[held_out]) == labels[held_out]).sum()
        own = ClassicalModel("linear", weights, classes)(torch.tensor(inputs[held_out]))
        np.testing.assert_allclose(own, state.out_of_fold[held_out], atol=5e-3)
    assert metrics["accuracy"] > right / len(labels) - 0.02 > 0.5


def test_the_discriminant_reads_codes_and_weights_and_is_kept_only_if_it_is_better():
    assert train("linear", table(3), 0, discriminant=True)[0]["accuracy"] > 0.72
    plain, weighted = (
        train("linear", dataset, 0, discriminant=True)[1].out_of_fold[:, 1].mean()
        for dataset in (table(2), table(2, weights=lambda rows: np.where(rows.labels, 1.9, 0.1)))
    )
    assert weighted > plain + 0.05
    assert train("linear", table(2), discriminant=True)[0]["nll"] == train("linear", table(2))[0]["nll"]
