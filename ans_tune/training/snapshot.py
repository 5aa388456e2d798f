"""The checkpoint format: one safetensors file for one trial.

It holds `network.<name>` for each entry of the network's state dictionary and, until the trial's last epoch,
`optimiser.<slot>.<name>`. The schedule and the random stream follow from the epoch, so they need no state.

Version 1 is the same, but never has these:
- With folds, each of those names begins with `fold<k>.`, and `out_of_fold` is the prediction for every validation
  row: rows × classes probabilities, or rows × 2 means and standard deviations.
- With `keep_epoch: best`, `network.` and `out_of_fold` are of the best epoch, and `kept.<metric>` are its scores.
  If training is past that epoch, it goes on from `latest.<name>`.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from ans_tune.checkpoint_header import LOOP_FORMAT, checked_metadata
from ans_tune.encoders.weight_names import as_built
from ans_tune.errors import InputError
from ans_tune.jobs import Checkpoint, Metrics
from ans_tune.training.stack import Stack

FORMAT_KEY, FORMAT_VERSION = LOOP_FORMAT
_GROUPS = ("network.", "optimiser.", "latest.")

Tensors = dict[str, Tensor]


class State(NamedTuple):
    """The first three have an entry for each fold, or a single one."""

    weights: list[Tensors]
    slots: Sequence[Tensors]
    latest: Sequence[Tensors] = ()
    out_of_fold: Tensor | None = None
    kept_scores: Metrics | None = None


def weights_of(stack: Stack) -> Tensors:
    # A layer that is used twice has two names in the state dictionary, and is saved under the first.
    return {name: stack.weights[name] for name in stack.network.state_dict() if name in stack.weights}


def write(state: State, epoch: int) -> Checkpoint:
    is_folded = len(state.weights) > 1
    tensors = {
        f"{f'fold{fold}.' * is_folded}{group}{name}": tensor
        for group, folds in zip(_GROUPS, (state.weights, state.slots, state.latest), strict=True)
        for fold, own in enumerate(folds)
        for name, tensor in own.items()
    }
    if state.out_of_fold is not None:
        tensors["out_of_fold"] = state.out_of_fold
    for name, score in (state.kept_scores or {}).items():
        tensors[f"kept.{name}"] = torch.tensor(score, dtype=torch.float64)
    copies = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
    return Checkpoint(epoch, safetensors.torch.save(copies, {FORMAT_KEY: str(FORMAT_VERSION)}))


def read(checkpoint: Checkpoint) -> State:
    try:
        saved = safetensors.torch.load(checkpoint.content)
    except safetensors.SafetensorError as error:
        raise InputError(f"The trial's weights cannot be read: {error}.") from None
    checked_metadata(checkpoint.content, FORMAT_KEY, FORMAT_VERSION)
    each_fold = (_under(f"fold{fold}.", saved) for fold in itertools.count())
    folds = list(itertools.takewhile(bool, each_fold)) or [saved]
    weights, slots, latest = ([_under(group, own) for own in folds] for group in _GROUPS)
    scores = {name: score.tolist() for name, score in _under("kept.", saved).items()}
    return State(weights, slots, latest, saved.get("out_of_fold"), scores)


def restore_members(stack: Stack, checkpoints: list[Checkpoint], folds: Sequence[int]) -> None:
    """The stack holds these folds of the first trial, then of the next."""
    saved = [(state, fold) for state in map(read, checkpoints) for fold in folds]
    weights = [as_built(stack.network, state.latest[fold] or state.weights[fold]) for state, fold in saved]
    slots = [as_built(stack.network, state.slots[fold]) for state, fold in saved]
    for own, stored in ((weights_of(stack), weights), (stack.slots if slots[0] else {}, slots)):
        for name, tensor in own.items():
            tensor.copy_(torch.stack([entry[name] for entry in stored]))


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
