"""Whether intervals hold in the future: `auto` on hourly bike rentals, then a quarter that it has not seen.

    python benchmarks/intervals.py bike_sharing.csv [--quarter 2012Q4] [--seconds 60]

The file is hour.csv of the UCI Bike Sharing data, without `instant`, `casual` and `registered`. The model trains on
all rows before the quarter, with `--order-by dteday`. benchmarks/auto.py measures coverage on random rows.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

LEVEL = 0.9


def command(folder: Path, *words: object) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "ans_tune", *map(str, words)], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)


def measure(table: pd.DataFrame, quarter: pd.Period, seconds: float, folder: Path) -> dict[str, float]:
    quarters = pd.to_datetime(table["dteday"]).dt.to_period("Q")
    table[quarters < quarter].to_csv(folder / "past.csv", index=False)
    table[quarters == quarter].to_csv(folder / "future.csv", index=False)
    command(folder, "auto", "past.csv", "--order-by", "dteday", "--time", seconds, "-o", "model")
    command(
        folder,
        "predict",
        "model",
        "future.csv",
        "--interval",
        LEVEL,
        "--keep",
        "hr",
        "--keep",
        "cnt",
        "-o",
        "out.csv",
    )
    rows = pd.read_csv(folder / "out.csv")
    covered, width = rows["cnt"].between(rows["lower"], rows["upper"]), rows["upper"] - rows["lower"]
    stated = json.loads((folder / "model" / "model.json").read_text())["facts"]["assessment"]
    return {
        "rows": len(rows),
        "RMSE on the card": stated["scores"]["rmse"],
        "RMSE": ((rows["cnt"] - rows["prediction"]) ** 2).mean() ** 0.5,
        "covered": covered.mean(),
        "covered at the worst hour": covered.groupby(rows["hr"]).mean().min(),
        "covered at the best hour": covered.groupby(rows["hr"]).mean().max(),
        "mean width": width.mean(),
        "mean width at the narrowest hour": width.groupby(rows["hr"]).mean().min(),
        "mean width at the widest hour": width.groupby(rows["hr"]).mean().max(),
        "negative lower ends": (rows["lower"] < 0).sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--quarter", type=pd.Period, default="2012Q4")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument(
        "--folder", type=Path, help="An empty folder in which to keep the study and the model."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = measure(
            pd.read_csv(options.table), options.quarter, options.seconds, options.folder or Path(scratch)
        )
    for name, value in found.items():
        print(f"{name}: {value:.4g}")


if __name__ == "__main__":
    main()
