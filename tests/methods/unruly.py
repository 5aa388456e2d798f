"""Methods that each break one rule, and the example that keeps them all."""

import random
import runpy
from pathlib import Path

import numpy as np
import torch

from ans_tune.catalog.setting import Setting
from ans_tune.methods.base import Method

EXAMPLE = Path(__file__).parents[2] / "examples" / "jitter.py"
Jitter = runpy.run_path(str(EXAMPLE))["Jitter"]


class Scaled(Method):
    settings = {"size": Setting(0.3, high=1)}  # noqa: RUF012

    def forward(self, inputs, noise):
        return self.predict(inputs * (1 + self.change(inputs)), noise), None


class DrawsFromTorch(Scaled):
    def change(self, inputs):
        return self.size * torch.rand_like(inputs)


class DrawsFromPython(Scaled):
    def change(self, inputs):
        return self.size * (random.random() + np.random.random())


class ReadsAValue(Scaled):
    def change(self, inputs):
        return self.size * inputs.max().tolist() / 1000


class KeepsAFloat(Scaled):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        size = float(self.size)
        self.change = lambda inputs: size / 1000


class BranchesOnAFloat(Scaled):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.is_large = bool(self.size > 0.8)

    def change(self, inputs):
        return self.size * self.is_large


class Counts(Scaled):
    steps = 0

    def change(self, inputs):
        self.steps += 1
        return self.size / self.steps


class Averages(Scaled):
    """It keeps the rules."""

    persistent = True

    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.register_buffer("mean", torch.zeros(()), persistent=self.persistent)

    def change(self, inputs):
        self.mean.mul_(0.9).add_(0.1 * inputs.abs().mean())
        return self.size * self.mean


class ReplacesABuffer(Averages):
    def change(self, inputs):
        self.mean = 0.9 * self.mean + 0.1 * inputs.abs().mean()
        return self.size * self.mean


class ForgetsItsState(Averages):
    persistent = False


CAUSES = {
    DrawsFromTorch: "draws random numbers",
    DrawsFromPython: "draws random numbers",
    ReadsAValue: "reads a tensor's value",
    KeepsAFloat: "as a Python number",
    ReplacesABuffer: "change in place",
    Counts: "lost whenever a trial pauses",
}
