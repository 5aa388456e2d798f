import json

import pytest
import scipy.optimize
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from ans_tune.scoring.calibrator import Calibrator
from ans_tune.scoring.predictions import Mixture, Probabilities, ensemble_size
from ans_tune.scoring.split_scores import assess


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def gaussians(means, scale):
    return Mixture(means, torch.full((len(means), 1), scale).double(), torch.ones(len(means), 1) / len(means))


def test_a_mixture_has_the_variance_of_its_noise_and_of_its_draws():
    mixture = gaussians(torch.tensor([[0.0], [2]]).double(), 1)
    assert (mixture.mean.item(), mixture.std.item() ** 2) == pytest.approx((1, 2))
    wider = Calibrator(3)(mixture)
    assert (wider.mean.item(), wider.std.item() ** 2) == pytest.approx((1, 18))


def test_temperature_scaling_undoes_a_known_overconfidence():
    logits = 2 * torch.randn(20_000, 5).double()
    labels, sharp = torch.multinomial(logits.softmax(1), 1)[:, 0], Probabilities((3 * logits).softmax(1))
    calibrator = Calibrator.fit(sharp, labels)
    scores = assess(sharp, labels.numpy(), Calibrator.restored(calibrator.stored()))
    assert calibrator.scaling == pytest.approx(3, rel=0.03)
    assert scores["ece"] > 10 * scores["ece_scaled"]
    assert scores["ece_scaled"] == pytest.approx(scores["ece_perfect"], rel=0.5)


def test_variance_scaling_undoes_a_known_narrowness():
    narrow, targets = gaussians(torch.zeros(1, 20_000).double(), 0.5), 2 * torch.randn(20_000).double()
    assert Calibrator.fit(narrow, targets).scaling == pytest.approx(4, rel=0.03)


def test_a_few_rows_that_are_all_right_do_not_make_a_model_certain():
    sure = Probabilities(torch.tensor([[0.95, 0.05]] * 20).double())
    assert Calibrator.fit(sure, torch.zeros(20).long()).scaling > 0.5


def test_an_ensemble_takes_members_only_while_they_help():
    targets = torch.zeros(2000).double()
    good = [gaussians(torch.randn(1, 2000).double(), 1) for _ in range(3)]
    assert ensemble_size([*good, gaussians(torch.full((1, 2000), 9).double(), 1)], targets) == 3


def drawn(rows, classes=4):
    logits = 2 * torch.randn(rows, classes).double()
    return logits, torch.multinomial(logits.softmax(1), 1)[:, 0]


def test_a_model_that_is_calibrated_is_mostly_left_alone():
    kinds = [Calibrator.fit(Probabilities(z.softmax(1)), y).kind for z, y in (drawn(300) for _ in range(20))]
    assert kinds.count("none") >= 14 and "matrix" not in kinds


def test_a_bias_towards_a_class_takes_the_matrix_which_is_stored_and_undoes_it():
    logits, labels = drawn(6000)
    biased = Probabilities((2 * logits + torch.tensor([3.0, 0, 0, -2])).softmax(1))
    fitted, fresh = torch.arange(3000), torch.arange(3000, 6000)
    calibrator = Calibrator.fit(biased.take(fitted), labels[fitted])
    restored = Calibrator.restored(json.loads(json.dumps(calibrator.stored())))
    assert restored.kind == "matrix"
    scores = assess(biased.take(fresh), labels[fresh].numpy(), restored)
    truth = Probabilities(logits[fresh].softmax(1)).scores(labels[fresh])
    assert scores["nll_scaled"] == pytest.approx(truth["nll"], abs=0.01)
    assert scores["accuracy_scaled"] > scores["accuracy"] + 0.03

    own = biased.take(fitted)
    flattered, honest = (
        one(own).scores(labels[fitted])["nll"] for one in (calibrator, calibrator.out_of_fold)
    )
    assert flattered < honest < flattered + 0.02


def test_a_fit_uses_one_thread_and_gives_the_others_back(monkeypatch):
    """Beside busy workers, several made it take tens of times as long."""

    def threads():
        blas = (pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return {torch.get_num_threads(), *blas}

    seen, minimize, before = set(), scipy.optimize.minimize, torch.get_num_threads()
    monkeypatch.setattr(
        "scipy.optimize.minimize", lambda *a, **k: seen.update(threads()) or minimize(*a, **k)
    )
    logits, labels = drawn(100)
    torch.set_num_threads(2)
    try:
        with threadpool_limits(2, "blas"):
            Calibrator.fit(Probabilities(logits.softmax(1)), labels)
            assert (seen, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)


def test_the_matrix_is_the_optimum_of_the_published_penalty():
    logits, labels = drawn(1500, 3)
    biased = Probabilities((logits + torch.tensor([2.0, 0, 0])).softmax(1))
    calibrator = Calibrator.fit(biased, labels)
    z = (biased.values.log() / calibrator.scaling).log_softmax(1)
    w, b = (torch.zeros(shape, dtype=torch.float64, requires_grad=True) for shape in ((3, 3), 3))
    optimiser = torch.optim.LBFGS([w, b], max_iter=200, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        on, off = w.diagonal().square().sum(), (w - w.diagonal().diag()).square().sum()
        value = torch.nn.functional.cross_entropy(z + z @ w.T + b, labels)
        (value := value + 3 / 1500 * (on + b.square().sum()) + 6 / 1500 * off).backward()
        return value.detach()

    optimiser.step(loss)
    assert (calibrator(biased).values - (z + z @ w.T + b).softmax(1)).abs().max() < 0.01


def test_a_temperature_that_would_raise_the_ece_is_not_taken():
    """A few wrong labels on rows of near certainty rule the likelihood, and would soften all the other rows."""
    logits, labels = drawn(4000)
    logits[:60] = 40 * torch.nn.functional.one_hot((labels[:60] + 1) % 4, 4)
    prediction = Probabilities(logits.softmax(1))
    softened = assess(prediction, labels.numpy(), Calibrator(1.7))
    assert softened["nll_scaled"] < softened["nll"] and softened["ece_scaled"] > 2 * softened["ece"]
    scores = assess(prediction, labels.numpy(), Calibrator.fit(prediction, labels))
    assert scores["ece_scaled"] < scores["ece"] + 0.01


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_handful_of_rows_can_be_calibrated(rows):
    logits, labels = drawn(rows)
    assert 0.3 < Calibrator.fit(Probabilities(logits.softmax(1)), labels).scaling < 3
