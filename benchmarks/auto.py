"""`ans-tune auto` beside AutoGluon, default and bagged, on real tables and the same cores.

    python benchmarks/auto.py RESULTS.jsonl --tables FOLDER --peers PYTHON [--seconds 60 20] [--pinned]

FOLDER holds NAME.csv for each table, with the target last: `california_housing` as in ageron/data, the others from
the UCI Machine Learning Repository. PYTHON is of an environment of its own, with
`autogluon.tabular[lightgbm,catboost,xgboost,fastai]`. Each split keeps a random fifth of the rows for testing, and
the loss is their NLL or RMSE. Ours runs for each of the `--seconds`, and the peers for the longest. Without `--data`,
the tables are the four that had no say in `auto`'s design. Each result is appended to RESULTS.jsonl, and one that is
there already is not measured again.
"""

import argparse
import functools
import sys
from pathlib import Path

import pandas as pd
from auto_runs import (
    OURS,
    PEERS,
    Run,
    execute,
    geometric_mean,
    measured,
    ours,
    parser_for,
    scored,
    usable_cores,
)
from sklearn.model_selection import train_test_split

CLASSIFIED = ("adult", "credit_g", "letter", "bank_marketing", "spambase")
DEVELOPED_ON = ("adult", "credit_g", "letter", "airfoil", "bike_sharing")
HELD_OUT = ("bank_marketing", "spambase", "abalone", "california_housing")
AUTOGLUON = ["autogluon", "autogluon-bagged"]


def measure(options: argparse.Namespace, run: Run) -> dict:
    table, classes = pd.read_csv(options.tables / f"{run.data}.csv"), run.data in CLASSIFIED
    strata, task = (table.iloc[:, -1], "classification") if classes else (None, "regression")
    train, test = train_test_split(table, test_size=0.2, random_state=run.split, stratify=strata)

    def contender(folder: Path) -> dict:
        if run.contender == OURS:
            return ours(folder, task, run.limit)
        arguments = (run.contender, folder, task, run.limit, usable_cores())
        seconds, *fitted = (
            execute(folder, options.peers, PEERS / "tabular.py", *arguments).splitlines()[-1].split()
        )
        return {"seconds": round(float(seconds), 1), "fitted": fitted}

    return scored(train, test, classes, contender)


def show(results: pd.DataFrame) -> None:
    results["name"] = results["contender"] + results["limit"].map(" {:g} s".format)
    losses = results.pivot_table("loss", ["data", "split"], "name")
    print(losses.to_string(float_format="{:.5g}".format))
    peers = losses[results["name"][results["contender"].isin(AUTOGLUON)].unique()].dropna()
    if peers.size:
        # The better one for each table, and not for each split, which would credit it with luck.
        better = peers.groupby("data").mean().idxmin(axis=1)
        theirs = pd.Series({key: row[better[key[0]]] for key, row in peers.iterrows()}).rename_axis(
            peers.index.names
        )
        ratios = losses[results["name"][results["contender"] == OURS].unique()].div(theirs, axis=0)
        by_table = ratios.groupby("data").agg(geometric_mean)
        by_table.loc["geometric mean"] = by_table.agg(geometric_mean)
        print(f"Of the better AutoGluon's loss:\n{by_table.round(3)}")
    print("Longest run, in seconds:", results.groupby("name")["seconds"].max().to_dict())
    if "coverage" in results:
        print(results.groupby(["data", "name"])[["coverage", "worst_fifth"]].mean().dropna().round(3))


def main() -> None:
    parser = parser_for(__doc__, DEVELOPED_ON + HELD_OUT, splits=3)
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--seconds", nargs="+", type=float, default=[60.0, 20.0])
    parser.add_argument(
        "--only", nargs="+", choices=[OURS, *AUTOGLUON, "catboost"], default=[OURS, *AUTOGLUON]
    )
    options = parser.parse_args()
    runs = [
        Run(name, split, contender, seconds)
        for split in options.splits
        for name in options.data or HELD_OUT
        for contender in options.only
        for seconds in (options.seconds if contender == OURS else [max(options.seconds)])
    ]
    show(measured(runs, functools.partial(measure, options), options))


if __name__ == "__main__":
    main()
