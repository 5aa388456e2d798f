"""The time and size of a large study's report, as the command writes it.

    python benchmarks/report.py [--trials 5000]

A pruned random search of tiny networks is really trained first, so that the report also reads weights and data.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ans_tune

SPACE = {
    "method": ["none", "dropout", "ans"],
    "lr": {"low": 1e-4, "high": 0.1, "log": True},
    "dropout.rate": {"low": 0.1, "high": 0.6},
    "ans.alpha": {"low": 0.1, "high": 4},
    "ans.beta": {"low": 0.5, "high": 2},
    "width": [8, 16],
    "layers": 1,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=5000)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        study = {"name": "s", "data": {"name": "digits", "limit": 200}, "search": "random", "space": SPACE}
        ans_tune.run(study, trials=trials, storage=(storage := f"sqlite:///{folder}/s.db"))
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "ans_tune", "report", "s", "--storage", storage], cwd=folder, check=True
        )
        seconds, size = time.perf_counter() - started, Path(folder, "s.html").stat().st_size
    print(f"{trials:,} trials: {seconds:.1f} s, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
