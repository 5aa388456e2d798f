import pytest
import torch

from ans_tune.methods.base import Blueprint
from ans_tune.methods.dropout import DropoutNetwork


@pytest.mark.parametrize("rate", [0.0, 0.3, 0.8])
def test_drops_its_share_of_units_and_scales_up_the_rest(rate):
    torch.manual_seed(0)
    settings = {"method": "dropout", "width": 64, "layers": 1, "dropout.rate": rate}
    network, features = DropoutNetwork(Blueprint("mlp", (5,), 2, 500, settings)).float(), []
    network.head.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0]))
    inputs = torch.randn(500, 5)
    network(inputs, torch.rand(network.noise_size(500)))
    network.predict(inputs, torch.empty(0))
    dropped, whole = features
    kept = dropped != 0
    assert kept.sum() / whole.count_nonzero() == pytest.approx(1 - rate, abs=0.015)
    torch.testing.assert_close(dropped[kept], whole[kept] / (1 - rate))
