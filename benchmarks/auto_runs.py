"""What `auto.py` and `shapes.py` share: running a contender on a split, and a file of results that can be continued."""

import argparse
import json
import os
import queue
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

OURS = "ans-tune"
PEERS = Path(__file__).resolve().parent / "peer"


class Run(NamedTuple):
    """`limit` is in seconds."""

    data: str
    split: int
    contender: str
    limit: float


def parser_for(description: str, data: Iterable[str], splits: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--data", nargs="+", choices=list(data), metavar="NAME")
    parser.add_argument("--splits", nargs="+", type=int, default=list(range(splits)), metavar="SEED")
    parser.add_argument("--pinned", action="store_true", help="one run on each core at once (Linux)")
    parser.add_argument("--show", action="store_true", help="measure nothing, and show the results so far")
    return parser


def execute(folder: Path, *command: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return done.stdout


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ours(folder: Path, task: str, seconds: float) -> dict[str, object]:
    """Our time is the whole command's."""
    command, started = (sys.executable, "-m", "ans_tune"), time.perf_counter()
    options = ("--task", task, "--time", seconds, "--workers", usable_cores(), "-o", "model")
    execute(folder, *command, "auto", "train.csv", *options)
    spent = time.perf_counter() - started
    execute(folder, *command, "predict", "model", "test.csv", "--interval", 0.9, "-o", "predicted.csv")
    candidates = json.loads((folder / "model" / "model.json").read_text())["facts"]["candidates"]
    weights = pd.DataFrame(candidates).groupby("method")["weight"].sum().round(2)
    return {"seconds": round(spent, 1), "weights": weights[weights > 0].to_dict()}


def scored(train: pd.DataFrame, test: pd.DataFrame, classes: bool, contender: Callable[[Path], dict]) -> dict:
    """The `contender` is given a folder with train.csv and test.csv, and writes predicted.csv there."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train.to_csv(folder / "train.csv", index=False)
        test.iloc[:, :-1].to_csv(folder / "test.csv", index=False)
        told = contender(folder)
        predicted = pd.read_csv(folder / "predicted.csv")
    return scores(predicted, test.iloc[:, -1].reset_index(drop=True), classes) | told


def scores(predicted: pd.DataFrame, truth: pd.Series, classes: bool) -> dict[str, float]:
    if classes:
        chances = predicted.filter(regex="^p_")
        own = chances.columns.get_indexer("p_" + truth.astype(str))
        assert own.min() >= 0
        return {"loss": -np.log(chances.to_numpy(float)[np.arange(len(truth)), own].clip(1e-12)).mean()}
    found = {"loss": np.sqrt(((predicted["prediction"] - truth) ** 2).mean())}
    if "lower" in predicted:
        covered = truth.between(predicted["lower"], predicted["upper"])
        fifths = pd.qcut(predicted["prediction"].rank(method="first"), 5, labels=False)
        found |= {"coverage": covered.mean(), "worst_fifth": covered.groupby(fifths).mean().min()}
    return found


def measured(runs: list[Run], measure: Callable[[Run], dict], options: argparse.Namespace) -> pd.DataFrame:
    """Each result is appended to the file as its run ends, and is not measured again on as many cores."""
    path, cores = options.results, 1 if options.pinned else usable_cores()
    path.touch()

    def stored() -> dict[Run, dict]:
        results = [one for one in map(json.loads, path.read_text().splitlines()) if one["cores"] == cores]
        return {Run(*map(one.get, Run._fields)): one for one in results}

    free = queue.SimpleQueue()
    for core in sorted(os.sched_getaffinity(0)) if options.pinned else [None]:
        free.put(core)

    def pin() -> None:
        # This binds only the calling thread, and the processes that it starts.
        if (core := free.get()) is not None:
            os.sched_setaffinity(0, {core})

    pool, done = ThreadPoolExecutor(free.qsize(), initializer=pin), stored()
    due = {pool.submit(measure, run): run for run in runs if run not in done and not options.show}
    try:
        for future in as_completed(due):
            if error := future.exception():
                print(f"{due[future]} failed, and the same command tries it again: {error}", file=sys.stderr)
                continue
            line = json.dumps(due[future]._asdict() | {"cores": cores} | future.result())
            print(line, file=sys.stderr)
            with path.open("a") as file:
                print(line, file=file)
    finally:
        pool.shutdown(cancel_futures=True)
    results = [result for run, result in stored().items() if run in runs]
    print(f"{len(results)} of {len(runs)} runs, on {cores} core{'s' * (cores > 1)} each")
    return pd.DataFrame(results) if results else sys.exit(1)


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))
