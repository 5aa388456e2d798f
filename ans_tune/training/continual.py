"""Learning tasks one after another, without replay. Each takes an equal share of the epochs."""

from typing import Any

import torch
from torch import Tensor

from ans_tune.jobs import Metrics
from ans_tune.training.stack import Stack


class TaskMemory:
    """What a stack keeps of earlier tasks: a quadratic anchor on its weights, its prior, and its past accuracies.

    The anchor is online EWC. A weight's importance is the sum, over the tasks, of the batch size times its mean
    squared minibatch gradient in the task's last epoch. All of this lives in the stack's slots, and so in checkpoints.
    """

    def __init__(self, stack: Stack, settings: list[dict[str, Any]], tasks: int) -> None:
        self._stack, self._optimiser = stack, stack.optimisers[0]
        values = self._optimiser.values
        self._strength = values.new_tensor([[own["anchor"]] for own in settings])
        self._anchor, self._stiffness, self._squares = (torch.zeros_like(values) for _ in range(3))
        self._accuracies = torch.zeros(stack.size, tasks, tasks, dtype=torch.float64, device=values.device)
        stack.add_slots(anchor=self._anchor, stiffness=self._stiffness, squares=self._squares)
        stack.slots["task_accuracies"] = self._accuracies
        stack.slots |= {name: stack.weights[name] for name in stack.network.carried_over}

    def start_epoch(self) -> None:
        self._squares.zero_()

    def pull(self) -> None:
        """Between finding the gradients and descending them."""
        gradients = self._optimiser.gradients
        self._squares.addcmul_(gradients, gradients)
        gradients.addcmul_(self._stiffness, self._optimiser.values - self._anchor)

    def end_task(self, batch_size: int, steps: int) -> None:
        self._stiffness.addcmul_(self._squares, self._strength, value=batch_size / steps)
        self._anchor.copy_(self._optimiser.values)
        self._stack.network.end_task(self._stack.weights)

    def scores(self, task: int, correct: Tensor) -> list[Metrics]:
        """From members × validation rows, of which each task has an equal run. `task` counts from 0."""
        now = correct.unflatten(1, (self._accuracies.shape[1], -1)).mean(2)
        self._accuracies[:, task] = now
        forgetting = now.new_zeros(len(now))
        if task:
            forgetting = (self._accuracies[:, :task, :task].amax(1) - now[:, :task]).mean(1)
        return [
            {"task": task + 1, "task_accuracy": own, "forgetting": lost}
            for own, lost in zip(now.tolist(), forgetting.tolist(), strict=True)
        ]
