"""With `residual`, the other methods train the very network that the depth process masks."""

import pytest
import torch

from ans_tune.catalog.settings import completed
from ans_tune.methods.base import Blueprint
from ans_tune.methods.plugins import find_method
from ans_tune.models.weight_count import count_weights

SHAPES = {"mlp": (1, 8, 8), "cnn": (1, 8, 8), "tabular": (5,)}


def built(model, method, **given):
    settings = completed({"method": method, "optimizer": "adamw", "width": 6, **given})
    torch.manual_seed(0)
    return find_method(method)(Blueprint(model, SHAPES[model], 3, 100, settings)).eval(), settings


@pytest.mark.parametrize("model", SHAPES)
def test_the_control_is_the_depth_process_with_every_unit_on(model):
    (depth, _), (control, _) = (
        built(model, "depth", **{"depth.truncation": 3}),
        built(model, "none", residual=3),
    )
    inputs = torch.randn(7, *SHAPES[model])
    with torch.no_grad():
        torch.testing.assert_close(depth.predict(inputs, torch.ones(3, 1, 6)), control.predict(inputs, None))


@pytest.mark.parametrize("model", SHAPES)
@pytest.mark.parametrize(
    "given", [{"method": "dropout"}, {"method": "ans"}, {"method": "ans", "ans.channels": True}]
)
def test_each_method_trains_it_and_its_weights_are_counted(model, given):
    network, settings = built(model, residual=2, **given)
    outputs, _ = network.train()(torch.randn(7, *SHAPES[model]), torch.rand(network.noise_size(7)))
    assert outputs.shape == (1, 7, 3)
    assert count_weights(model, SHAPES[model], 3, settings) == sum(
        one.numel() for one in network.parameters()
    )
