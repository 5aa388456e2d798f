"""Continual learning where a network is told which task a row is of, as in Thapa and Li (2024).

All three networks have the depth process's layers. The fixed ones differ only in having no learned structure.
Each network has the same number of settings under each protocol. One is chosen by its mean accuracy on the
validation rows, and is then trained on fresh seeds and scored on the test rows.
"""

import itertools
from typing import NamedTuple

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor
from torch.nn import functional

from ans_tune import DepthProcess
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.training.device import flushing_denormals

WIDTH, DEPTH, BATCH, EPOCHS = 100, 6, 128, 3
TUNING_SEEDS, FRESH_SEEDS = range(3), range(3, 8)
NETWORKS = {"depth": DEPTH, "fixed-deep": DEPTH, "fixed-shallow": 2}
RATES = (1e-3, 4e-3)
STRENGTHS = {
    "shared": (1, 10, 100, 1000),
    "own-statistics": (1, 10, 100, 1000),
    "own-units": (0.1, 0.2, 0.35, 0.5),
}
"""By protocol: the anchor's strength, or the share of units that a task may take. For the process that is of the
first layer, where its prior starts."""
USUAL_SHARE, STRUCTURE_RATE = 0.8, 0.03

Task = tuple[Tensor, Tensor]


class Setting(NamedTuple):
    network: str
    protocol: str
    strength: float
    lr: float


class ContinualNetwork:
    """`shared`: all weights are shared, and held by online EWC.

    `own-statistics`: each task also keeps its own batch norm, head and structure.
    `own-units`: each keeps those and one drawn mask, whose units' weights are then frozen, in place of the anchor.
    """

    def __init__(self, setting: Setting, features: int, classes: int) -> None:
        self.setting, self.layers = setting, NETWORKS[setting.network]
        self.infers, self.takes_units = setting.network == "depth", setting.protocol == "own-units"
        share = setting.strength if self.takes_units else USUAL_SHARE
        self.process = DepthProcess(
            features, WIDTH, truncation=self.layers, alpha=5 * share, beta=5 * (1 - share), prediction_draws=4
        )
        self.network = self.process.network
        self.network.head = torch.nn.Linear(WIDTH, classes)
        self.linear = [block[-3] for block in self.network.blocks]
        weights = [one for layer in self.linear for one in layer.parameters()]
        self.others = [one for name, one in self.network.named_parameters() if name != "raw_sticks"]
        self.anchored = self.others if setting.protocol == "shared" else weights
        self.anchors = [(one.detach().clone(), torch.zeros_like(one)) for one in self.anchored]
        state = self.network.state_dict(keep_vars=True).values()
        self.own = [one for one in state if all(one is not weight for weight in weights)]
        self.kept: list[tuple[list[Tensor], Tensor | None]] = []
        self.free = torch.ones(self.layers, WIDTH)

    def learn(self, inputs: Tensor, labels: Tensor) -> None:
        network, steps = self.network.train(), len(labels) // BATCH
        groups = [{"params": self.others}, {"params": [network.raw_sticks], "lr": STRUCTURE_RATE}]
        optimiser = torch.optim.Adam(groups, self.setting.lr, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS * steps)
        mask = None if self.infers else torch.ones(self.layers, 1, WIDTH)
        if self.takes_units and not self.infers:
            mask = torch.bernoulli(mask * self.setting.strength)
        for epoch in range(1, EPOCHS + 1):
            # The process infers its structure until the last epoch, and then fits the one that it keeps.
            if self.takes_units and self.infers and epoch == EPOCHS:
                mask = self._kept_mask()
            squares = [torch.zeros_like(one) for one in self.anchored]
            for rows in torch.randperm(len(labels))[: steps * BATCH].view(steps, BATCH):
                optimiser.zero_grad()
                self._loss(inputs[rows], labels[rows], mask, len(labels)).backward()
                self._protect(squares)
                optimiser.step()
                schedule.step()
        self._end_task(mask, [own * BATCH / steps for own in squares])

    @torch.no_grad()
    def accuracies(self, tasks: list[Task]) -> list[float]:
        """Of each task learnt so far. The latest comes last, and so leaves its own state in place."""
        self.network.eval()
        found = []
        for (state, mask), (inputs, labels) in zip(self.kept, tasks, strict=False):
            if self.setting.protocol != "shared":
                for tensor, kept in zip(self.own, state, strict=True):
                    tensor.copy_(kept)
            with torch.random.fork_rng():
                torch.manual_seed(0)
                outputs = self.network.predict(inputs, self._drawn_masks() if mask is None else mask)
            found.append(float((outputs.softmax(-1).mean(0).argmax(-1) == labels).float().mean()))
        return found

    def _drawn_masks(self) -> Tensor:
        return self.network.draw_structure(torch.rand(self.network.prediction_noise_size())).detach()

    def _kept_mask(self) -> Tensor:
        """One draw, with no more than its share of the first layer's free units, since every task needs some."""
        mask = self._drawn_masks()[:, :1].clone()
        taken = (mask[0, 0] * self.free[0]).nonzero()[:, 0]
        mask[0, 0, taken[round(self.setting.strength * float(self.free[0].sum())) :]] = 0
        return mask

    def _loss(self, inputs: Tensor, labels: Tensor, mask: Tensor | None, rows: int) -> Tensor:
        if mask is not None:
            return functional.cross_entropy(self.network.predict(inputs, mask)[0], labels)
        outputs = self.process(inputs)
        fit = functional.cross_entropy(outputs.flatten(0, 1), labels.repeat(len(outputs)))
        return fit + self.process.kl() / rows

    @torch.no_grad()
    def _protect(self, squares: list[Tensor]) -> None:
        """A layer that no draw has reached has no gradient."""
        if self.takes_units:
            for layer, free in zip(self.linear, self.free, strict=True):
                if layer.weight.grad is not None:
                    layer.weight.grad *= free[:, None]
                    layer.bias.grad *= free
            return
        for weight, square, (anchor, stiffness) in zip(self.anchored, squares, self.anchors, strict=True):
            if weight.grad is not None:
                square.addcmul_(weight.grad, weight.grad)
                weight.grad.addcmul_(stiffness, weight - anchor)

    @torch.no_grad()
    def _end_task(self, mask: Tensor | None, importances: list[Tensor]) -> None:
        for weight, importance, (anchor, stiffness) in zip(
            self.anchored, importances, self.anchors, strict=True
        ):
            anchor.copy_(weight)
            stiffness.add_(importance, alpha=self.setting.strength)
        if self.takes_units:
            self.free *= 1 - mask[:, 0]
        self.network.end_task({"prior": self.network.prior, "raw_sticks": self.network.raw_sticks})
        self.kept.append(([one.clone() for one in self.own], mask))


