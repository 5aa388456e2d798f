"""What a trial of a `command` costs beyond the script's own time. The aim is under 100 ms.

    python benchmarks/command_overhead.py [--trials 100] [--epochs 9]

The script prints its epochs at once, and notes when it began. It is run in a plain loop, and then by a study with one
worker, without pruning and with it. Each figure is the time from the first start to the last, divided by the runs
between them, so it leaves out starting Ray.
"""

import argparse
import contextlib
import subprocess
import tempfile
from pathlib import Path

import ans_tune

SCRIPT = 'date +%s.%N >> starts\nfor epoch in $(seq "$2"); do echo "loss=$1"; done\n'


def milliseconds_a_run() -> float:
    starts = [float(line) for line in Path("starts").read_text().split()]
    Path("starts").unlink()
    return 1000 * (max(starts) - min(starts)) / (len(starts) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--epochs", type=int, default=9)
    options = parser.parse_args()
    study = {
        "command": "sh train.sh {x} {epochs}",
        "objectives": {"loss": "minimize"},
        "epochs": options.epochs,
        "space": {"x": {"low": 0.0, "high": 1.0}},
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("train.sh").write_text(SCRIPT)
        for _ in range(options.trials):
            subprocess.run(["sh", "train.sh", "0.5", str(options.epochs)], capture_output=True, check=True)
        own = milliseconds_a_run()
        print(f"{'the script alone':<18}{own:>8.1f} ms a run")
        for name, pruning in {"without pruning": False, "with pruning": True}.items():
            keys = {"name": name, "pruning": pruning}
            ans_tune.run(study | keys, trials=options.trials, workers=1, storage="sqlite:///s.db")
            print(f"{name:<18}{milliseconds_a_run() - own:>8.1f} ms more a trial", flush=True)


if __name__ == "__main__":
    main()
