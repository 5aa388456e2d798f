import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from ans_tune.scoring import classification

PROBABILITIES = [[1, 0], [1, 0], [0.95, 0.05], [0.8, 0.2], [0.18, 0.82], [0.25, 0.75]]
LABELS = [0, 1, 0, 0, 0, 1]


def score(probabilities, labels):
    rows = classification.row_scores(
        torch.as_tensor(probabilities, dtype=torch.float64), torch.as_tensor(labels)
    )
    return {name: value.tolist() for name, value in classification.summarise_rows(rows).items()}


def random_predictions(seed):
    random = np.random.default_rng(seed)
    rows, classes = random.integers(1, 200), random.integers(2, 40)
    probabilities = random.dirichlet(np.full(classes, random.choice([0.02, 0.3, 5])), rows)
    return probabilities, random.integers(classes, size=rows)


def test_worked_example():
    scores = score(PROBABILITIES, LABELS)
    assert scores["ece"] == pytest.approx(0.37, abs=1e-6)
    assert scores["brier"] == pytest.approx(0.592467, abs=1e-6)
    assert scores["nll"] == pytest.approx(4.984656, abs=1e-6)
    assert scores["accuracy"] == pytest.approx(4 / 6)
    assert score(PROBABILITIES[2:], LABELS[2:])["nll"] == pytest.approx(0.569229, abs=1e-6)


@pytest.mark.parametrize("edge", range(8, 16))
def test_a_confidence_on_an_edge_joins_the_lower_bin(edge):
    on, below = edge / 15, edge / 15 - 0.01
    # A right and a wrong row offset each other only if they share a bin.
    ece = score([[on, 1 - on], [below, 1 - below]], [0, 1])["ece"]
    assert ece == pytest.approx(abs(1 - on - below) / 2)


def test_a_tie_goes_to_the_lowest_class():
    assert score([[0.2, 0.4, 0.4]], [1])["accuracy"] == 1
    assert score([[0.2, 0.4, 0.4]], [2])["accuracy"] == 0


def test_draws_are_averaged_as_probabilities():
    logits = torch.tensor([[[4.0, 0.0]], [[0.0, 1.0]]])
    assert classification.probabilities(logits)[0].tolist() == pytest.approx([0.625478, 0.374522], abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_scores_follow_their_definitions(seed):
    probabilities, labels = random_predictions(seed)
    confidence, correct = probabilities.max(1), probabilities.argmax(1) == labels
    bins = [(j / 15 < confidence) & (confidence <= (j + 1) / 15) for j in range(15)]
    one_hot = np.eye(probabilities.shape[1])[labels]
    expected = {
        "accuracy": correct.mean(),
        "ece": sum(b.mean() * abs(correct[b].mean() - confidence[b].mean()) for b in bins if b.any()),
        "nll": -np.log(np.maximum((probabilities * one_hot).sum(1), 1e-12)).mean(),
        "brier": ((probabilities - one_hot) ** 2).sum(1).mean(),
        "confidence": confidence.mean(),
    }
    scores = score(probabilities, labels)
    assert scores == pytest.approx(expected, abs=1e-12)
    assert abs(scores["accuracy"] - scores["confidence"]) - 1e-12 <= scores["ece"] <= 1


@pytest.mark.parametrize("seed", range(5))
def test_scores_ignore_the_order_and_repetition_of_rows(seed):
    probabilities, labels = random_predictions(seed)
    rows = np.random.default_rng(seed).permutation(3 * len(labels)) % len(labels)
    assert score(probabilities[rows], labels[rows]) == pytest.approx(score(probabilities, labels), abs=1e-12)


@pytest.mark.parametrize("broken", [math.nan, math.inf])
def test_a_broken_prediction_never_gives_an_ece(broken):
    logits = torch.randn(2, 1, 6, 2, generator=torch.Generator().manual_seed(0))
    logits[1, 0, 3, 1] = broken
    scores = score(classification.probabilities(logits), LABELS)
    for name in ("ece", "nll", "brier"):
        assert [math.isnan(value) for value in scores[name]] == [False, True]


def test_bfloat16_logits_are_scored_in_float64():
    logits = torch.randn(3, 50, 4, generator=torch.Generator().manual_seed(0)).bfloat16()
    assert torch.equal(classification.probabilities(logits), classification.probabilities(logits.double()))
    assert classification.probabilities(logits).dtype == torch.float64


def test_training_fit_is_the_mean_over_draws_and_rows():
    stream = torch.Generator().manual_seed(0)
    logits, labels = torch.randn(3, 20, 5, generator=stream), torch.randint(5, (20,), generator=stream)
    fit, accuracy = classification.training_fit(logits, labels)
    torch.testing.assert_close(fit, functional.cross_entropy(logits.flatten(0, 1), labels.repeat(3)))
    torch.testing.assert_close(accuracy, (logits.argmax(-1) == labels).float().mean())
