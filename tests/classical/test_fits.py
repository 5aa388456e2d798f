import itertools
import math
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from ans_tune.catalog.families import CLASSICAL
from ans_tune.classical.problem import Problem
from ans_tune.classical.trainer import run_job
from ans_tune.inference.prediction_cost import cost_of
from ans_tune.jobs import Job, JobTrial
from ans_tune.models.classical import ClassicalModel
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.tables.features import BOUND, Layout
from ans_tune.training import snapshot

QUADRATIC = {"quadratic": True}
VARIANTS = [
    *((method, {}) for method in CLASSICAL),
    ("discriminant", QUADRATIC),
    ("kernel", {"smooth": True, "rotates": True}),
    ("linear", {"l1": 0.5}),
]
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


@pytest.mark.parametrize(
    ("method", "changes", "classes", "folds"),
    [
        (*variant, classes, folds)
        for variant in VARIANTS
        for classes, folds in [(0, 3), (2, 3), (3, 3), (3, None)]
        if classes or not CLASSICAL[variant[0]].only_classes
    ],
)
def test_the_stored_models_give_the_held_out_predictions_and_have_learned(method, changes, classes, folds):
    dataset = table(classes, folds=folds)
    metrics, state = train(method, dataset, **changes)
    assert metrics["accuracy"] > 0.72 if classes else metrics["rmse"] < 0.6 * dataset.target_std
    for fold, weights in zip(Problem(dataset).folds, state.weights, strict=True):
        own = ClassicalModel(method, weights, classes)(torch.tensor(dataset.validation.inputs[fold.held_out]))
        expected = state.out_of_fold[fold.held_out, : own.shape[1]]
        np.testing.assert_allclose(
            own * dataset.target_std + dataset.target_mean, expected, rtol=1e-4, atol=1e-5
        )


@pytest.mark.parametrize(("method", "changes"), VARIANTS)
def test_no_model_has_seen_the_rows_that_it_is_scored_on(method, changes):
    dataset = table(2)
    np.random.default_rng(1).shuffle(dataset.train.labels)
    assert train(method, dataset, **changes)[0]["accuracy"] < 0.6


@pytest.mark.parametrize(("method", "changes"), VARIANTS)
def test_heavy_rows_pull_the_prediction_their_way(method, changes):
    plain, weighted = (
        train(method, dataset, leaf_rows=30, **changes)[1].out_of_fold[:, 1].mean()
        for dataset in (table(2), table(2, weights=lambda rows: np.where(rows.labels, 1.9, 0.1)))
    )
    assert weighted > plain + 0.05


@pytest.mark.parametrize("method", [name for name in CLASSICAL if name != "discriminant"])
def test_without_time_a_trial_ends_at_once_with_a_model(method):
    hurried, whole = (train(method, table(2), seconds)[0]["nll"] for seconds in (0, math.inf))
    assert whole < hurried < math.inf


@pytest.mark.parametrize(("method", "changes"), VARIANTS)
@pytest.mark.parametrize("columns", ["constant", "copied", "wild", "few rows"])
def test_degenerate_tables_give_probabilities(method, changes, columns):
    dataset = table(3, rows=6 if columns == "few rows" else 60)
    inputs = dataset.train.inputs
    if columns == "constant":
        inputs[:] = 1
    elif columns == "copied":
        inputs[:, 1:3] = inputs[:, :1] = inputs[:, :1].round()
    elif columns == "wild":
        inputs[0, 0] = 1e12
    dataset = replace(dataset, mean=inputs.mean(0), std=np.maximum(inputs.std(0), 1))
    np.testing.assert_allclose(train(method, dataset, **changes)[1].out_of_fold.sum(1), 1, rtol=1e-5)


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
    for method, changes in VARIANTS:
        assert 0 < train(method, dataset, **changes)[1].out_of_fold[0, 2] < 0.1, method


def test_the_linear_model_is_scikit_learns_at_the_same_penalty():
    dataset = table(2, folds=None)
    _, state = train("linear", dataset, penalty=0.03)
    seen, held_out = (
        np.c_[x[:, :3], np.eye(12)[x[:, 3].astype(int)]] for x, _ in (dataset.train, dataset.validation)
    )
    expected = LogisticRegression(C=1 / (0.03 * 300)).fit(seen, dataset.train.labels).predict_proba(held_out)
    np.testing.assert_allclose(state.out_of_fold, expected, atol=0.01)


@pytest.mark.parametrize("l1", [0.0, 1.0])
def test_a_few_rows_whose_classes_part_by_luck_make_no_model_certain(l1):
    labels = np.arange(4000) % 2
    inputs = np.random.default_rng(0).normal(0, 0.5, (4000, 1)) + 1.6 * labels[:, None] - 0.8
    lucky = np.flatnonzero(inputs[:, 0] * (2 * labels - 1) > 0.2)[:42]
    weights = train("linear", numbers(inputs[lucky], labels[lucky], 2), l1=l1)[1].weights[0]
    predicted = ClassicalModel("linear", weights, 2)(torch.tensor(inputs))
    assert log_loss(labels, predicted) < 0.17  # The true probabilities have 0.14.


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
    metrics, state = train("discriminant", dataset, 0)
    (inputs, labels), right = dataset.train, 0
    for (seen, held_out), weights in zip(Problem(dataset).folds, state.weights, strict=True):
        peer = LinearDiscriminantAnalysis().fit(inputs[seen], labels[seen])
        right += (peer.predict(inputs[held_out]) == labels[held_out]).sum()
        own = ClassicalModel("discriminant", weights, classes)(torch.tensor(inputs[held_out]))
        np.testing.assert_allclose(own, state.out_of_fold[held_out], atol=5e-3)
    assert metrics["accuracy"] > right / len(labels) - 0.02 > 0.5


