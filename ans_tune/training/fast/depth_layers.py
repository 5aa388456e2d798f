"""The depth process's dense residual layers on a CPU, forwards and backwards, without autograd.

Features lie as members × units × draws × rows. Batch norm over the pooled draws, followed by a mask for
each draw, is then one group norm: a unit is a group, and its draws are channels with scales of their own.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ans_tune.methods.depth import DepthNetwork
from ans_tune.models.batch_norm import EPSILON, MOMENTUM
from ans_tune.training.fast import products
from ans_tune.training.fast.depth_masks import Masks
from ans_tune.training.stack import Stack

_NORM_BACKWARD = torch.ops.aten.native_group_norm_backward.default._op
_LEAK_BACKWARD = torch.ops.aten.leaky_relu_backward.grad_input._op


class ResidualLayers:
    """All between the first block and the head, for a stack. Only the layers that some draw reaches are run.

    `forward` reads `first` and `noise`, and writes `features`. `backward` reads `by_features`, and writes
    `by_first` and the gradients of the parameters in `names`.
    """

    def __init__(self, stack: Stack, network: DepthNetwork, rows: int, streams: int) -> None:
        members, width, draws, count = stack.size, network.width, network.draws, network.truncation - 1
        new = stack.weights["raw_sticks"].new_empty
        self.noise = new(streams, count + 1, draws, network.noise_size(rows) // (draws * (count + 1)))
        self.first, self.by_first = new(members, width, 1, rows), new(members, width, 1, rows)
        self.features, self.by_features = new(members, width, draws, rows), new(members, width, draws, rows)
        self._leak = leak_of(network)
        self._masks = Masks(stack, self.noise, network.training_rows)

        def named(*parts: str) -> list[str]:
            return [f"blocks.{layer + 1}.{part}" for part in parts for layer in range(count)]

        parts = ("0.weight", "0.bias", "2.weight", "2.bias")
        self.names = {"raw_sticks", *named(*parts)}
        weights, biases, scales, shifts = (_by_layer(stack.weights, named(part)) for part in parts)
        self._gradients = [_by_layer(stack.gradients, named(part)) for part in parts]
        self._affine = scales[:, :, None].numpy(), shifts[:, :, None].numpy()
        self._by_affine = self._gradients[2].numpy(), self._gradients[3].numpy()
        running = stack.join_buffers(named("2.running_mean", "2.running_var"))
        self._running = running.view(2, count, members, width).numpy()

        self._first_mask = new(members, width, draws, 1)
        self._masked = new(2, count, members, width, draws)
        self._sizes = 1, members * width * draws, rows, members * width
        self._inputs, self._activations = (
            new(count + 1, *self.features.shape),
            new(count, *self.features.shape),
        )
        self._by_linear = new(self.features.shape)
        self._by_channel = [
            (
                self._activations[layer].view(self._sizes[:3]),
                *(one.view(-1) for one in self._masked[:, layer]),
            )
            for layer in range(count)
        ]
        inputs, activations = self._inputs.flatten(-2), self._activations.flatten(-2)
        by_linear, by_features = self._by_linear.flatten(-2), self.by_features.flatten(-2)
        self._each_input = self._inputs.view(-1, *self._sizes[:3]).unbind()
        self._linear = [
            products.bind(activations[layer], weights[layer], inputs[layer], biases[layer, ..., None])
            for layer in range(count)
        ]
        self._linear_backward = [
            (
                products.bind(self._gradients[0][layer], by_linear, inputs[layer].mT),
                lambda out=self._gradients[1][layer]: torch.sum(by_linear, -1, out=out),
                products.bind(by_features, weights[layer].mT, by_linear, by_features),
            )
            for layer in range(count)
        ]

    @np.errstate(all="ignore")  # A member may diverge, which its scores will show.
    def forward(self) -> None:
        self._drawn, reached = self._masks.draw()
        count = len(reached) - 1
        self._first_mask.numpy()[..., 0] = self._drawn[0].mT
        for own, masked in zip(self._affine, self._masked.numpy(), strict=True):
            masked[:count] = (own[:count] * self._drawn[1:]).mT
        torch.mul(self.first, self._first_mask, out=self._inputs[0])
        self._moments: list[list[Tensor]] = []
        for layer in range(count):
            activations, scales, shifts = self._by_channel[layer]
            self._linear[layer]()
            functional.leaky_relu_(activations, self._leak)
            change, *moments = torch.native_group_norm(activations, scales, shifts, *self._sizes, EPSILON)
            torch.add(self._each_input[layer], change, out=self._each_input[layer + 1])
            self._moments.append(moments)
        self.features.copy_(self._inputs[count])
        if count:
            running = self._running[:, :count]
            batch, pooled = _paired(self._moments).reshape(running.shape), self.features[0, 0].numel()
            batch[1] = np.maximum(1 / np.square(batch[1]) - EPSILON, 0) * (pooled / (pooled - 1))
            running += (batch - running) * (MOMENTUM * reached[1:, :, None])

    @np.errstate(all="ignore")
    def backward(self) -> None:
        count, by_masked = len(self._moments), []
        by_features, by_linear = self.by_features.view(self._sizes[:3]), self._by_linear.view(self._sizes[:3])
        for layer in reversed(range(count)):
            activations, scales, _ = self._by_channel[layer]
            by_activations, *own = _NORM_BACKWARD(
                by_features, activations, *self._moments[layer], scales, *self._sizes, (True, True, True)
            )
            _LEAK_BACKWARD(by_activations, activations, self._leak, True, grad_input=by_linear)
            for kernel in self._linear_backward[layer]:
                kernel()
            by_masked.append(own)
        torch.sum(self.by_features * self._first_mask, 2, keepdim=True, out=self.by_first)
        by_mask = np.zeros_like(self._drawn)
        by_mask[0] = (self.by_features * self.first).sum(-1).numpy().mT
        if count:
            pair = np.ascontiguousarray(
                _paired(by_masked[::-1]).reshape(2, count, *self._masked.shape[2:]).mT
            )
            for by_own, own, gradient in zip(pair, self._affine, self._by_affine, strict=True):
                by_mask[1:] += by_own * own[:count]
                (by_own * self._drawn[1:]).sum(2, out=gradient[:count])
        if count < len(self._linear):
            for gradients in self._gradients:
                gradients.numpy()[count:] = 0
        self._masks.differentiate(by_mask)


def leak_of(network: nn.Module) -> float:
    return network.get_submodule("blocks.1.1").negative_slope  # type: ignore[return-value]


def _paired(by_layer: list[list[Tensor]]) -> np.ndarray:
    """Each layer's first tensor, and then each layer's second, in one array."""
    return torch.cat([pair[side] for side in (0, 1) for pair in by_layer]).numpy()


def _by_layer(tensors: dict[str, Tensor], names: list[str]) -> Tensor:
    """One view of a parameter of every layer. The layers are alike, so they lie evenly in the stack's matrix."""
    first, last = tensors[names[0]], tensors[names[-1]]
    stride = int(last.storage_offset() - first.storage_offset()) // max(1, len(names) - 1)
    return first.as_strided((len(names), *first.shape), (stride, *first.stride()))
