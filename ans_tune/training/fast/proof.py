"""Compares a fast training step with the plain one, from the same weights, rows and noise."""

import random
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ans_tune.training.learner import Learner

Step = Callable[[], None]

_STEPS = 3
_MOST_NUMBERS_OF_A_TENSOR = 2**20
# As a share of what the plain step changes. Adam turns a gradient that is mere rounding error into a full
# step of either sign, so the weights show only whether the optimiser ran.
_TOLERANCES = {"losses": 0.01, "gradients": 0.02, "statistics": 0.02, "weights": 0.5}
_TIMES_THE_ROUNDING = 4


class DifferenceError(RuntimeError):
    pass


def prove(
    learner: Learner,
    fast: Step,
    plain: Step,
    plain_rounded_otherwise: Step | None = None,
    *,
    with_penalty: bool = True,
) -> None:
    """Raises DifferenceError unless the steps agree. The learner is left as it was.

    Some GPU kernels sum in no fixed order, and a deep network magnifies that. A gap is therefore allowed if
    two plain steps differ about as much.
    """
    # Other rows than those of a warm-up, which a stale buffer would still hold.
    with learner.rehearsal(epochs_ahead=1) as rehearse:
        for _ in range(_STEPS):
            rehearse(lambda: _compare(learner, fast, plain, plain_rounded_otherwise or plain, with_penalty))


def refuse_work_on_the_host(learner: Learner) -> None:
    """Raises DifferenceError if a step draws or counts in Python, which a graph would do only once.

    Comparing steps cannot be trusted to find this: a few draws may agree by chance, and a count drifts slowly.
    """

    def state() -> dict[str, object]:
        numpy_state = np.random.get_state(legacy=False)["state"]
        return {
            "draws random numbers on the CPU": (
                random.getstate(),
                numpy_state["key"].tobytes(),
                numpy_state["pos"],
                torch.get_rng_state().tolist(),
            ),
            "changes a Python number of a layer in each step": [
                repr(value)
                for module in learner.stack.network.modules()
                for value in vars(module).values()
                if isinstance(value, int | float)
            ],
        }

    def step() -> None:
        before = state()
        learner.step()
        for deed, after in state().items():
            if after != before[deed]:
                raise DifferenceError(f"it {deed}")

    with learner.rehearsal() as rehearse:
        rehearse(step)


def _compare(learner: Learner, fast: Step, plain: Step, second_plain: Step, with_penalty: bool) -> None:
    def outcome(step: Step) -> dict[str, Tensor]:
        with learner.unchanged():
            step()
            return _flattened(learner, with_penalty)

    before, expected, actual = _flattened(learner, with_penalty), outcome(plain), outcome(fast)
    other = None
    for name, values in expected.items():
        gap = _distance(actual[name], values)
        allowed = _TOLERANCES[name] * _distance(before[name], values)
        allowed += torch.finfo(values.dtype).eps * _distance(values, values.new_zeros(()))
        if gap > allowed:
            other = other or outcome(second_plain)
            if gap > allowed + _TIMES_THE_ROUNDING * _distance(other[name], values):
                raise DifferenceError(f"its {name} differ from the plain path's")
    plain()


def _flattened(learner: Learner, with_penalty: bool) -> dict[str, Tensor]:
    stack = learner.stack
    statistics = [stack.weights[name] for name, _ in stack.network.named_buffers()]
    groups = {
        "losses": [learner.totals[:, 0 if with_penalty else 1]],
        "gradients": [slot for optimiser in stack.optimisers for slot in optimiser.slots.values()],
        "statistics": [tensor for tensor in statistics if tensor.is_floating_point()],
        "weights": [optimiser.values for optimiser in stack.optimisers],
    }
    # A member that diverges must not decide for the others of its stack.
    return {
        name: torch.cat([_sample(tensor.flatten()) for tensor in tensors]).nan_to_num_(0, 0, 0)
        for name, tensors in groups.items()
        if tensors
    }


def _sample(values: Tensor) -> Tensor:
    """Whole copies of a large network would not fit beside it. An odd stride meets every column of a matrix."""
    return values[:: len(values) // _MOST_NUMBERS_OF_A_TENSOR | 1]


def _distance(first: Tensor, second: Tensor) -> float:
    return float(torch.linalg.vector_norm(first - second))
