"""The depth process in your own training loop."""

import torch
from sklearn.datasets import load_digits
from torch import nn

from ans_tune import DepthProcess

torch.manual_seed(0)
inputs, labels = (torch.tensor(array) for array in load_digits(return_X_y=True))
inputs, training_rows = inputs.float() / 16, 1400

block = DepthProcess(64, 64, truncation=6, alpha=4)
network = nn.Sequential(block, nn.Linear(64, 10))
optimiser = torch.optim.AdamW(network.parameters(), 0.01, weight_decay=0)
for _ in range(300):
    rows = torch.randint(training_rows, [64])
    logits = network(inputs[rows])  # draws × rows × classes
    fit = nn.functional.cross_entropy(logits.flatten(0, 1), labels[rows].repeat(len(logits)))
    optimiser.zero_grad()
    (fit + block.kl() / training_rows).backward()
    optimiser.step()

probabilities = network.eval()(inputs[training_rows:]).softmax(-1).mean(0)
accuracy = (probabilities.argmax(1) == labels[training_rows:]).float().mean()
print(f"inferred depth {block.depth():.1f}, held-out accuracy {accuracy:.3f}")
