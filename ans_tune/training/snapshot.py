"""The checkpoint format: one safetensors file for one trial.

It holds `network.<name>` for each entry of the network's state dictionary and, until the trial's last epoch,
`optimiser.<slot>.<name>`. The schedule and the random stream follow from the epoch, so they need no state.
"""

import safetensors.torch
import torch

from ans_tune.errors import InputError
from ans_tune.jobs import Checkpoint
from ans_tune.training.stack import Stack

FORMAT_VERSION = 1


def _tensors(stack: Stack, *, with_optimiser: bool) -> dict[str, torch.Tensor]:
    # A layer that is used twice has two names in the state dictionary, and is saved under the first.
    saved = [name for name in stack.network.state_dict() if name in stack.weights]
    tensors = {f"network.{name}": stack.weights[name] for name in saved}
    if with_optimiser:
        tensors |= {f"optimiser.{name}": slot for name, slot in stack.slots.items()}
    return tensors


def save_members(stack: Stack, indices: list[int], epoch: int, *, with_optimiser: bool) -> list[Checkpoint]:
    tensors = {name: tensor.cpu() for name, tensor in _tensors(stack, with_optimiser=with_optimiser).items()}
    metadata = {"ans_tune_checkpoint": str(FORMAT_VERSION)}
    members = (
        {name: tensor[index].clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
        for index in indices
    )
    return [Checkpoint(epoch, safetensors.torch.save(member, metadata)) for member in members]


def network_weights(checkpoint: Checkpoint) -> dict[str, torch.Tensor]:
    try:
        saved = safetensors.torch.load(checkpoint.content)
    except safetensors.SafetensorError as error:
        raise InputError(f"The trial's weights cannot be read: {error}.") from None
    return {name.removeprefix("network."): saved[name] for name in saved if name.startswith("network.")}


def restore_members(stack: Stack, checkpoints: list[Checkpoint]) -> None:
    saved = [safetensors.torch.load(checkpoint.content) for checkpoint in checkpoints]
    with_optimiser = any(name.startswith("optimiser.") for name in saved[0])
    for name, tensor in _tensors(stack, with_optimiser=with_optimiser).items():
        tensor.copy_(torch.stack([member[name] for member in saved]))
