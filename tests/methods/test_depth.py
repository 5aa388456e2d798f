import pytest
import torch
from torch.nn import functional

from ans_tune.methods.base import Blueprint
from ans_tune.methods.depth import DepthNetwork

SETTINGS = {
    "method": "depth",
    "width": 5,
    "depth.truncation": 4,
    "depth.draws": 2,
    "depth.prediction_draws": 6,
    "depth.alpha": 1.1,
    "depth.beta": 2.0,
    "depth.temperature": 0.5,
}


def build(model="mlp", **changes):
    torch.manual_seed(0)
    return DepthNetwork(Blueprint(model, (1, 8, 8), 3, 200, SETTINGS | changes)).double()


def images():
    return torch.randn(7, 1, 8, 8, dtype=torch.float64)


def cost(network):
    return network(images(), torch.rand(network.noise_size(7), dtype=torch.float64))[1].item()


def test_the_posterior_starts_at_the_prior():
    network = build()
    (description,) = network.describe({"raw_sticks": network.raw_sticks.detach()[None]}, torch.empty(1, 0))
    assert cost(network) == pytest.approx(0, abs=1e-12)
    assert description["activation"] == pytest.approx([0.354839, 0.125911, 0.044678, 0.015853], abs=1e-6)
    assert description["depth"] == pytest.approx(0.541281, abs=1e-6)
    assert description["depth_likely"] == 0


def test_the_cost_is_the_divergence_of_all_layers_for_each_training_row():
    network = build()
    network.raw_sticks = build(**{"depth.alpha": 2.0, "depth.beta": 3.0}).raw_sticks
    assert cost(network) * 200 / 4 == pytest.approx(0.089326, abs=1e-6)


def test_the_data_move_the_sticks():
    network = build()
    outputs, _ = network(images(), torch.rand(network.noise_size(7), dtype=torch.float64))
    outputs.square().sum().backward()
    assert outputs.shape == (2, 7, 3)
    assert network.raw_sticks.grad.all()


@pytest.mark.parametrize("model", ["mlp", "cnn"])
@pytest.mark.parametrize("depths", [(0, 0), (1, 3, 0, 2, 3), (4, 4)])
def test_prediction_skips_nothing_that_matters(model, depths):
    network, inputs = build(model), images()
    cost(network)  # Moves the running statistics off their start.
    masks = torch.randint(2, (4, len(depths), 5)).double()
    for draw, depth in enumerate(depths):
        masks[depth:, draw] = 0
    masks[1, 1] = 0  # A gap must not end a draw.
    network.eval()
    expected = [by_the_formula(network, inputs, masks[:, draw]) for draw in range(len(depths))]
    with torch.no_grad():
        outputs = network.predict(inputs, network.trim_structures(masks[None])[0])
    torch.testing.assert_close(outputs.softmax(-1).mean(0), torch.stack(expected).softmax(-1).mean(0))


def by_the_formula(network, inputs, masks):
    features = network.blocks[0](inputs)
    masks = masks.view(*masks.shape, *[1] * (features.dim() - 2))
    features = features * masks[0]
    for (layer, _, norm), mask in zip(network.blocks[1:], masks[1:], strict=True):
        activated = functional.leaky_relu(layer(features), 0.01)
        normal = functional.batch_norm(activated, norm.running_mean, norm.running_var, norm.weight, norm.bias)
        features = normal * mask + features
    return network.head(network.neck(features))
