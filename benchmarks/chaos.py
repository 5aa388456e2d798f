"""Deals kills at random moments to a study's driver and workers, then checks what is in the store.

    python benchmarks/chaos.py [--kills 50] [--seed 0] [--storage URL]

The study is a pruned random search of all four methods, with packs and the default time between checkpoints. Workers
log every epoch that they train, so the share that was trained twice includes epochs that were never reported.
"""

import argparse
import contextlib
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

import ans_tune

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.command import Command, Running

TRIALS_AT_A_TIME = 160
LONGEST_WAIT = 8


def next_victims(command: Command, driver: Running, wait: float) -> list[psutil.Process]:
    """Once some worker has trained an epoch and `wait` seconds more have passed: the live workers."""
    seen = len(command.events("epoch"))
    while driver.poll() is None and len(command.events("epoch")) == seen:
        time.sleep(0.2)
    time.sleep(wait)
    with contextlib.suppress(psutil.NoSuchProcess):
        busy = {event["pid"] for event in command.events("start")}
        return [child for child in psutil.Process(driver.pid).children(recursive=True) if child.pid in busy]
    return []


def deal(command: Command, study: Path, kills: int, generator: random.Random) -> tuple[Counter[str], int]:
    """The kills by victim, and the budget. A study that ends before all are dealt is extended."""
    dealt: Counter[str] = Counter()
    budget = TRIALS_AT_A_TIME

    def start() -> Running:
        return command.start("run", study, "--workers", 2, "--trials", budget)

    driver = start()
    while dealt.total() < kills:
        workers = next_victims(command, driver, generator.uniform(0, LONGEST_WAIT))
        if driver.poll() is not None:
            driver.finish()
            budget += TRIALS_AT_A_TIME
            driver = start()
        elif workers and generator.random() < 0.5:
            with contextlib.suppress(psutil.NoSuchProcess):
                generator.choice(workers).kill()
                dealt["worker"] += 1
        else:
            # One kill in five of a driver hits it while it starts up.
            for starting in range(1 + (generator.random() < 0.2)):
                time.sleep(starting * generator.uniform(0, LONGEST_WAIT))
                if dealt.total() < kills and driver.poll() is None:
                    driver.kill()
                    driver.wait()
                    dealt["driver"] += 1
                    driver = start()
    driver.wait()
    driver.finish()
    return dealt, budget


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--storage", help="an empty store; the default is a temporary SQLite file")
    options = parser.parse_args()
    space = {"method": ["none", "dropout", "ans", "depth"], "lr": {"low": 0.001, "high": 0.03, "log": True}}
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Command(folder, options.storage)) as command,
    ):
        pruning = {"first_epoch": 9, "factor": 2}
        study = command.write(
            "chaos", data="digits", search="random", epochs=54, pruning=pruning, space=space
        )
        command.forks = False  # The victims are found among the driver's children.
        dealt, budget = deal(command, study, options.kills, random.Random(options.seed))
        trials = ans_tune.trials("chaos", storage=command.storage)
        trained = Counter(tuple(epoch) for event in command.events("epoch") for epoch in event["epochs"])

    whole = [t for t in trials if [entry["epoch"] for entry in t.curve] == list(range(1, t.epochs + 1))]
    faults = {
        "lost": budget - sum(trial.state != "FAIL" and trial.epochs > 0 for trial in whole),
        "duplicated": len(trials) - len({frozenset(trial.params.items()) for trial in trials}),
        "stuck": sum(not trial.finished for trial in trials),
    }
    again = sum(count > 1 for count in trained.values())
    print(f"{dealt.total()} kills: {dealt['driver']} of the driver, {dealt['worker']} of a worker")
    print(f"{len(trials)} trials: " + ", ".join(f"{count} {fault}" for fault, count in faults.items()))
    print(f"{len(trained)} epochs: {again / len(trained):.1%} trained more than once", end=", ")
    print(f"{trained.total() / len(trained) - 1:.1%} more work in all")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
