"""`ans-tune auto` beside AutoGluon, default and bagged, and CatBoost, on real tables and the same cores.

    python benchmarks/auto.py RESULTS.jsonl --tables FOLDER --peers PYTHON [--seconds 60] [--only ans-tune]

FOLDER holds NAME.csv for each table, with the target last: `california_housing` as in ageron/data, the others from
the UCI Machine Learning Repository. PYTHON is of an environment of its own, with
`autogluon.tabular[lightgbm,catboost,xgboost,fastai]`. A random fifth of the rows is kept for testing, and the loss
is their NLL or RMSE. Each result is appended to RESULTS.jsonl, and one that is there already is not measured again.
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
from sklearn.model_selection import train_test_split

CLASSIFIED = ("adult", "credit_g", "letter", "bank_marketing", "spambase")
DEVELOPED_ON = ("adult", "credit_g", "letter", "airfoil", "bike_sharing")
HELD_OUT = ("bank_marketing", "spambase", "abalone", "california_housing")
AUTOGLUON = ["autogluon", "autogluon-bagged"]
CONTENDERS = ["ans-tune", *AUTOGLUON, "catboost"]
KEY = ("data", "limit", "contender")


def run(folder: Path, *command: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def ours(folder: Path, task: str, seconds: float) -> float:
    """Our time is the whole command's."""
    command, started = (sys.executable, "-m", "ans_tune"), time.perf_counter()
    run(folder, *command, "auto", "train.csv", "--task", task, "--time", seconds, "-o", "model")
    spent = time.perf_counter() - started
    run(folder, *command, "predict", "model", "test.csv", "--interval", 0.9, "-o", "predicted.csv")
    return spent


def scores(predicted: pd.DataFrame, truth: pd.Series, classes: bool) -> dict[str, float]:
    if classes:
        own = predicted.columns.get_indexer("p_" + truth.astype(str))
        assert own.min() >= 0
        chances = predicted.to_numpy()[np.arange(len(truth)), own].astype(float)
        return {"loss": -np.log(chances.clip(1e-12)).mean()}
    found = {"loss": np.sqrt(((predicted["prediction"] - truth) ** 2).mean())}
    if "lower" in predicted:
        covered = truth.between(predicted["lower"], predicted["upper"])
        fifths = pd.qcut(predicted["prediction"].rank(method="first"), 5, labels=False)
        found |= {"coverage": covered.mean(), "worst_fifth": covered.groupby(fifths).mean().min()}
    return found


def measure(name: str, seconds: float, contender: str, options: argparse.Namespace) -> dict[str, float]:
    table, classes = pd.read_csv(options.tables / f"{name}.csv"), name in CLASSIFIED
    strata, task = (table.iloc[:, -1], "classification") if classes else (None, "regression")
    train, test = train_test_split(table, test_size=0.2, random_state=0, stratify=strata)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train.to_csv(folder / "train.csv", index=False)
        test.iloc[:, :-1].to_csv(folder / "test.csv", index=False)
        if contender == "ans-tune":
            spent = ours(folder, task, seconds)
        else:
            script = Path(__file__).resolve().parent / "peer" / "tabular.py"
            spent = float(run(folder, options.peers, script, contender, folder, task, seconds).split()[-1])
        predicted = pd.read_csv(folder / "predicted.csv")
    return scores(predicted, test.iloc[:, -1].reset_index(drop=True), classes) | {"seconds": round(spent, 1)}


def show(results: pd.DataFrame) -> None:
    losses = results.pivot_table("loss", "data", "contender").reindex(columns=CONTENDERS)
    losses["ratio"] = losses["ans-tune"] / losses[AUTOGLUON].min(axis=1)
    print(losses.to_string(float_format="{:.5g}".format))
    for title, names in {"All": losses.index, "Developed on": DEVELOPED_ON, "Held out": HELD_OUT}.items():
        ratio = np.exp(np.log(losses["ratio"].reindex(names)).mean())
        print(f"{title}: {ratio:.3f} of the better AutoGluon's loss, as a geometric mean")
    print("Longest run, in seconds:", results.groupby("contender")["seconds"].max().to_dict())
    if "coverage" in results:
        print(results.set_index("data")[["coverage", "worst_fifth"]].dropna().round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--data", nargs="+", choices=DEVELOPED_ON + HELD_OUT, default=DEVELOPED_ON + HELD_OUT)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    options = parser.parse_args()
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text().splitlines()]
    done = {tuple(result[part] for part in KEY) for result in results}
    for key in itertools.product(options.data, [options.seconds], options.only):
        if key not in done:
            results.append(dict(zip(KEY, key, strict=True)) | measure(*key, options))
            print(results[-1], file=sys.stderr)
            with options.results.open("a") as file:
                print(json.dumps(results[-1]), file=file)
    show(pd.DataFrame([result for result in results if result["limit"] == options.seconds]))


if __name__ == "__main__":
    main()
