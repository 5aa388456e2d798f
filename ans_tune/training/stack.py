"""Networks of one shape, run as one. A stack of one is the plain network, with no `vmap` in its way."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ans_tune.methods.base import Method
from ans_tune.models.batch_norm import BatchNorm
from ans_tune.training.optimisers import BETA_2, Optimiser, Rates, build_optimiser

_ALIGNMENT = 16


class Stack:
    """Holds the members' parameters as views of one members × weights matrix for each learning rate.

    Every tensor in `weights`, `gradients` and `slots` has one leading entry for each member.
    """

    def __init__(self, networks: list[Method], settings: Sequence[Mapping[str, Any]], steps: int) -> None:
        self.network, self.size = networks[0], len(networks)
        self.weights: dict[str, Tensor] = {}
        self.slots: dict[str, Tensor] = {}
        self.optimisers: list[Optimiser] = []
        self.gradients: dict[str, Tensor] = {}
        parameters = [dict(network.named_parameters()) for network in networks]
        frozen = {name: one[None] for name, one in parameters[0].items() if not one.requires_grad}
        for names, rates in self._groups(settings):
            values = parameters[0][names[0]].new_zeros(self.size, sum(_room(parameters[0][n]) for n in names))
            self._add_group(
                build_optimiser(settings[0]["optimizer"], values, rates, steps), names, parameters
            )

        if self.size == 1:
            self._leaves: dict[str, Tensor] = {name: parameters[0][name] for name in self.weights}
            for name, leaf in self._leaves.items():
                leaf.data = self.weights[name][0]
            self._by_leaf = {name: gradient[0] for name, gradient in self.gradients.items()}
            self.weights |= frozen | {name: buffer[None] for name, buffer in self.network.named_buffers()}
            return
        self._leaves = {name: view.detach().requires_grad_() for name, view in self.weights.items()}
        self._by_leaf = self.gradients
        shared = dict(_shared_buffers(self.network))
        for name, _ in self.network.named_buffers():
            if name not in shared:
                self.weights[name] = torch.stack([network.get_buffer(name) for network in networks])
        self._state = self.weights | self._leaves
        self.weights |= {name: torch.stack([buffer] * self.size) for name, buffer in shared.items()}
        self._places = [
            (vars(self.network.get_submodule(module)), attribute)
            for module, _, attribute in (name.rpartition(".") for name in self._state)
        ]
        for module in self.network.modules():
            if isinstance(module, BatchNorm):
                module.written_out = True

    @property
    def largest_parameter(self) -> int:
        return max(math.prod(gradient.shape[1:]) for gradient in self.gradients.values())

    def follow_buffers(self) -> None:
        """Find the buffers of a lone network again, in case it has replaced them instead of changing them."""
        self.weights |= {name: buffer.detach()[None] for name, buffer in self.network.named_buffers()}

    def join_buffers(self, names: list[str]) -> Tensor:
        """Move buffers of one shape into one tensor, through which they can all be changed at once."""
        joined = torch.stack([self.weights[name] for name in names])
        for name, own in zip(names, joined, strict=True):
            self.weights[name] = own
            if self.size == 1:
                self.network.get_buffer(name).data = own[0]
            else:
                self._state[name] = own
        return joined

    def add_slots(self, **matrices: Tensor) -> None:
        """Further state for the first optimiser's weights, laid out like its values."""
        for name, view in self.weights.items():
            if view.untyped_storage().data_ptr() == self.optimisers[0].values.data_ptr():
                for slot, matrix in matrices.items():
                    self.slots[f"{slot}.{name}"] = _view(matrix, int(view.storage_offset()), view[0])

    def each(self, function: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
        """`function(network, *arguments)` for every member, stacked.

        An argument has one leading entry for each member, or a single one that they all share.
        """
        return self.each_part(lambda *given: (function(*given),), *arguments)[0]

    def each_part(
        self, function: Callable[..., tuple[Tensor, ...]], *arguments: Tensor
    ) -> tuple[Tensor, ...]:
        """`each`, for a function with several results."""
        if self.size == 1:
            # The gradient of an index is a copy, where that of `squeeze` is a view.
            parts = function(self.network, *(argument.squeeze(0) for argument in arguments))
            return tuple(part[None] for part in parts)

        def one(*tensors: Tensor) -> tuple[Tensor, ...]:
            # Plain attributes shadow a module's own tensors. `functional_call` does the same, slowly.
            for (attributes, name), tensor in zip(self._places, tensors, strict=False):
                attributes[name] = tensor
            try:
                return function(self.network, *tensors[len(self._places) :])
            finally:
                for attributes, name in self._places:
                    del attributes[name]

        spread = (argument.expand(self.size, *argument.shape[1:]) for argument in arguments)
        return torch.vmap(one)(*self._state.values(), *spread)

    def differentiate(
        self,
        results: Tensor,
        names: Collection[str] | None = None,
        *,
        also: Sequence[Tensor] = (),
    ) -> tuple[Tensor, ...]:
        """Write the gradients of the results' sum, which hands each member its own, since they share no weights.

        It may be for some `names` only. Returns the gradients of `also`.
        """
        chosen = [name for name in self._leaves if names is None or name in names]
        leaves = [*(self._leaves[name] for name in chosen), *also]
        found = torch.autograd.grad(results.sum(), leaves, allow_unused=True)
        pairs = [(self._by_leaf[name], one) for name, one in zip(chosen, found, strict=False)]
        if used := [pair for pair in pairs if pair[1] is not None]:
            torch._foreach_copy_([place for place, _ in used], [one for _, one in used])
        if unused := [place for place, one in pairs if one is None]:
            torch._foreach_zero_(unused)
        return found[len(chosen) :]

    def descend(self) -> None:
        for optimiser in self.optimisers:
            optimiser.step()

    def _groups(self, settings: Sequence[Mapping[str, Any]]) -> Iterator[tuple[list[str], list[Rates]]]:
        shared = [
            Rates(own["lr"], own["weight_decay"], own.get("momentum", 0.0), own.get("beta2", BETA_2))
            for own in settings
        ]
        special = [self.network.own_learning_rates(own) for own in settings]
        trained = [name for name, parameter in self.network.named_parameters() if parameter.requires_grad]
        pretrained = [name for name in trained if hasattr(self.network.get_parameter(name), "is_pretrained")]
        yield [name for name in trained if name not in special[0] and name not in pretrained], shared
        if pretrained:
            slower = (
                rates._replace(lr=own["backbone_lr"]) for own, rates in zip(settings, shared, strict=True)
            )
            yield pretrained, list(slower)
        for name in special[0]:
            yield (
                [name],
                [
                    rates._replace(lr=own[name], weight_decay=0.0)
                    for own, rates in zip(special, shared, strict=True)
                ],
            )

    def _add_group(
        self, optimiser: Optimiser, names: list[str], parameters: list[dict[str, nn.Parameter]]
    ) -> None:
        self.optimisers.append(optimiser)
        start = 0
        for name in names:
            like: Tensor = parameters[0][name]
            if self.size > 1 and like.dim() == 2:
                # Under `vmap` a linear layer's gradient arrives transposed, and is copied faster as it lies.
                like = like.new_empty(like.shape[::-1]).T
            self.weights[name] = _view(optimiser.values, start, like)
            self.weights[name].copy_(torch.stack([member[name].detach() for member in parameters]))
            self.gradients[name] = _view(optimiser.gradients, start, like)
            self.slots |= {
                f"{slot}.{name}": _view(matrix, start, like) for slot, matrix in optimiser.slots.items()
            }
            start += _room(like)


def _shared_buffers(network: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Those that follow from the data alone. As indices, they are far quicker if `vmap` does not see them."""
    for path, module in network.named_modules():
        for name in getattr(module, "same_in_a_stack", ()):
            yield f"{path}.{name}", module.get_buffer(name)


def _room(parameter: Tensor) -> int:
    """The columns that a parameter takes, so that the next one starts where vector kernels expect it."""
    return math.ceil(parameter.numel() / _ALIGNMENT) * _ALIGNMENT


def _view(matrix: Tensor, start: int, like: Tensor) -> Tensor:
    """The columns from `start`, in the shape and memory layout (such as channels-last) of `like`."""
    return matrix.as_strided((len(matrix), *like.shape), (matrix.stride(0), *like.stride()), start)
