"""The time and memory of `ans-tune predict` with 500 classes, beside those of importing torch and pandas.

    python benchmarks/many_classes.py [--folder FOLDER]

It makes 20,000 rows of Gaussian classes in 20 columns, runs `auto` on them for a minute, and predicts 20,000 more to
a CSV file. A FOLDER keeps the data and the model, so that another release can be measured on the same.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, COLUMNS, CLASSES = 20_000, 20, 500


def write_tables(folder: Path) -> None:
    random = np.random.default_rng(0)
    centres = 1.2 * random.normal(size=(CLASSES, COLUMNS))
    for name in ("train", "new"):
        labels = random.integers(0, CLASSES, ROWS)
        table = pd.DataFrame((centres[labels] + random.normal(size=(ROWS, COLUMNS))).round(4)).add_prefix("x")
        table.assign(label=[f"c{label}" for label in labels]).to_csv(folder / f"{name}.csv", index=False)


def measured(folder: Path, *words: str) -> tuple[float, float, float]:
    """Seconds, seconds of a core, and the peak memory in MB."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed.")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        folder = parser.parse_args().folder or Path(scratch)
        if not (folder / "model").exists():
            folder.mkdir(exist_ok=True)
            write_tables(folder)
            measured(folder, "-m", "ans_tune", "auto", "train.csv", "--time", "1m", "-o", "model")
        peer = measured(folder, "-c", "import torch, pandas")
        own = measured(folder, "-m", "ans_tune", "predict", "model", "new.csv", "-o", "predictions.csv")
    for name, ours, theirs in zip(("seconds", "core seconds", "MB"), own, peer, strict=True):
        print(f"{name}: {ours:,.1f}, which is {ours / theirs:.2f} times the {theirs:,.1f} of the imports")


if __name__ == "__main__":
    main()
