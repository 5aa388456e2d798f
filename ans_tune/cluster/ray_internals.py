"""Replaces private parts of Ray, for which it has no switch."""

from contextlib import AbstractContextManager
from unittest.mock import patch

import ray

from ans_tune.errors import AnsTuneError

TESTED_RAY = "2.61"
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


def replaced(owner: object, name: str, value: object) -> AbstractContextManager[object]:
    """Refuses a Ray that lacks the part: it would do, under another name, just what we mean to prevent."""
    if not hasattr(owner, name):
        raise AnsTuneError(
            f"Ray {ray.__version__} has no `{name}`, which ans-tune must replace. Install the Ray that it was "
            f"tested with: pip install 'ray[tune]=={TESTED_RAY}.*'"
        )
    return patch.object(owner, name, value)
