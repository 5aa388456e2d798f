"""AdamW and Nesterov SGD on members × weights matrices, with a learning rate for each member.

`torch.optim` takes one rate for a whole tensor. Here an epoch's coefficients are worked out in advance and
read from the device, so that a step is a few whole-matrix operations which a CUDA graph can replay.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

_BETA_1, BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_WARM_UP = 0.1


class Rates(NamedTuple):
    lr: float
    weight_decay: float
    momentum: float
    beta2: float = BETA_2
    """The same for all members."""


def schedule_factors(schedule: str, epoch: int, epochs: int, steps: int) -> Tensor:
    """The share of the learning rate at each step of an epoch, counted from 1."""
    done = (torch.arange(steps, dtype=torch.float64) + (epoch - 1) * steps) / (epochs * steps)
    if schedule == "cosine":
        return (1 + torch.cos(math.pi * done)) / 2
    if schedule == "warmup_cosine":
        rising = (done + 1 / (epochs * steps)) / _WARM_UP
        falling = (1 + torch.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
        return torch.where(done < _WARM_UP, rising.clamp(max=1), falling)
    if schedule == "step":
        return 0.1 ** ((done >= 0.5).double() + (done >= 0.75).double())
    return torch.ones_like(done)


class Optimiser:
    SLOTS: tuple[str, ...]

    def __init__(self, values: Tensor, rates: list[Rates], steps: int) -> None:
        self.values = values
        self.gradients = torch.zeros_like(values)
        self.slots = {name: torch.zeros_like(values) for name in self.SLOTS}
        self.position = torch.zeros(1, dtype=torch.long, device=values.device)
        self._rates = torch.tensor(rates, dtype=torch.float64).T
        self._beta2 = rates[0].beta2
        self._table = values.new_zeros(steps, 3, len(rates), 1)

    def start_epoch(self, factors: Tensor, steps_done: int) -> None:
        counts = steps_done + torch.arange(1, len(factors) + 1, dtype=torch.float64)
        lr, weight_decay, momentum, _ = self._rates
        columns = self._coefficients(factors[:, None] * lr, weight_decay, momentum, counts[:, None])
        self._table.copy_(torch.stack(torch.broadcast_tensors(*columns), 1)[..., None])
        self.position.zero_()

    def step(self) -> None:
        """Apply `gradients`, and use them up as scratch space."""
        self._update(*self._table.index_select(0, self.position)[0].unbind())
        self.position += 1

    def _coefficients(self, lr: Tensor, decay: Tensor, momentum: Tensor, count: Tensor) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def _update(self, first: Tensor, second: Tensor, third: Tensor, /) -> None:
        raise NotImplementedError


class AdamW(Optimiser):
    SLOTS = ("mean", "square")

    def _coefficients(self, lr: Tensor, decay: Tensor, momentum: Tensor, count: Tensor) -> tuple[Tensor, ...]:
        correction = (1 - self._beta2**count).sqrt()
        return 1 - lr * decay, -lr * correction / (1 - _BETA_1**count), _EPSILON * correction

    def _update(self, shrink: Tensor, step: Tensor, epsilon: Tensor, /) -> None:
        gradients, mean, square = self.gradients, self.slots["mean"], self.slots["square"]
        mean.lerp_(gradients, 1 - _BETA_1)
        square.lerp_(gradients.mul_(gradients), 1 - self._beta2)
        direction = torch.div(mean, torch.sqrt(square, out=gradients).add_(epsilon), out=gradients)
        self.values.mul_(shrink).addcmul_(direction, step)


class FusedAdamW(AdamW):
    """The same update by torch's own kernel, which is five times as fast on a CPU but cannot be replayed."""

    def __init__(self, values: Tensor, rates: list[Rates], steps: int) -> None:
        super().__init__(values, rates, steps)
        self._count = torch.zeros(())
        self._factors, self._steps_done = [0.0] * steps, 0
        # The kernel may round a tensor's tail differently. Row by row, a member's place cannot matter.
        rows = defaultdict(list)
        for own, *tensors in zip(rates, values, self.gradients, *self.slots.values(), strict=True):
            rows[own].append([*tensors, self._count])
        self._groups = {own: list(zip(*group, strict=True)) for own, group in rows.items()}

    def start_epoch(self, factors: Tensor, steps_done: int) -> None:
        self._factors, self._steps_done = factors.tolist(), steps_done
        self.position.zero_()

    def step(self) -> None:
        position = int(self.position)
        self.position.fill_(position + 1)
        self._count.fill_(self._steps_done + position + 1)
        for rates, (values, gradients, means, squares, counts) in self._groups.items():
            torch._fused_adamw_(
                values,
                gradients,
                means,
                squares,
                (),
                counts,
                lr=rates.lr * self._factors[position],
                weight_decay=rates.weight_decay,
                beta1=_BETA_1,
                beta2=self._beta2,
                eps=_EPSILON,
                amsgrad=False,
                maximize=False,
            )


class Sgd(Optimiser):
    SLOTS = ("velocity",)

    def _coefficients(self, lr: Tensor, decay: Tensor, momentum: Tensor, count: Tensor) -> tuple[Tensor, ...]:
        return -lr, decay, momentum

    def _update(self, step: Tensor, decay: Tensor, momentum: Tensor, /) -> None:
        gradients, velocity = self.gradients.addcmul_(self.values, decay), self.slots["velocity"]
        torch.addcmul(gradients, velocity, momentum, out=velocity)
        self.values.addcmul_(gradients.addcmul_(velocity, momentum), step)


def build_optimiser(name: str, values: Tensor, rates: list[Rates], steps: int) -> Optimiser:
    kinds = {"adamw": FusedAdamW if values.is_cpu else AdamW, "sgd": Sgd}
    return kinds[name](values, rates, steps)
