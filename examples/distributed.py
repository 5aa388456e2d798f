"""Tune a network that trains in two processes at once, with DistributedDataParallel.

Each process takes a GPU if the machine has GPUs, and otherwise a core.
"""

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import ans_tune


def spiral(rows, seed):
    generator = torch.Generator().manual_seed(seed)
    labels, radius = torch.randint(2, (rows,), generator=generator), torch.rand(rows, generator=generator)
    angle = 5 * radius + torch.pi * labels
    return 3 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], 1), labels


def train(trial):
    x, y = (part[trial.rank :: trial.world_size].to(trial.device) for part in spiral(512, seed=0))
    held_x, held_y = (part.to(trial.device) for part in spiral(256, seed=1))
    width = trial.params["width"]
    network = nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Linear(width, 2)).to(trial.device)
    model = DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), trial.params["lr"])
    for _ in trial.epochs(model=model, optimizer=optimizer):
        for batch in torch.randperm(len(y)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimizer.step()
        trial.report(accuracy=(network(held_x).argmax(1) == held_y).float().mean())


if __name__ == "__main__":
    study = {
        "name": "distributed",
        "function": train,
        "processes": 2,
        "objectives": {"accuracy": "maximize"},
        "trials": 6,
        "epochs": 18,
        "space": {"lr": {"low": 0.003, "high": 0.1, "log": True}, "width": [32, 64]},
    }
    print(ans_tune.run(study).best)
