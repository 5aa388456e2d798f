"""A study of one trial and one epoch, as a whole command, against `python -c "import torch"`. The aim is 1.8 times.

    python benchmarks/start_up.py [--repeats 5] [--commands run confirm export]

Each round times the import and then the commands, in a new folder with a new store. A first round is left out, since it
may compile bytecode and fill the disk's cache. The figures are medians.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STUDY = "data: digits\ntrials: 1\nepochs: 1\n"
PEER = "import torch"
COMMANDS = {"run": "run one.yaml", "confirm": "confirm one", "export": "export one -o model"}


def seconds_of(arguments: list[str], folder: str) -> float:
    left_out = ("PYTHONDONTWRITEBYTECODE", "ANS_TUNE_STORAGE", "ANS_TUNE_SERVER")
    environment = {name: value for name, value in os.environ.items() if name not in left_out}
    started = time.perf_counter()
    ended = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if ended.returncode:
        sys.exit(ended.stderr)
    return time.perf_counter() - started


def one_round(names: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "one.yaml").write_text(STUDY)
        programs = {PEER: ["-c", PEER]} | {
            name: ["-m", "ans_tune", *COMMANDS[name].split()] for name in names
        }
        return {name: seconds_of(arguments, folder) for name, arguments in programs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    options = parser.parse_args()
    names = ["run", *options.commands]  # The others need its study.
    _, *rounds = (one_round(names) for _ in range(1 + options.repeats))
    medians = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    for name, seconds in medians.items():
        print(f"{name:<14}{seconds:>6.2f} s{seconds / medians[PEER]:>7.2f}×")


if __name__ == "__main__":
    main()
