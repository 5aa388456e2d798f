"""How often the error that `predict --abstain` promises holds, over many splits of real tables.

    python benchmarks/abstention.py TABLE.csv[:METHOD]... [--splits 20] [--rows 2000] [--drop COLUMN]

The target is a table's last column. Each split trains on a few rows, in five folds as `auto` does, so that the many
other rows show the true error. METHOD is boosting by default. It trains in this process, with the tests' workers.
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import pandas as pd

import ans_tune

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.stand_ins import Workers

LEVELS = (0.02, 0.05, 0.1)


def one_split(table: pd.DataFrame, method: str, rows: int, seed: int) -> list[dict[str, float]]:
    shuffled, target = table.sample(frac=1, random_state=seed), table.columns[-1]
    data = {
        "path": "train.csv",
        "target": target,
        "folds": 5,
        "test": 0.0,
        "order_by": "none",
        "group": "none",
    }
    study = {
        "name": "s",
        "data": data,
        "model": "tabular",
        "space": {"method": method},
        "trials": 1,
        "seed": seed,
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        Workers(work=None).in_place_of_ray(),
    ):
        shuffled[:rows].to_csv("train.csv", index=False)
        ans_tune.run(study | {"epochs": 1}, storage=(storage := f"sqlite:///{folder}/s.db"))
        found = ans_tune.export("s", "model", storage=storage).evaluate(shuffled[rows:])
    return [
        one.model_dump() | {"of all": 1 - found.scores["accuracy"]}
        for one in found.assessment.abstention
        if one.level in LEVELS
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--rows", type=int, default=2000, help="To train on.")
    parser.add_argument("--drop", action="append", default=[], help="A column that leaks the target.")
    options = parser.parse_args()
    for path, _, method in (one.partition(":") for one in options.tables):
        table = pd.read_csv(path).drop(columns=options.drop, errors="ignore")
        splits = (
            one_split(table, method or "boosting", options.rows, seed) for seed in range(options.splits)
        )
        found = pd.DataFrame([row for split in splits for row in split]).astype(float)
        for level, own in found.groupby("level"):
            print(
                f"{Path(path).stem} at {level:g}: held in {(~(own['error'] > level)).sum()} of {len(own)} splits, of "
                f"which {(own['answered'] == 0).sum()} answered nothing; mean answered {own['answered'].mean():.1%}, "
                f"their error {own['error'].mean():.2%} (worst {own['error'].max():.2%}), "
                f"error of all rows {own['of all'].mean():.2%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
