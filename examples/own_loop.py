"""Tune a plain PyTorch loop on accuracy and calibration. Only the lines with `trial` know of ans-tune."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import ans_tune

digits = load_digits()
images = torch.tensor(digits.images, dtype=torch.float32)[:, None] / 16
labels = torch.tensor(digits.target)
TRAINING_ROWS = 1400


def train(trial: ans_tune.RunningTrial) -> None:
    params, x, y = trial.params, images.to(trial.device), labels.to(trial.device)
    model = nn.Sequential(
        nn.Conv2d(1, params["channels"], 3, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(params["channels"] * 64, 10),
    ).to(trial.device)
    if params["optimizer"] == "sgd":
        optimizer = torch.optim.SGD(model.parameters(), params["lr"], params["momentum"])
    else:
        optimizer = torch.optim.AdamW(model.parameters(), params["lr"])
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)

    for _ in trial.epochs(model=model, optimizer=optimizer, scheduler=scheduler):
        model.train()
        for batch in torch.randperm(TRAINING_ROWS).split(100):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimizer.step()
        scheduler.step()
        model.eval()
        with torch.no_grad():
            trial.report(**ans_tune.scores(model(x[TRAINING_ROWS:]).softmax(1), y[TRAINING_ROWS:]))


if __name__ == "__main__":
    space = {
        "lr": {"low": 1e-3, "high": 1e-1, "log": True},
        "channels": {"low": 4, "high": 16},
        "optimizer": ["adamw", "sgd"],
        "momentum": {"low": 0.5, "high": 0.99, "when": {"optimizer": "sgd"}},
    }
    print(ans_tune.run({"name": "loop", "function": train, "trials": 12, "epochs": 9, "space": space}).best)
