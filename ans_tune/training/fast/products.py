"""Matrix products on a CPU, by whichever of torch's two libraries is the quicker.

torch multiplies through MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it, and is then
twice as fast, but takes longer to begin. The choice rests on sizes and never on a clock, so a run repeats.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

_LEAST_MULTIPLICATIONS = 1_500_000
# oneDNN first copies a transposed left matrix, which fewer columns on the right do not repay.
_LEAST_COLUMNS_AFTER_A_COPY = 64


@functools.cache
def has_quicker_library() -> bool:
    processor = Path("/proc/cpuinfo")
    return (
        torch.backends.mkl.is_available()
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and processor.exists()
        and "AuthenticAMD" in processor.read_text()
    )


def is_large(multiplications: int, dtype: torch.dtype) -> bool:
    """Whether a product of this size goes to oneDNN, which rounds differently."""
    return multiplications >= _LEAST_MULTIPLICATIONS and dtype == torch.float32 and has_quicker_library()


def suits_onednn(left: Tensor, right: Tensor) -> bool:
    """Of two matrices, or two stacks of them. With gaps in `right`, oneDNN would be far slower."""
    if not is_large(left.shape[-2] * left.shape[-1] * right.shape[-1], left.dtype):
        return False
    is_shared = left.dim() == 3 and left.stride(0) == 0
    if left.stride(-1) != 1 and not is_shared and right.shape[-1] < _LEAST_COLUMNS_AFTER_A_COPY:
        return False
    matrix = right if right.dim() == 2 else right[0]
    return matrix.is_contiguous() or matrix.T.is_contiguous()


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """The product of two matrices."""
    return _onednn(left, right.T) if suits_onednn(left, right) else left @ right


def bind(out: Tensor, left: Tensor, right: Tensor, added: Tensor | None = None) -> Callable[[], Any]:
    """A function that writes `left @ right + added` into `out`. They are matrices, or stacks of them."""
    if out.dim() == 3 and len(out) == 1:
        return bind(out[0], left[0], right[0], None if added is None else added.expand_as(out)[0])
    if suits_onednn(left, right):
        return _bind_onednn(out, left, right, added)
    if out.dim() == 2:
        if added is None:
            return functools.partial(torch.mm, left, right, out=out)
        return functools.partial(torch.addmm, added, left, right, out=out)
    if added is not None:
        return functools.partial(torch.baddbmm, added, left, right, out=out)
    if out.is_contiguous():
        return functools.partial(torch.bmm, left, right, out=out)
    # torch multiplies a stack in one call only if the results lie in one piece.
    if out.stride(-1) != 1:
        out, left, right = out.mT, right.mT, left.mT
    return lambda: out.copy_(torch.bmm(left, right))


def _bind_onednn(out: Tensor, left: Tensor, right: Tensor, added: Tensor | None) -> Callable[[], None]:
    if out.stride(-1) != 1 and suits_onednn(right.mT, left.mT):
        return _bind_onednn(out.mT, right.mT, left.mT, None if added is None else added.expand_as(out).mT)
    if out.dim() == 2:
        out, left, right = out[None], left[None], right[None]
    terms = [None] * len(out) if added is None else added.expand_as(out).unbind()
    members = list(zip(out, left, right.mT, terms, strict=True))
    is_shared = left.stride(0) == 0

    def run() -> None:
        shared = members[0][1].contiguous() if is_shared else None
        for place, own, weights, term in members:
            product = _onednn(own if shared is None else shared, weights)
            if term is None:
                place.copy_(product)
            else:
                torch.add(product, term, out=place)

    return run


def _onednn(inputs: Tensor, weights: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weights, None, "none", [], "")
