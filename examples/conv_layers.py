"""Both papers' layers in your own convolutional network."""

import torch
from sklearn.datasets import load_digits
from torch import nn

from ans_tune import AnsGate2d, DepthProcess2d

torch.manual_seed(0)
digits = load_digits()
images, labels = torch.tensor(digits.images).float()[:, None] / 16, torch.tensor(digits.target)
TRAINING_ROWS = 1400

gate = AnsGate2d(8, alpha=0.1)
blocks = DepthProcess2d(8, 24, truncation=3, prediction_draws=4)
network = nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), gate, blocks, nn.Linear(24, 10))
optimiser = torch.optim.AdamW(network.parameters(), 0.01)
for _ in range(150):
    rows = torch.randint(TRAINING_ROWS, [32])
    logits = network(images[rows])  # draws × rows × classes
    accuracy = (logits.argmax(-1) == labels[rows]).float().mean()
    loss = nn.functional.cross_entropy(logits.flatten(0, 1), labels[rows].repeat(len(logits)))
    optimiser.zero_grad()
    (loss + gate.penalty(accuracy) + blocks.kl() / TRAINING_ROWS).backward()
    optimiser.step()

with torch.no_grad():
    probabilities = network.eval()(images[TRAINING_ROWS:]).softmax(-1).mean(0)
print(f"inferred depth {blocks.depth():.1f}")
print(f"held-out accuracy {(probabilities.argmax(1) == labels[TRAINING_ROWS:]).float().mean():.3f}")
