import pytest
import torch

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