def numbers(inputs, labels, classes=0):
    rows, width = Split(inputs.astype(np.float32), labels), inputs.shape[1]
    scale = [] if classes else [labels.mean(), labels.std()]
    folds = np.arange(len(labels)) % 3
    return Dataset(rows, rows, rows, classes, np.zeros(width), np.ones(width), *scale, folds=folds)


def by_peer(peer, inputs, dataset, method="predict"):
    return cross_val_predict(
        peer, inputs, dataset.train.labels, cv=PredefinedSplit(dataset.folds), method=method
    )


def test_the_quadratic_discriminant_is_as_good_as_scikit_learns_where_classes_differ_only_in_shape():
    random, labels = np.random.default_rng(0), np.arange(1200) // 300
    mixing = np.eye(6) + 0.3 * random.normal(size=(4, 6, 6))
    inputs = np.einsum("ri,rij->rj", random.normal(size=(1200, 6)), mixing[labels])
    dataset = numbers(inputs, labels, 4)
    peer = log_loss(labels, by_peer(QuadraticDiscriminantAnalysis(), inputs, dataset, "predict_proba"))
    assert train("discriminant", dataset, **QUADRATIC)[0]["nll"] < 1.01 * peer < 0.7 * math.log(4)


def test_a_line_through_correlated_and_skewed_numbers_is_found_exactly_though_they_were_bent():
    random = np.random.default_rng(0)
    raw = random.exponential(size=(600, 1)) + random.normal(0, 0.01, (600, 8))
    raw = (raw - raw.mean(0)) / raw.std(0)
    labels = 30 * (raw[:, 0] - raw[:, 1]) + raw[:, 2] + random.normal(0, 0.01, 600)
    layout = Layout(tuple(range(8)), columns={str(place): range(place, place + 1) for place in range(8)})
    dataset = replace(numbers(raw / np.sqrt(1 + (raw / BOUND) ** 2), labels), layout=layout)
    peer = np.std(by_peer(LinearRegression(), raw, dataset) - labels)
    metrics, state = train("linear", dataset, straight=True, penalty=1e-8)
    assert metrics["rmse"] < 1.01 * peer < 0.2 * train("linear", dataset, penalty=1e-8)[0]["rmse"]
    own = ClassicalModel("linear", state.weights[0], 0)(torch.tensor(dataset.train.inputs[::3]))[:, 0]
    np.testing.assert_allclose(own * labels.std() + labels.mean(), state.out_of_fold[::3, 0], atol=1e-3)


@pytest.mark.parametrize("rotates", [False, True])
def test_the_learned_metric_finds_the_two_columns_that_matter(rotates):
    inputs = np.random.default_rng(0).normal(size=(600, 10))
    dataset = numbers(inputs, inputs[:, 0] * inputs[:, 1])
    plain, learned = (train("kernel", dataset, rounds=rounds, rotates=rotates)[0] for rounds in (0, 4))
    assert learned["rmse"] < 0.6 * plain["rmse"]


@pytest.mark.parametrize("classes", [0, 3])
def test_neighbours_are_weighted_by_their_distances_however_many_rows_are_asked_at_once(classes):
    dataset = table(classes, rows=1500)
    weights = train("neighbours", dataset)[1].weights[0]
    model, inputs = ClassicalModel("neighbours", weights, classes), torch.tensor(dataset.train.inputs[::3])
    distances = torch.cdist(points := model.step(inputs).double(), weights["rows"].double()) ** 2
    shares = (distances + weights["reach"]) ** -weights["power"].double()
    values = torch.eye(3)[weights["targets"]] if classes else weights["targets"][:, None]
    expected = shares @ values.double() / shares.sum(1, True)
    np.testing.assert_allclose(model.sums(points.float()), expected, atol=1e-3)
    np.testing.assert_allclose(model(inputs[:1]), model(inputs)[:1], atol=1e-3)


def test_a_close_kernel_answers_a_row_the_same_alone_as_among_others():
    inputs = np.random.default_rng(0).normal(size=(600, 2))
    dataset = numbers(inputs, np.sin(2 * inputs[:, 0]) * inputs[:, 1])
    model = ClassicalModel("kernel", train("kernel", dataset, smooth=True, rounds=0)[1].weights[0], 0)
    rows = torch.tensor(dataset.train.inputs[:40])
    np.testing.assert_allclose(torch.cat([*map(model, rows.split(1))]), model(rows), atol=1e-5)


@pytest.mark.parametrize("method", ["neighbours", "kernel"])
def test_a_model_stores_no_more_rows_than_are_asked_for_or_quick_to_predict_with(method):
    assert {len(own["rows"]) for own in train(method, table(2), rows=50)[1].weights} == {50}
    inputs = np.random.default_rng(0).normal(size=(1700, 300))
    dataset = numbers(inputs, inputs[:, 299])
    dataset = replace(dataset, folds=None, validation=dataset.train.take(np.arange(50)))
    (weights,) = train(method, dataset, rounds=0)[1].weights
    assert 1000 < len(weights["rows"]) < 1700 and 299 in weights["step.columns"]
    assert cost_of({"method": method}, weights) < 0.4


def test_a_forest_is_as_sure_as_its_held_out_rows_allow():
    random = np.random.default_rng(0)
    inputs, labels = random.normal(size=(600, 4)), random.choice(3, 600, p=[0.7, 0.2, 0.1])
    constant = log_loss(labels, np.tile(np.bincount(labels) / 600, (600, 1)))
    assert train("extra_trees", numbers(inputs, labels, 3))[0]["nll"] < 1.002 * constant
