import copy

import pytest
import torch

from ans_tune import AnsGate, AnsGate2d, DepthProcess, DepthProcess2d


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


def test_the_gate_for_maps_gates_whole_channels_by_their_means():
    gate, flat, maps = AnsGate2d(3, alpha=2), AnsGate(3, alpha=2), torch.rand(2, 3, 3, 3) + 0.1
    flat.load_state_dict(gate.state_dict())
    means = maps.mean((2, 3))
    assert torch.allclose(gate(maps), maps * (flat(means) / means)[..., None, None])
    assert gate.penalty(0.5) == flat.penalty(0.5)
    with pytest.raises(ValueError, match="Use AnsGate2d"):
        flat(maps)
    with pytest.raises(ValueError, match=r"3 channels.*\(2, 3\)"):
        gate(means)


def test_the_depth_process_over_convolutions_has_the_papers_blocks():
    block = DepthProcess2d(3, 6, truncation=60, alpha=1.1, beta=2, draws=3, head_start=0)
    assert (block.depth(), block.kl().item()) == pytest.approx((0.55, 0), abs=1e-4)
    kernels = [one.kernel_size for one in block.modules() if isinstance(one, torch.nn.Conv2d)]
    assert kernels == [(5, 5)] + [(3, 3)] * 59
    block, inputs = DepthProcess2d(3, 6, truncation=4, draws=3), torch.randn(5, 3, 4, 9)
    assert block.depth() > 3.5
    features = block(inputs)
    features.square().mean().backward()
    assert features.shape == (3, 5, 6)
    assert block.network.raw_sticks.grad.abs().sum() > 0
    assert block.eval()(inputs[:1]).shape == (16, 1, 6)
    with pytest.raises(ValueError, match="from 4 × 4 up"):
        block(inputs[:, :, :3])
