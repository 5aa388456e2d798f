import numpy as np
import pytest
import torch
from sklearn import metrics

from ans_tune.scoring import classification, regression
from ans_tune.scoring.calibrator import Calibrator
from ans_tune.scoring.measures import score
from ans_tune.scoring.predictions import Probabilities
from ans_tune.scoring.split_scores import assess_split
from ans_tune.sources.dataset import Dataset, Split


def drawn(classes, weighted):
    """Probabilities with many ties, as trees give them."""
    random = np.random.RandomState(classes)
    labels = random.randint(classes, size=300)
    votes = random.randint(1, 5, (300, classes)) + 2 * np.eye(classes)[labels] * random.randint(
        2, size=(300, 1)
    )
    return votes / votes.sum(1, keepdims=True), labels, random.exponential(3, 300) if weighted else None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("classes", "positive"), [(2, 1), (2, 0), (4, 1)])
def test_scores_of_classes_are_those_of_scikit_learn(classes, positive, weighted):
    probabilities, labels, weights = drawn(classes, weighted)
    decided, by_row = probabilities.argmax(1), {"sample_weight": weights}
    ranked = (
        (labels == positive, probabilities[:, positive])
        if classes == 2
        else (np.eye(4)[labels], probabilities)
    )
    averaging = {"pos_label": positive} if classes == 2 else {"average": "macro"}
    expected = {
        "accuracy": metrics.accuracy_score(labels, decided, **by_row),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, decided, **by_row),
        "f1": metrics.f1_score(labels, decided, **averaging, **by_row),
        "auc": metrics.roc_auc_score(*ranked, **by_row),
        "average_precision": metrics.average_precision_score(*ranked, **by_row),
        "nll": metrics.log_loss(labels, probabilities, **by_row),
    }
    found = {name: score(name, probabilities, labels, weights, positive=positive) for name in expected}
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_of_means_are_those_of_scikit_learn(weighted):
    probabilities, labels, weights = drawn(3, weighted)
    means, targets = probabilities @ [0, 1, 2], labels + 0.5
    theirs = {
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
    }
    for name, function in theirs.items():
        assert score(name, means, targets, weights) == pytest.approx(
            function(targets, means, sample_weight=weights)
        )


def test_classes_that_a_threshold_decided_are_scored_in_place_of_the_most_probable():
    probabilities, labels, _ = drawn(2, False)
    decided = (probabilities[:, 1] > 0.3).astype(int)
    assert score("f1", probabilities, labels, classes=decided) == pytest.approx(
        metrics.f1_score(labels, decided)
    )


def test_rows_of_one_class_give_finite_scores():
    probabilities, labels = drawn(2, False)[0], np.zeros(300, int)
    assert [score(name, probabilities, labels) for name in ("auc", "average_precision", "f1")] == [0.5, 0, 0]


def test_a_weight_counts_as_that_many_copies_of_the_row():
    probabilities, labels = map(torch.from_numpy, drawn(3, False)[:2])
    copies = torch.arange(300) % 4 + 1
    rows = {
        classification: classification.row_scores(probabilities, labels),
        regression: regression.row_scores(probabilities.T, torch.ones(3, 1), labels.double()),
    }
    for scoring, scores in rows.items():
        repeated = scoring.summarise_rows(scores.repeat_interleave(copies, -1))
        for name, weighted in scoring.summarise_rows(scores, copies.double()).items():
            assert float(weighted) == pytest.approx(float(repeated[name]))


def test_a_split_is_assessed_by_its_weights_and_the_scores_that_the_study_asks_for():
    probabilities, labels, weights = drawn(2, True)
    rows = Split(probabilities, labels)
    dataset = Dataset(rows, rows, rows, 2, np.zeros(2), np.ones(2), weights={"test": weights}, asked=("auc",))
    scores = assess_split(Probabilities(torch.from_numpy(probabilities)), dataset, "test", Calibrator())
    for name in ("auc", "nll", "accuracy"):
        assert scores[name] == pytest.approx(score(name, probabilities, labels, weights))


@pytest.mark.parametrize("rows", [18, 40])
def test_rows_that_are_all_right_score_exactly_one(rows):
    labels = np.arange(rows) % 2
    assert score("accuracy", np.eye(2)[labels], labels) == 1
