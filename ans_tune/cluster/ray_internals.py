"""Replaces private parts of Ray, for which it has no switch."""

from contextlib import AbstractContextManager
from unittest.mock import patch

import ray

from ans_tune.errors import AnsTuneError

TESTED_RAY = "2.61"


def replaced(owner: object, name: str, value: object) -> AbstractContextManager[object]:
    """Refuses a Ray that lacks the part: it would do, under another name, just what we mean to prevent."""
    if not hasattr(owner, name):
        raise AnsTuneError(
            f"Ray {ray.__version__} has no `{name}`, which ans-tune must replace. Install the Ray that it was "
            f"tested with: pip install 'ray[tune]=={TESTED_RAY}.*'"
        )
    return patch.object(owner, name, value)
