"""From tensors to a calibrated model. A torch Dataset or a DataFrame can stand in their place."""

import torch

import ans_tune

torch.manual_seed(0)
inputs = torch.rand(600, 2) * 4 - 2
targets = inputs[:, 0].sin() * inputs[:, 1] + 0.1 * torch.randn(600)

space = {"method": ["none", "ans"], "lr": {"low": 1e-3, "high": 3e-2, "log": True}}
ans_tune.run({"name": "tensors", "data": (inputs, targets), "trials": 6, "space": space})
model = ans_tune.export("tensors", "tensors-model")
print(model.predict(torch.tensor([[1.0, 1.0], [0.0, 1.5]])))
