import numpy as np
import pytest
import torch

from ans_tune import InputError
from ans_tune.exporting.error_fitting import fit_spread
from ans_tune.inference.error_model import ErrorModel
from ans_tune.scoring.conformal import ConformalScores
from ans_tune.scoring.decision_rule import choose_rule
from ans_tune.sources.dataset import Split


def calibrated(errors, periods=None):
    outputs = np.column_stack([np.zeros(len(errors)), np.ones(len(errors))])
    periods = np.zeros(len(errors), int) if periods is None else periods
    return ConformalScores.of(outputs, errors, periods, of_classes=False)


def ends(conformal, level):
    return np.ravel(conformal.intervals(np.array([[0.0, 1.0]]), level, -np.inf))


def counts(rows, seed):
    """Skewed and never negative, with noise that the first feature multiplies by ten and the others leave alone."""
    random = np.random.default_rng(seed)
    inputs = random.random((rows, 40), np.float32)
    mean, shape = 1 + 20 * inputs[:, 1].astype(float), np.where(inputs[:, 0] > 0.5, 1, 100)
    return Split(inputs, random.gamma(shape, mean / shape)), np.column_stack([mean, np.ones(rows)])


def test_intervals_hold_for_quiet_and_noisy_rows_and_lean_as_the_errors_do():
    (rows, outputs), (new, answered) = counts(3000, 0), counts(5000, 1)
    periods = np.zeros(3000, int)
    spread = fit_spread(rows, outputs, np.arange(3000) % 5, periods, np.arange(40), floor=0, own_spread=False)
    errors = ErrorModel(
        spread.tensors | vars(ConformalScores.of(spread.outputs, rows.labels, periods, of_classes=False))
    )
    answered = errors(torch.from_numpy(new.inputs), torch.from_numpy(answered)).numpy()
    mean, noisy = answered[:, 0], new.inputs[:, 0] > 0.5
    assert answered[noisy, 1].mean() > 6 * answered[~noisy, 1].mean()
    for level in (0.5, 0.9, 0.99):
        lower, upper = errors.conformal.intervals(answered, level, errors.least)
        covered = (lower <= new.labels) & (new.labels <= upper)
        assert covered.mean() == pytest.approx(level, abs=0.03)
        assert min(covered[noisy].mean(), covered[~noisy].mean()) > level - 0.07
        assert lower.min() >= 0
    assert (upper - mean)[noisy].mean() > 2 * (mean - lower)[noisy].mean()


def test_errors_that_are_pure_noise_are_not_learnt_by_heart():
    random = np.random.default_rng(0)
    rows, outputs = (
        Split(random.random((300, 30), np.float32), random.normal(size=300)),
        np.tile([0.0, 1.0], (300, 1)),
    )
    spread = fit_spread(
        rows, outputs, np.arange(300) % 5, np.zeros(300, int), np.arange(30), floor=-np.inf, own_spread=False
    )
    assert np.corrcoef(spread.outputs[:, 1], np.abs(rows.labels))[0, 1] < 0.15


@pytest.mark.parametrize("rows", [1, 3, 60])
def test_an_exact_model_of_a_few_rows_has_a_finite_spread(rows):
    split, outputs = Split(np.ones((rows, 1), np.float32), np.full(rows, 5.0)), np.tile([5.0, 1.0], (rows, 1))
    spread = fit_spread(
        split, outputs, np.arange(rows) % 5, np.zeros(rows, int), np.arange(1), floor=0, own_spread=True
    )
    assert (spread.outputs[:, 1] > 0).all()
    assert spread.outputs[:, 1].max() < 1e-3


def test_the_ends_are_the_ranks_that_guarantee_the_level():
    assert ends(calibrated(np.arange(39.0) - 10), 0.9).tolist() == [-9, 27]


def test_few_rows_give_an_even_interval_and_too_few_a_message():
    conformal = calibrated(np.arange(10.0) - 3)
    assert ends(conformal, 0.9).tolist() == [-6, 6]
    with pytest.raises(InputError, match=r"takes 19 held-out rows, .* on 10\. Ask for 0\.90909 or less"):
        ends(conformal, 0.95)
    assert ends(conformal, 0.90909).tolist() == [-6, 6]


def test_in_time_order_an_interval_would_have_held_in_the_worst_period_whichever_way_it_drifted():
    periods = np.arange(1500) // 300
    errors = np.random.default_rng(0).normal(size=1500) + 4 * (periods == 4)
    lower, upper = ends(calibrated(errors, periods), 0.9)
    assert np.mean(errors[periods == 4] < upper) >= 0.9
    assert np.mean(-errors[periods == 4] > lower) >= 0.9
    assert ends(calibrated(errors), 0.9)[0] > -2


