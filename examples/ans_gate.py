"""The ANS gate in your own training loop."""

import torch
from sklearn.datasets import load_digits
from torch import nn

from ans_tune import AnsGate

torch.manual_seed(0)
inputs, labels = (torch.tensor(array) for array in load_digits(return_X_y=True))
inputs = inputs.float() / 16

gate = AnsGate(64, alpha=1, beta=1)
network = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), gate, nn.Linear(64, 10))
optimiser = torch.optim.AdamW(network.parameters(), 0.01)
for _ in range(300):
    rows = torch.randint(1400, [64])
    logits = network(inputs[rows])
    accuracy = (logits.argmax(1) == labels[rows]).float().mean()
    loss = nn.functional.cross_entropy(logits, labels[rows]) + gate.penalty(accuracy)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

print(f"held-out accuracy {(network(inputs[1400:]).argmax(1) == labels[1400:]).float().mean():.3f}")
