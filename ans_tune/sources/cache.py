"""Where downloaded data sets, and data given from Python, are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("ANS_TUNE_DATA") or "~/.cache/ans-tune/data").expanduser()
