"""Whether LightGBM can be loaded. Its wheels leave out the OpenMP library that they need."""

import functools
import importlib.util
import subprocess
import sys
from pathlib import Path

from ans_tune.errors import AnsTuneError
from ans_tune.secret_variables import without_secrets

_LOAD = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"


def require_lightgbm() -> None:
    package = importlib.util.find_spec("lightgbm")
    folders = (package and package.submodule_search_locations) or ()
    libraries = [library for folder in folders for library in Path(folder).glob("lib/lib_lightgbm.*")]
    if cause := next(filter(None, map(_why_unloadable, libraries)), None):
        cure = "brew install libomp" if sys.platform == "darwin" else "apt install libgomp1"
        raise AnsTuneError(
            "LightGBM cannot be loaded, and boosted trees and a regression's intervals need it. "
            f"Install OpenMP, as with `{cure}`, and try again.\n{cause}"
        )


@functools.cache
def _why_unloadable(library: Path) -> str | None:
    """In a process of its own: importing the package takes seconds, and torch's OpenMP must be loaded first."""
    tried = subprocess.run(
        [sys.executable, "-IS", "-c", _LOAD, library], capture_output=True, text=True, env=without_secrets()
    )
    return next((line[:300] for line in tried.stderr.splitlines() if line.startswith("OSError")), None)
