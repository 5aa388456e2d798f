"""Tunes a Lightning module on Fashion-MNIST, under a cap on its latency. The callback is the only line of ours in it.

python examples/lightning_module.py [TRIALS]
"""

import functools
import gzip
import os
import sys
import time
from pathlib import Path

import lightning
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import ans_tune

# Debian's dataset-fashion-mnist puts the IDX files here.
FOLDER = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
EPOCHS, ROWS = 9, 3000


@functools.cache
def rows():
    def read(name, header, size):
        with gzip.open(FOLDER / f"train-{name}-ubyte.gz") as file:
            return torch.from_numpy(
                np.frombuffer(file.read(header + ROWS * size), np.uint8, offset=header).copy()
            )

    return read("images-idx3", 16, 784).view(ROWS, 784) / 255, read("labels-idx1", 8, 1).long()


class Classifier(lightning.LightningModule):
    def __init__(self, lr, width, dropout):
        super().__init__()
        self.lr = lr
        self.layers = nn.Sequential(
            nn.Linear(784, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, 10)
        )

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def validation_step(self, batch):
        started = time.thread_time()
        predicted = self.layers(batch[0]).argmax(1)
        self.log("latency_ms", 1000 * (time.thread_time() - started))
        self.log("val_acc", (predicted == batch[1]).float().mean())

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), self.lr)
        return [optimizer], [torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)]


def fit(params, callbacks):
    images, labels = rows()
    training = DataLoader(TensorDataset(images[500:], labels[500:]), 128, shuffle=True)
    validation = DataLoader(TensorDataset(images[:500], labels[:500]), 500)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=EPOCHS, callbacks=callbacks, enable_model_summary=False, **quiet)
    trainer.fit(Classifier(**params), training, validation)


def train(trial):
    fit(trial.params, [ans_tune.LightningCallback(trial)])


STUDY = {
    "name": "lightning",
    "function": "lightning_module:train",
    "function_folder": str(Path(__file__).parent),
    "objectives": {"val_acc": "maximize"},
    "constraints": {"latency_ms": {"max": 4}},
    "epochs": EPOCHS,
    "space": {
        "lr": {"low": 1e-4, "high": 3e-2, "log": True},
        "width": [32, 128, 512],
        "dropout": {"low": 0.0, "high": 0.5},
    },
}

if __name__ == "__main__":
    print(ans_tune.run(STUDY, trials=int(sys.argv[1]) if sys.argv[1:] else 30).best)