def train(setting: Setting, seed: int, tasks: list[Task], held_out: list[Task]) -> dict:
    torch.manual_seed(seed)
    inputs, labels = tasks[0]
    network = ContinualNetwork(setting, inputs.shape[1], int(labels.max()) + 1)
    after, depths = np.zeros((len(tasks), len(tasks))), []
    with flushing_denormals():
        for learnt, task in enumerate(tasks):
            network.learn(*task)
            after[learnt, : learnt + 1] = network.accuracies(held_out)
            depths.append(network.process.depth())
    forgetting = (after[:-1, :-1].max(0) - after[-1, :-1]).mean()
    return {"accuracy": after[-1].mean(), "forgetting": forgetting, "depths": depths * network.infers}


def tasks_of(dataset: Dataset, split: Split) -> list[Task]:
    inputs = torch.from_numpy((split.inputs - dataset.mean) / dataset.std).float().flatten(1)
    return list(
        zip(inputs.chunk(dataset.tasks), torch.tensor(split.labels).chunk(dataset.tasks), strict=True)
    )


def run(dataset: Dataset) -> dict:
    tasks, validation, test = (
        tasks_of(dataset, one) for one in (dataset.train, dataset.validation, dataset.test)
    )

    def validated(setting: Setting) -> float:
        return np.mean([train(setting, seed, tasks, validation)["accuracy"] for seed in TUNING_SEEDS])

    def arm(protocol: str, network: str) -> dict:
        settings = [Setting(network, protocol, *own) for own in itertools.product(STRENGTHS[protocol], RATES)]
        best = max(settings, key=validated)
        runs = [train(best, seed, tasks, test) for seed in FRESH_SEEDS]
        return best._asdict() | {"settings": len(settings), "tuning_seeds": len(TUNING_SEEDS), "runs": runs}

    arms = Parallel(n_jobs=-1)(delayed(arm)(*own) for own in itertools.product(STRENGTHS, NETWORKS))
    return {"data": str(dataset.summarise()), "epochs": EPOCHS, "arms": arms}
