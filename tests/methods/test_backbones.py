import pytest
import torch
from training.packs import member

from ans_tune.methods import NETWORKS
from ans_tune.methods.base import Blueprint


def build(model, method, **changes):
    return NETWORKS[method](Blueprint(model, (3, 32, 32), 10, 100, member(method, **changes).settings))


def size(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize(("model", "added"), [("resnet50", 4_196_352), ("vgg16", 33_562_624)])
def test_gates_add_the_papers_number_of_weights(model, added):
    with torch.device("meta"):
        assert size(build(model, "ans")) - size(build(model, "none")) == added


@pytest.mark.parametrize("model", ["resnet50", "vgg16"])
@pytest.mark.parametrize("method", ["dropout", "ans", "depth"])
def test_every_method_reaches_the_first_convolution(model, method):
    network = build(model, method, **{"ans.channels": True, "stem": "7x7", "batch_norm": True}).float()
    outputs, _ = network(torch.randn(3, 3, 16, 16), torch.rand(network.noise_size(3)))
    first = next(module for module in network.modules() if isinstance(module, torch.nn.Conv2d))
    assert outputs.shape[1:] == (3, 10)
    assert torch.autograd.grad(outputs.square().sum(), first.weight)[0].abs().sum() > 0
