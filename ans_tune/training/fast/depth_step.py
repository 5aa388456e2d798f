"""A step of the depth process on a CPU.

How many layers run differs from step to step, which no tape can follow. So those layers are worked by hand, and
what comes before and after them is left to autograd, and can be recorded.
"""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ans_tune.methods.base import Method
from ans_tune.methods.depth import DepthNetwork
from ans_tune.training.fast import tape
from ans_tune.training.fast.depth_layers import ResidualLayers
from ans_tune.training.learner import Learner
from ans_tune.training.losses import losses_of, mixed


def suits(learner: Learner) -> bool:
    """Of a learner whose layers are dense. A plugin's subclass may compute something else."""
    network = learner.stack.network
    return type(network) is DepthNetwork and network.truncation > 1


def gradient_finder(learner: Learner) -> Callable[[], None]:
    """What stands in for the learner's `find_gradients`. The total that it reports leaves out the KL."""
    network = learner.stack.network
    assert isinstance(network, DepthNetwork)
    layers = ResidualLayers(learner.stack, network, learner.batch_size, learner.streams)
    # The learner will hold the result, and should be freed as soon as its job ends.
    return functools.partial(_find_gradients, weakref.proxy(learner), layers)


def _find_gradients(learner: Learner, layers: ResidualLayers) -> None:
    stack = learner.stack
    first, noise, *targets = stack.each_part(_begin, *learner.next_batch())
    layers.first.copy_(first.detach().mT[:, :, None])
    layers.noise.copy_(noise[: len(layers.noise)].view(layers.noise.shape))
    tape.call_afresh(layers.forward)

    features = layers.features.detach().requires_grad_()
    losses = stack.each(_finish, features, *targets)
    before = {name for name in stack.gradients if name.startswith("blocks.0.")}
    after = stack.gradients.keys() - before - layers.names
    layers.by_features.copy_(stack.differentiate(losses[:, 0], after, also=[features])[0])
    tape.call_afresh(layers.backward)
    # Handing autograd the slopes themselves would make it import sympy, which takes half a second.
    stack.differentiate(first * layers.by_first[:, :, 0].mT.contiguous(), before)
    learner.totals += losses.detach()


def _begin(network: Any, *batch: Tensor) -> tuple[Tensor, ...]:
    inputs, labels, noise, weights = mixed(network, *batch)
    return network.blocks[0](inputs), noise, labels, *([] if weights is None else [weights])


def _finish(network: Method, features: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
    # With the rows last, neither the loss nor the layers have anything to transpose.
    head: Any = network.head
    outputs = torch.addmm(head.bias[:, None], head.weight, features.flatten(1))
    return losses_of(
        network, outputs.unflatten(1, features.shape[1:]).permute(1, 2, 0), None, labels, weights
    )