def classified(rows, shares, seed=0):
    random = np.random.default_rng(seed)
    probabilities = random.dirichlet(shares, rows)
    return probabilities, (random.random((rows, 1)) > probabilities.cumsum(1)).sum(1)


def test_sets_hold_their_level_and_are_never_empty():
    (held_out, labels), (new, truth) = classified(2000, [0.3] * 6), classified(5000, [0.3] * 6, 1)
    conformal = ConformalScores.of(held_out, labels, np.zeros(2000, int), of_classes=True)
    sets = conformal.sets(new, new.argmax(1), 0.9)
    assert sets[np.arange(5000), truth].mean() == pytest.approx(0.9, abs=0.02)
    assert len(set(sets.sum(1))) > 2
    assert (conformal.sets(new, new.argmax(1), 0.05).sum(1) == 1).all()


def test_the_rule_follows_the_metric():
    probabilities, labels = classified(5000, [3, 0.3])
    rule = {
        name: choose_rule(probabilities, labels, np.ones(5000), name)
        for name in ("f1", "balanced_accuracy", "auc")
    }
    assert rule["balanced_accuracy"].threshold == pytest.approx(labels.mean(), abs=0.04)
    assert rule["balanced_accuracy"].threshold < rule["f1"].threshold < 0.35
    assert rule["auc"].threshold is None

    probabilities, labels = classified(3000, [3, 1, 0.2])
    predicted = choose_rule(probabilities, labels, np.ones(3000), "balanced_accuracy").decide(probabilities)
    assert (predicted[labels == 2] == 2).mean() > 3 * (probabilities.argmax(1)[labels == 2] == 2).mean()


def test_the_spread_of_many_rows_is_learnt_from_a_sample(monkeypatch):
    monkeypatch.setattr("ans_tune.exporting.error_fitting._MOST_ROWS", 1000)
    random = np.random.default_rng(0)
    noisy = random.integers(2, size=4000)
    rows = Split(noisy[:, None].astype(np.float32), random.normal(size=4000) * (1 + noisy))
    parts = np.append(np.arange(3999) % 3, 3)
    outputs = np.column_stack([np.zeros(4000), np.ones(4000)])
    spread = fit_spread(rows, outputs, parts, 0 * parts, np.arange(1), floor=-np.inf, own_spread=False)
    np.testing.assert_allclose(spread.outputs[:, 1], 1 + noisy, rtol=0.25)


@pytest.mark.parametrize("shares", [[6, 0.15], [3, 3, 0.1]])
def test_sets_cover_a_rare_class_too(shares):
    (held_out, labels), (new, truth) = classified(20_000, shares), classified(30_000, shares, 1)
    conformal = ConformalScores.of(held_out, labels, np.zeros(20_000, int), of_classes=True)
    kept = conformal.sampled(3000, of_classes=True)
    assert np.bincount(kept.bands)[-1] == np.bincount(labels)[-1]
    held = kept.sets(new, new.argmax(1), 0.9)[np.arange(len(new)), truth]
    assert (np.bincount(truth, held) / np.bincount(truth)).min() > 0.86


def test_a_class_of_too_few_rows_and_any_of_a_released_model_has_the_cutoff_of_all_rows():
    scores, nothing = np.append(np.arange(97) / 200, [0.1, 0.7]), np.zeros(99, np.int8)
    new = np.array([[0.56, 0.31, 0.13], [0.29, 0.56, 0.15], [0.44, 0.56, 0.0]])
    by_class = ConformalScores(scores, nothing, np.append(nothing[:97], [1, 1]), np.empty(0))
    assert by_class.sets(new, new.argmax(1), 0.9).tolist() == [[1, 1, 0], [0, 1, 0], [0, 1, 0]]
    released = ConformalScores(scores, nothing, nothing, np.empty(0))
    assert released.sets(new, new.argmax(1), 0.9).tolist() == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]
    assert released.sets(new, new.argmax(1), 0.99).tolist() == [[1, 1, 0], [0, 1, 0], [1, 1, 0]]


def test_in_time_order_each_class_is_covered_in_its_worst_period():
    periods, labels = np.arange(1200) // 400, np.arange(1200) % 2
    scores = np.where((periods == 2) & (labels == 1) & (np.arange(1200) % 10 == 1), 0.8, 0.0)
    new = np.array([[0.75, 0.25], [0.25, 0.75]])
    sets = [
        ConformalScores(scores, own, labels, np.empty(0)).sets(new, new.argmax(1), 0.9)
        for own in (periods, 0 * periods)
    ]
    assert [one.tolist() for one in sets] == [[[1, 1], [0, 1]], [[1, 0], [0, 1]]]
