"""Time and memory from a table to its predictions, at 100,000 rows and at a million.

    python benchmarks/rows.py

The table has 20 columns of numbers with empty cells and 4 of text. One trial trains for one epoch. Memory is the
peak of the command's own process, which holds the table.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

STUDY = {"data": {"path": "t.csv", "target": "y"}, "trials": 1, "epochs": 1, "space": {"batch_size": 256}}
COMMANDS = (["run", "s.yaml"], ["export", "s", "-o", "m"], ["predict", "m", "t.csv", "-o", "p.csv"])


def write_table(rows: int, path: Path) -> None:
    import numpy as np
    import pandas as pd

    generator = np.random.default_rng(0)
    numbers = generator.normal(size=(rows, 20)).round(4)
    table = pd.DataFrame(np.where(generator.random(numbers.shape) < 0.02, np.nan, numbers)).add_prefix("x")
    words = {f"t{column}": generator.choice(list("abcdefgh"), rows) for column in range(4)}
    table.assign(**words, y=np.where(numbers[:, 0] * numbers[:, 1] > 0, "yes", "no")).to_csv(
        path, index=False
    )


def measure(command: list[str], folder: str) -> str:
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "ans_tune", *command], cwd=folder, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`{command[0]}` failed.")
    return f"{command[0]} {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            # Elsewhere, since a child's peak starts from its parent's size.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_table, rows, Path(folder, "t.csv")).result()
            Path(folder, "s.yaml").write_text(json.dumps(STUDY))
            print(
                f"{rows:>9,} rows:", "; ".join(measure(command, folder) for command in COMMANDS), flush=True
            )


if __name__ == "__main__":
    main()
