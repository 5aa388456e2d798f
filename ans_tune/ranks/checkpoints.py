"""One checkpoint for all ranks: that of rank 0, with whatever differs in the others, such as their generators.

Whoever knows nothing of ranks reads it as rank 0's.
"""

from collections.abc import Sequence

import safetensors.torch
import torch

from ans_tune.checkpoint_header import FUNCTION_FORMAT, checked_metadata

_FORMAT = "ans_tune_ranks", 1


def joined(first: bytes, others: Sequence[bytes | None]) -> bytes:
    tensors = safetensors.torch.load(first)
    metadata = checked_metadata(first, *FUNCTION_FORMAT) | {_FORMAT[0]: str(_FORMAT[1])}
    for rank, content in enumerate(others, 1):
        if content:
            metadata[_prefix(rank)] = checked_metadata(content, *FUNCTION_FORMAT)["structure"]
            for name, tensor in safetensors.torch.load(content).items():
                if name not in tensors or not _is_same(tensor, tensors[name]):
                    tensors[_prefix(rank) + name] = tensor
    return safetensors.torch.save(tensors, metadata)


def holds_all(content: bytes, world_size: int) -> bool:
    """A rank saves nothing if its state cannot be restored."""
    metadata = checked_metadata(content, *_FORMAT)
    return all(_prefix(rank) in metadata for rank in range(1, world_size))


def of_rank(content: bytes, rank: int) -> bytes:
    metadata, prefix = checked_metadata(content, *_FORMAT), _prefix(rank)
    tensors = safetensors.torch.load(content)
    own = {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}
    return safetensors.torch.save(tensors | own, metadata | {"structure": metadata[prefix]})


def _prefix(rank: int) -> str:
    return f"(rank {rank})"


def _is_same(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one.dtype == other.dtype and torch.equal(one, other)
