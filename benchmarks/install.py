"""The install behind `make demo`, against pip's install of all that the tests need. The aim is half the time.

    python benchmarks/install.py [--only make]

Each goes into a new copy of the repository in TMPDIR, with empty caches, and is deleted afterwards. It needs 8 GB.
Then the demo's two commands run twice, on a study of one trial. pip compiles all bytecode as it installs, and
`make demo` leaves that to the first import. So what the first round takes beyond the second is added to each install.
With --prefix, those commands run under another, such as one that takes the network away.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
PYTHON = Path(sys.base_prefix, "bin/python3")
INSTALLS = {
    "make": [["make", "--silent", f"PYTHON={PYTHON}", ".venv/runnable"]],
    "pip": [
        [PYTHON, "-m", "venv", ".venv"],
        [".venv/bin/python", "-m", "pip", "install", "--quiet", "-e", ".[dev]"],
    ],
}


def seconds_of(commands: list[list], folder: Path) -> np.ndarray:
    """On the clock, and of the processor."""
    caches = {"PIP_CACHE_DIR": str(folder / "build/pip"), "UV_CACHE_DIR": str(folder / "build/uv")}
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    before = os.times()
    for command in commands:
        ended = subprocess.run(command, cwd=folder, env=environment | caches, capture_output=True, text=True)
        if ended.returncode:
            sys.exit(ended.stderr)
    _, _, user, system, clock = np.subtract(os.times(), before)
    return np.array([clock, user + system])


def demo(name: str, prefix: list[str]) -> list[list]:
    steps = [f"run quickstart --name {name} --trials 1", f"report {name} -o {name}.html"]
    return [[*prefix, ".venv/bin/ans-tune", *step.split()] for step in steps]


def measure(name: str, prefix: list[str]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "clone")
        shutil.copytree(
            ROOT, folder, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache", "__pycache__", "build")
        )
        install = seconds_of(INSTALLS[name], folder)
        size = sum(file.lstat().st_size for file in (folder / ".venv").rglob("*")) / 1e9
        first_use = seconds_of(demo("first", prefix), folder) - seconds_of(demo("second", prefix), folder)
    for words, (clock, processor) in {f"install, {size:.1f} GB": install, "first use": first_use}.items():
        print(f"{name:<6}{words:<18}{clock:>7.1f} s{processor:>7.1f} s of the processor", flush=True)
    return install + first_use


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=INSTALLS)
    parser.add_argument("--prefix", type=shlex.split, default=[])
    options = parser.parse_args()
    totals = {name: measure(name, options.prefix) for name in INSTALLS if options.only in (None, name)}
    if not options.only:
        print(
            "make / pip: {:.2f} on the clock, {:.2f} of the processor".format(*totals["make"] / totals["pip"])
        )


if __name__ == "__main__":
    main()
