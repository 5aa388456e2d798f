"""`ans-tune auto` against scikit-learn's HistGradientBoosting and MLP, each given the same time and cores.

    python benchmarks/auto.py RESULTS.jsonl --uci FOLDER [--seconds 60] [--splits 0 1] [--only ans-tune]

Each result is appended to RESULTS.jsonl, and one that is there already is not measured again. FOLDER holds
NAME.csv and NAME.test-rows.txt, the standard splits, for yacht, energy, wine-red and power. scikit-learn's sets
keep a fifth of their rows for testing. The score is the test NLL of a classifier, or the RMSE of a regressor.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peer.scikit import PEERS, tune_and_predict
from sklearn import datasets
from sklearn.model_selection import train_test_split

ANS_TUNE = [sys.executable, "-m", "ans_tune"]
CLASSIFIED = ("digits", "wine", "breast_cancer")
SETS = (*CLASSIFIED, "diabetes", "yacht", "energy", "wine-red", "power")


def load(name: str, split: int, uci: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test rows. The target is the last column."""
    if hasattr(datasets, f"load_{name}"):
        table = getattr(datasets, f"load_{name}")(as_frame=True).frame
        classes = table["target"] if name in CLASSIFIED else None
        return train_test_split(table, test_size=0.2, random_state=split, stratify=classes)
    table = pd.read_csv(uci / f"{name}.csv")
    rows = list(map(int, (uci / f"{name}.test-rows.txt").read_text().splitlines()[split].split()))
    return table.drop(index=rows), table.loc[rows]


def ours(train: pd.DataFrame, test: pd.DataFrame, classes: bool, seconds: float) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(f"{folder}/train.csv", index=False)
        test.iloc[:, :-1].to_csv(f"{folder}/test.csv", index=False)
        task = ["--target", train.columns[-1], "--task", "classification" if classes else "regression"]
        quiet = {"cwd": folder, "check": True, "capture_output": True}
        started = time.perf_counter()
        subprocess.run(
            [*ANS_TUNE, "auto", "train.csv", *task, "--time", str(seconds), "-o", "model"], **quiet
        )
        spent = time.perf_counter() - started
        subprocess.run([*ANS_TUNE, "predict", "model", "test.csv", "-o", "predicted.csv"], **quiet)
        predicted = pd.read_csv(f"{folder}/predicted.csv")
    columns = [f"p_{label}" for label in sorted(set(train.iloc[:, -1]))] if classes else "prediction"
    return predicted[columns].to_numpy(), spent


def measure(name: str, split: int, contender: str, options: argparse.Namespace) -> dict:
    (train, test), classes = load(name, split, options.uci), name in CLASSIFIED
    if contender == "ans-tune":
        predicted, spent = ours(train, test, classes, options.seconds)
    else:
        started = time.perf_counter()
        predicted = tune_and_predict(contender, train, test, classes, options.seconds)
        spent = time.perf_counter() - started
    truth = test.iloc[:, -1].to_numpy()
    if classes:
        score = -np.log(predicted[np.arange(len(truth)), truth].clip(1e-12)).mean()
    else:
        score = np.sqrt(((predicted - truth) ** 2).mean())
    return {"data": name, "split": split, "contender": contender, "score": score, "seconds": round(spent, 1)}


def show(results: pd.DataFrame) -> None:
    means = results.pivot_table("score", "data", "contender").reindex(SETS).dropna(how="all")
    print(means.round(4).assign(winner=means.idxmin(axis=1)))
    print("\nLongest run, in seconds:", results.groupby("contender")["seconds"].max().to_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--uci", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--data", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--only", nargs="+", choices=["ans-tune", *PEERS], default=["ans-tune", *PEERS])
    options = parser.parse_args()
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text().splitlines()]
    done = {(result["data"], result["split"], result["contender"]) for result in results}
    for key in itertools.product(options.data, options.splits, options.only):
        if key not in done:
            results.append(measure(*key, options))
            print(results[-1], file=sys.stderr)
            with options.results.open("a") as file:
                print(json.dumps(results[-1]), file=file)
    show(pd.DataFrame(results))


if __name__ == "__main__":
    main()
