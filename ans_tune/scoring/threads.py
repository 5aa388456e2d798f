"""Limits on the threads of a driver's own arithmetic.

Each library's idle threads spin. On small arrays, or beside busy workers, they mostly keep one another from the cores.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def one_blas_thread() -> contextlib.AbstractContextManager[Any]:
    """For numpy and scipy, which must both have been imported."""
    return _libraries().limit(limits=1, user_api="blas")


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
