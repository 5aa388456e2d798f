"""The environment that a worker's process must start with."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ans_tune.secret_variables import secret_names

_DEFAULTS = {
    # Ray would lower a worker's priority by 15, which leaves it 3% of a core that another program wants.
    "RAY_worker_niceness": "0",
    # Some of torch's operations on a GPU would build a Triton kernel, which needs a C compiler and Python's headers.
    "TORCH_DISABLE_NATIVE_JIT": "1",
}
TUNE_SETTINGS = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_FORCE_TRIAL_CLEANUP_S": "5",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_RESULT_BUFFER_LENGTH": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
}
DRIVER_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0"} | TUNE_SETTINGS
_inherited = False


def worker_variables() -> dict[str, str]:
    """A value that the user has set for the driver is kept."""
    return {name: os.environ.get(name, default) for name, default in _DEFAULTS.items()}


def private_ray_settings() -> dict[str, str]:
    """What the driver of a private Ray sets for itself, for as long as that Ray runs."""
    # Workers are killed, and so cannot remove their temporary files. Compiled steps should outlast them.
    compiled = Path(tempfile.gettempdir(), f"torchinductor_{os.getuid()}")
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "TORCHINDUCTOR_CACHE_DIR": os.environ.get("TORCHINDUCTOR_CACHE_DIR", str(compiled)),
    }


def private_ray_variables() -> dict[str, str]:
    """All that a private Ray's workers inherit from us, and that is known before it starts."""
    return DRIVER_SETTINGS | private_ray_settings() | worker_variables()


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
