"""The objects that a function passes to `trial.epochs`, and whether they are all that its loop carries along."""

from collections.abc import Mapping
from types import FrameType
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from torch.utils.data import DataLoader

from ans_tune.functions import state, torch_state


class LoopState:
    """`frame` is the caller's. Its variables show state that was not passed, and objects that were replaced."""

    def __init__(self, objects: dict[str, Any], frame: FrameType | None) -> None:
        self._objects, self._frame = objects, frame
        variables = self._locals()
        self._numbers = {name: value for name, value in variables.items() if isinstance(value, int | float)}
        for counter in ("epoch", "_"):  # The loop sets these itself.
            self._numbers.pop(counter, None)
        self._variables = {}
        for name, thing in objects.items():
            holders = [variable for variable, value in variables.items() if value is thing]
            if holders and thing is not None:
                self._variables[name] = name if name in holders else holders[0]

    def __bool__(self) -> bool:
        return any(thing is not None for thing in self._objects.values())

    def for_export(self) -> dict[str, Any]:
        objects = self._objects | self._replaced()
        wrappers = {name: torch_state.wrappers_of(thing) for name, thing in objects.items()}
        return {name: state.capture(name, thing) for name, thing in objects.items()} | {
            state.WRAPPERS: wrappers
        }

    def for_going_on(self) -> dict[str, Any]:
        return self.for_export() | {state.TORCH: torch_state.capture(self._objects)}

    def restore(self, saved: dict[str, Any]) -> None:
        if (names := {name for name in saved if name.isidentifier()}) != self._objects.keys():
            raise state.StateError(f"it holds {sorted(names)}")
        more = saved.get(state.TORCH)  # Format 1 has none.
        for name, thing in self._objects.items():
            if not isinstance(thing, Optimizer | LRScheduler):
                state.restore(thing, saved[name])
        if more:
            torch_state.restore_groups(self._objects, more)
        for kind in (Optimizer, LRScheduler):
            for name, thing in self._objects.items():
                if isinstance(thing, kind):
                    state.restore(thing, saved[name])
        if more:
            torch_state.restore(self._objects, more)

    def mark(self) -> list[torch.Tensor]:
        """The sum of each weight, by which `is_at` tells that none has been trained since."""
        return [tensor.detach().sum() for _, tensor in torch_state.tensors_of(self._objects)]

    def is_at(self, mark: list[torch.Tensor]) -> bool:
        now = self.mark()
        return bool(now) and len(now) == len(mark) and all(map(torch.equal, now, mark))

    def obstacle(self) -> str | None:
        """Why a trial would not go on from here as if it had never stopped."""
        if name := next(iter(self._replaced()), None):
            return f"`{self._variables[name]}` is replaced in the loop. Change it in place"
        for name, value in self._locals().items():
            if (
                name in self._numbers
                and value is not self._numbers[name]
                and _differ(value, self._numbers[name])
            ):
                return f"`{name}` changes in the loop. Keep it in a dict, and pass that to trial.epochs()"
            if isinstance(value, DataLoader) and value.persistent_workers:
                return f"`{name}` has persistent workers, whose random state cannot be saved"
            if isinstance(value, DataLoader) and value.generator and not self._holds(value.generator):
                return f"the generator of `{name}` is not passed to trial.epochs()"
            if _changes_in_training(value) and not self._holds(value):
                return f"`{name}` is not passed to trial.epochs()"
        return None

    def _locals(self) -> Mapping[str, Any]:
        return self._frame.f_locals if self._frame else {}

    def _holds(self, value: Any) -> bool:
        """A passed object may hold it, as a chain of schedulers does, or a class of the user's own."""
        things = [*self._objects.values(), torch.default_generator]
        for thing in self._objects.values():
            if not isinstance(thing, LRScheduler) or not isinstance(value, Optimizer):
                for part in getattr(thing, "__dict__", {}).values():
                    things += part if isinstance(part, list | tuple) else [part]
        return any(thing is value for thing in things)

    def _replaced(self) -> dict[str, Any]:
        """What the variables hold now, where that is another object of a like kind."""
        variables, replaced = self._locals(), {}
        for name, variable in self._variables.items():
            old = self._objects[name]
            kinds = (torch.nn.Module, torch.Tensor, Optimizer, LRScheduler, type(old))
            kind = next(kind for kind in kinds if isinstance(old, kind))
            if isinstance(new := variables.get(variable), kind) and new is not old:
                replaced[name] = new
        return replaced


def _differ(value: Any, number: float) -> bool:
    return not isinstance(value, int | float) or value != number


def _changes_in_training(value: Any) -> bool:
    if isinstance(value, torch.optim.SGD):  # The plain one has no state.
        return any(value.state.values())
    if isinstance(value, torch.amp.GradScaler):
        return value.is_enabled()
    return isinstance(value, Optimizer | LRScheduler)
