"""Tune a loop that ans-tune does not drive. It reports each epoch, and keeps its weights in the trial's folder."""

import numpy as np
from sklearn.datasets import load_digits

import ans_tune

inputs, labels = load_digits(return_X_y=True)
inputs, TRAINING_ROWS, EPOCHS = inputs / 16, 1400, 9


def train(trial: ans_tune.RunningTrial) -> None:
    file = trial.folder / "weights.npz"
    saved = dict(np.load(file)) if file.exists() else {"epoch": 0, "weights": np.zeros((64, 10))}
    weights, x, y = saved["weights"], inputs[:TRAINING_ROWS], np.eye(10)[labels[:TRAINING_ROWS]]
    for epoch in range(saved["epoch"] + 1, EPOCHS + 1):
        for _ in range(10):
            weights -= trial.params["lr"] * x.T @ (x @ weights - y) / TRAINING_ROWS
        np.savez(file, epoch=epoch, weights=weights)
        right = (inputs @ weights).argmax(1) == labels
        trial.report(epoch=epoch, accuracy=right[TRAINING_ROWS:].mean())


if __name__ == "__main__":
    study = {"name": "files", "function": train, "objectives": ["accuracy"], "trials": 10, "epochs": EPOCHS}
    ans_tune.run(study | {"space": {"lr": {"low": 1e-3, "high": 0.15, "log": True}}})
    print(np.load(ans_tune.export("files", "best") / "weights.npz")["weights"].shape)
