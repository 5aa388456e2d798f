import pytest
import torch

from ans_tune.methods.ans import AnsNetwork, Gate, gate_penalty
from ans_tune.methods.base import Blueprint

FEATURES = torch.tensor([[1.0, 0, 2], [0, 3, 1]], dtype=torch.float64)


@pytest.fixture
def gate():
    gate = Gate(3).double()
    weight = torch.tensor([[1, 0, 0], [0, -1, 0], [0.5, 0, -0.5]])
    gate.load_state_dict({"weight": weight, "bias": torch.tensor([0.0, 1, 0])})
    return gate


def near(*values):
    return pytest.approx(list(values), abs=1e-6)


def penalty(gate, *numbers):
    return gate_penalty(gate(FEATURES)[1].mean(), *torch.tensor(numbers, dtype=torch.float64))


def test_gates_and_output(gate):
    output, gates = gate(FEATURES)
    assert gates.logit().flatten().tolist() == near(1, 1, -0.5, 0, -2, -0.5)
    assert gates.flatten().tolist() == near(0.731059, 0.731059, 0.377541, 0.5, 0.119203, 0.377541)
    assert [gates.mean().item()] == near(0.472734)
    assert output.flatten().tolist() == near(0.731059, 0, 0.755081, 0, 0.357609, 0.377541)


@pytest.mark.parametrize(
    ("accuracy", "alpha", "beta", "gamma", "expected"),
    [(0.5, 1, 1, 0.5, 0.236367), (0.5, 2, 0.5, 1.414214, 0.668546), (0, 2, 0.5, 0, 0), (0.5, 0, 1, 0, 0)],
)
def test_penalty(gate, accuracy, alpha, beta, gamma, expected):
    strength = gate_penalty(*torch.tensor([1.0, accuracy, alpha, beta]))
    assert [strength.item(), penalty(gate, accuracy, alpha, beta).item()] == near(gamma, expected)


def test_gradient_of_the_penalty(gate):
    penalty(gate, 0.5, 1, 1).backward()
    assert gate.bias.grad.tolist() == near(0.037218, 0.025134, 0.039167)


def test_accuracy_is_a_constant_for_autograd():
    accuracy = torch.tensor(0.5, requires_grad=True)
    assert not gate_penalty(torch.tensor(0.4), accuracy, torch.tensor(1.0), torch.tensor(1.0)).requires_grad


def test_the_cost_is_the_mean_gate_of_all_layers_and_reaches_the_backbone():
    settings = {"method": "ans", "width": 16, "layers": 3, "ans.alpha": 2.0, "ans.beta": 0.5}
    network, opened = AnsNetwork(Blueprint("mlp", (3,), 2, 10, settings)).double(), []
    for gate in network.gates:
        gate.register_forward_hook(lambda _, __, result: opened.append(result[1]))
    outputs, cost = network(FEATURES, torch.empty(0))
    torch.testing.assert_close(cost, torch.cat(opened).mean())
    torch.testing.assert_close(network.penalty(cost, torch.tensor(0.25)), cost)
    cost.backward()
    assert network.stages[0][1].weight.grad.any()
    assert torch.equal(outputs, network.eval().predict(FEATURES, torch.empty(0)))
