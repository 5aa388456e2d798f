"""Validation of dense networks on a CPU, where the products are large enough to be worth choosing."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from ans_tune.models.batch_norm import EPSILON
from ans_tune.training.device import DeviceData
from ans_tune.training.fast import depth_step, products
from ans_tune.training.fast.depth_layers import leak_of
from ans_tune.training.fast.kernels import Call, is_large_product
from ans_tune.training.learner import Learner
from ans_tune.training.stack import Stack

_MOST_FEATURES_OF_A_DRAW, _MOST_OUTPUTS = 2**17, 2**22
# Draws that go one by one need so many multiplications in a layer to gain on those that go together.
_LEAST_WORK_OF_A_DRAW = 2**20
# Looking at every operation costs as much as oneDNN saves on so many of its smallest products.
_TIMES_A_LARGE_PRODUCT = 40


def choose(learner: Learner, data: DeviceData) -> None:
    """Give the learner the quickest way to examine a batch of its held-out rows."""
    stack, rows = learner.stack, len(data.validation_labels) // data.fold_count
    network: Any = stack.network
    if depth_step.suits(learner):
        outputs = stack.size * network.prediction_draws * network.outputs
        at_once = min(rows, _MOST_FEATURES_OF_A_DRAW // network.width, _MOST_OUTPUTS // outputs)
        if at_once * network.width**2 >= _LEAST_WORK_OF_A_DRAW:
            learner.examine_batch, learner.least_rows_to_examine = _by_kept_units, at_once
    elif products.is_large(
        stack.largest_parameter * rows // _TIMES_A_LARGE_PRODUCT, learner.arithmetic.dtype
    ):
        learner.examine_batch = _with_quicker_products


class _QuickerProducts(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first call imports the compiler, which takes seconds.

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not is_large_product(Call(operation, args, kwargs or {}, [])):
            return operation(*args, **(kwargs or {}))
        *added, left, right = args
        out = left.new_empty(*left.shape[:-1], right.shape[-1])
        products.bind(out, left, right, *added)()
        return out


def _with_quicker_products(stack: Stack, inputs: Tensor, structures: Tensor) -> Tensor:
    with _QuickerProducts():
        return stack.each(type(stack.network).examine, inputs, structures)


def _by_kept_units(stack: Stack, inputs: Tensor, structures: Tensor) -> Tensor:
    """The depth process's members × draws × rows × outputs. Under a hard mask only the kept units are computed."""
    with _QuickerProducts():
        firsts = stack.each(lambda network, rows: network.blocks[0](rows), inputs)
    outputs = firsts.new_empty(stack.size, structures.shape[2], stack.network.outputs, firsts.shape[1])
    for member, (first, masks) in enumerate(zip(firsts, structures, strict=True)):
        weights = {name: one[member] for name, one in stack.weights.items()}
        _run_draws(weights, first, masks, outputs[member], leak_of(stack.network))
    return outputs.mT


def _run_draws(
    weights: dict[str, Tensor], first: Tensor, masks: Tensor, outputs: Tensor, leak: float
) -> None:
    """Features lie as units × rows, so that a choice of units is a choice of whole lines."""
    layers = [_layer(weights, f"blocks.{layer}") for layer in range(1, len(masks))]
    first = first.T.contiguous()
    features = torch.empty_like(first)
    for draw, out in zip(masks.unbind(1), outputs, strict=True):
        torch.mul(first, draw[0, :, None], out=features)
        for (matrix, by_unit), mask in zip(layers, draw[1:].numpy(), strict=True):
            if len(kept := torch.from_numpy(mask.nonzero()[0])):
                bias, scale, shift = by_unit.index_select(1, kept).unbind()
                change = products.multiply(matrix.index_select(0, kept), features).add_(bias)
                features.index_add_(0, kept, functional.leaky_relu_(change, leak).mul_(scale).add_(shift))
        torch.add(products.multiply(weights["head.weight"], features), weights["head.bias"][:, None], out=out)


def _layer(weights: dict[str, Tensor], block: str) -> tuple[Tensor, Tensor]:
    """Its matrix, and the bias with batch norm's scale and shift."""
    scale = weights[f"{block}.2.weight"] * torch.rsqrt(weights[f"{block}.2.running_var"] + EPSILON)
    shift = weights[f"{block}.2.bias"] - weights[f"{block}.2.running_mean"] * scale
    by_unit = torch.stack([weights[f"{block}.0.bias"], scale, shift])[..., None]
    return weights[f"{block}.0.weight"].contiguous(), by_unit
