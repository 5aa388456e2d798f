import math

import pytest
import torch
from scipy import stats

from ans_tune.methods import sticks

POSTERIOR = [[2, 1, 1], [1, 1, 3]]


def exact(values):
    return torch.tensor(values, dtype=torch.float64)


def uniform(*shape):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape)))


def draw_log_keep(concentrations, draws):
    noise = uniform(*concentrations.shape, draws, sticks.NOISE_PER_GAMMA)
    return sticks.log_keep_probabilities(concentrations, noise)


@pytest.mark.parametrize(
    ("posterior", "prior", "expected"),
    [
        ((2, 1), (1, 1), 0.193147),
        ((1, 1), (2, 1), 0.306853),
        ((2, 3), (1.1, 2), 0.089326),
        ((5, 1.5), (1.1, 10), 13.828270),
        ((0.3, 7), (0.3, 7), 0),
    ],
)
def test_beta_divergence(posterior, prior, expected):
    assert sticks.beta_divergence(exact(posterior), exact(prior)).item() == pytest.approx(expected, abs=1e-6)


def test_expected_keep_under_the_prior():
    keep = sticks.expected_keep(*exact([[1.1] * 60, [2] * 60]))
    assert keep[:4].tolist() == pytest.approx([0.354839, 0.125911, 0.044678, 0.015853], abs=1e-6)
    assert keep.sum().item() == pytest.approx(0.55, abs=1e-6)


def test_the_first_layer_of_the_prior_is_seldom_empty():
    assert sticks.empty_probabilities(*exact([[1.1], [2]]), 50) == pytest.approx([0.028437], abs=1e-6)


@pytest.mark.parametrize(("width", "expected"), [(8, 1.7), (50, 3.0), (128, 3.7)])
def test_non_empty_layers_grow_with_the_width(width, expected):
    empty = sticks.empty_probabilities(*exact([[1.1] * 20, [2] * 20]), width)
    assert 20 - sum(empty) == pytest.approx(expected, abs=0.05)


def test_exact_summaries_of_a_posterior():
    assert sticks.expected_keep(*exact(POSTERIOR)).tolist() == pytest.approx([2 / 3, 1 / 3, 1 / 12])
    assert 3 - sum(sticks.empty_probabilities(*exact(POSTERIOR), 2)) == pytest.approx(89 / 60)


def test_draws_have_the_moments_and_the_last_active_layer_of_the_posterior():
    draws = 200_000
    log_keep = draw_log_keep(exact(POSTERIOR), draws)
    assert log_keep.exp().mean(1).tolist() == pytest.approx([2 / 3, 1 / 3, 1 / 12], abs=0.002)
    assert (2 * log_keep).exp().mean(1).tolist() == pytest.approx([1 / 2, 1 / 6, 1 / 60], abs=0.002)
    active = sticks.hard_masks(log_keep[..., None], uniform(3, draws, 2)).amax(-1)
    assert active.sum(0).mean().item() == pytest.approx(89 / 60, abs=0.007)
    # The reference is itself simulated, to ±0.003.
    assert (active * exact([[1], [2], [3]])).amax(0).mean().item() == pytest.approx(1.593, abs=0.008)


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (1.1, 10), (8, 1), (300, 200)])
def test_a_stick_is_beta_distributed_and_has_the_gradient_of_its_mean(a, b):
    concentrations = exact([[a], [b]]).requires_grad_()
    stick = draw_log_keep(concentrations, 50_000)[0].exp()
    assert stats.kstest(stick.detach().numpy(), stats.beta(a, b).cdf).statistic < 0.008
    stick.mean().backward()
    expected = [b / (a + b) ** 2, -a / (a + b) ** 2]
    assert concentrations.grad.flatten().tolist() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("noise", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("pair", [(0.01, 0.01), (0.01, 1e4), (1e4, 0.01)])
def test_masks_and_gradients_stay_finite_at_the_extremes(pair, noise):
    concentrations = torch.tensor(pair)[:, None].repeat(1, 100).requires_grad_()
    log_keep = sticks.log_keep_probabilities(
        concentrations, torch.full((2, 100, 1, sticks.NOISE_PER_GAMMA), noise)
    )
    masks = sticks.concrete_masks(log_keep, torch.tensor(noise), torch.tensor(0.1))
    masks.sum().backward()
    assert masks.isfinite().all()
    assert concentrations.grad.isfinite().all()


def test_concrete_mask():
    assert sticks.concrete_masks(*exact([math.log(0.25), 0.8, 0.5])).item() == pytest.approx(0.64, abs=1e-6)


def test_layers_run_up_to_the_last_active_one_and_at_least_one():
    masks = exact([[[1, 1]], [[0, 0]], [[0, 1]], [[0, 0]]])
    assert masks.amax((1, 2)).sum() == 2
    assert sticks.reached_layers(masks).tolist() == [1, 1, 1, 0]
    assert sticks.reached_layers(masks * 0.009).tolist() == [1, 0, 0, 0]
    assert sticks.layers_to_run(sticks.reached_layers(torch.stack([masks * 0, masks]))) == 3
