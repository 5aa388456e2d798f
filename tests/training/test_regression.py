import math

import pytest
import torch

from ans_tune.scoring import regression


def scores(means, targets):
    means, targets = (torch.tensor(values, dtype=torch.float64) for values in (means, targets))
    summary = regression.summarise_rows(regression.row_scores(means, torch.ones(1, 1), targets))
    return {name: float(score) for name, score in summary.items()}


def test_densities_are_averaged_over_draws_and_not_their_logarithms():
    result = scores([[0], [2]], [0])
    assert (result["log_likelihood"], result["rmse"]) == pytest.approx((-1.485158, 1), abs=1e-6)


def test_the_scores_of_a_standard_normal():
    expected = {"rmse": 1.146734, "log_likelihood": -1.576439, "calibration_error": 0.077778}
    assert scores([[0, 0, 0, 0]], [-1, 0.1, 0.5, 2]) == pytest.approx(expected, abs=1e-6)


def test_a_nan_prediction_never_scores_as_calibrated():
    result = scores([[math.nan, 0]], [0, 0])
    assert math.isnan(result["rmse"])
    assert result["calibration_error"] > 0


def test_the_training_loss_is_the_gaussian_negative_log_likelihood():
    outputs, targets = torch.randn(2, 9, 1, generator=torch.Generator().manual_seed(0)), torch.arange(9.0)
    loss, _ = regression.training_fit(outputs, torch.tensor([0.3]), targets)
    expected = -torch.distributions.Normal(outputs[..., 0], math.exp(0.3)).log_prob(targets).mean()
    assert float(loss) == pytest.approx(float(expected))
