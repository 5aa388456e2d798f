import copy

import pytest
import torch

from ans_tune import AnsGate, DepthProcess


def test_the_public_gate_has_the_papers_values():
    gate = AnsGate(3, alpha=2, beta=0.5)
    weight, bias = [[1, 0, 0], [0, -1, 0], [0.5, 0, -0.5]], [0.0, 1, 0]
    gate.load_state_dict({"gate.weight": torch.tensor(weight), "gate.bias": torch.tensor(bias)})
    outputs = gate(torch.tensor([[1.0, 0, 2], [0, 3, 1]]))
    assert outputs.flatten().tolist() == pytest.approx(
        [0.731059, 0, 0.755081, 0, 0.357609, 0.377541], abs=1e-6
    )
    assert gate.penalty(0.5).item() == pytest.approx(0.668546, abs=1e-6)
    with pytest.raises(RuntimeError, match="forward pass"):
        copy.deepcopy(gate).penalty(0.5)


def test_the_public_depth_process_starts_at_its_prior_and_learns_its_sticks():
    torch.manual_seed(0)
    block, inputs = DepthProcess(5, 8, truncation=60, alpha=1.1, beta=2, draws=3), torch.randn(16, 5)
    assert (block.depth(), block.kl().item()) == pytest.approx((0.55, 0), abs=1e-4)
    features = block(inputs)
    features.square().mean().backward()
    assert features.shape == (3, 16, 8)
    assert block.network.raw_sticks.grad.abs().sum() > 0
    assert block.eval()(inputs).shape == (16, 16, 8)
