"""The call that examines this machine."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ans_tune.machine_check import Diagnosis


def doctor() -> "Diagnosis":
    """Prove this machine's devices and fast paths. The result has `versions`, `devices`, `checks` and `passed`."""
    from ans_tune.machine_check import diagnose

    return diagnose()
