"""The environment that a worker's process must start with."""

import contextlib
import os
from collections.abc import Iterator

from ans_tune.secret_variables import secret_names

_DEFAULTS = {
    # Ray would lower a worker's priority by 15, which leaves it 3% of a core that another program wants.
    "RAY_worker_niceness": "0",
    # Some of torch's operations on a GPU would build a Triton kernel, which needs a C compiler and Python's headers.
    "TORCH_DISABLE_NATIVE_JIT": "1",
}
_inherited = False


def worker_variables() -> dict[str, str]:
    """A value that the user has set for the driver is kept."""
    return {name: os.environ.get(name, default) for name, default in _DEFAULTS.items()}


@contextlib.contextmanager
def inherited_by_workers() -> Iterator[None]:
    """Meanwhile the Ray in use is a private one, which was started with those variables and without secrets."""
    global _inherited
    _inherited = True
    try:
        yield
    finally:
        _inherited = False


def variables_to_send() -> dict[str, str]:
    """For a worker's runtime environment. A private Ray gets none: with any, it cannot use its prestarted workers."""
    return {} if _inherited else worker_variables() | dict.fromkeys(secret_names(), "")
