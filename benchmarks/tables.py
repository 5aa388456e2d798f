"""CPU seconds from a CSV file to split and encoded rows, for a wide table and a long one.

    python benchmarks/tables.py

Cells are normal numbers with four decimals, and the target is one of two words. Each time is the least of three,
and leaves out importing pandas.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from ans_tune.sources.loading import load_dataset

SHAPES = ((2_000, 2_000), (200_000, 50))


def write_table(path: Path, rows: int, columns: int, kind: str) -> None:
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(rows, columns - 1)).round(4)).add_prefix("x")
    if kind == "gaps and words":
        table = table.mask(generator.random(table.shape) < 0.02)
        table = table.assign(
            **{name: generator.choice(list("abcdefgh"), rows) for name in table.columns[::10]}
        )
    marks = {"sep": ";", "decimal": ","} if kind == "decimal commas" else {}
    table.copy().assign(y=generator.choice(["yes", "no"], rows)).to_csv(path, index=False, **marks)


def seconds(path: Path) -> float:
    started = time.process_time()
    load_dataset(name=None, path=str(path)).summarise()
    return time.process_time() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "t.csv")
        for kind in ("plain", "gaps and words", "decimal commas"):
            for rows, columns in SHAPES:
                write_table(path, rows, columns, kind)
                print(
                    f"{rows:>7,} × {columns:<5,} {kind:<14} {min(seconds(path) for _ in range(3)):.1f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
