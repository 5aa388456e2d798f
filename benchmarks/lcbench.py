"""Does a study that never pauses a trial match Optuna with Hyperband in a third of the epochs?

    python benchmarks/lcbench.py LCBENCH [--half held-out] [--seeds 2]

LCBENCH is lcbench/ of the GitHub repository slds-lmu/yahpo_data: YAHPO Gym's surrogate (Pfisterer et al. 2022) of
LCBench (Zimmer, Lindauer and Hutter 2021). Develop on the tasks at even positions, and report the held-out half.
benchmarks/search has further contenders.
"""

import argparse
import math
import sys
import zlib
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).with_name("search")))
from measures import ENDLESS
from searches import Run, optunas, ours
from tasks import DATA, lcbench_tasks

TRAININGS = np.array([5, 10, 40 / 3, 15, 20, 30, 40])
# Pairs of our budget and Optuna's.
THIRDS = [(5, 15), (10, 30), (40 / 3, 40)]
SEARCHES = {
    "ans-tune": lambda run, seed: ours(run, seed, ENDLESS),
    "Optuna, Hyperband": lambda run, seed: optunas(run, seed, "hyperband"),
}


def regrets(search, task, seed: int) -> list[float]:
    # Each task has seeds of its own, or all would begin with the same lucky or unlucky settings.
    epochs, own_seed = task.study["epochs"], zlib.crc32(f"{task.name} {seed}".encode()) // 2
    losses = search(Run(task, TRAININGS[-1] * epochs), own_seed).losses
    return [task.regret(min(losses[: int(count * epochs)])) for count in TRAININGS]


def spelled(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ± {values.std(ddof=1) / math.sqrt(len(values)):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=DATA, default="development")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    runs = [
        (task, seed) for task in lcbench_tasks(options.folder, options.half) for seed in range(options.seeds)
    ]
    print(f"Regret after the epochs of {', '.join(f'{count:.3g}' for count in TRAININGS)} trainings")
    results = []
    for name, search in SEARCHES.items():
        table = np.array([regrets(search, *run) for run in runs]).T
        results.append(dict(zip(TRAININGS, table, strict=True)))
        print(f"{name:<18}", *map(spelled, table), sep="   ", flush=True)
    for third, whole in THIRDS:
        excess = results[0][third] - results[1][whole]
        print(f"Ours after {third:.3g}, less Optuna's after {whole}: {spelled(excess)}")


if __name__ == "__main__":
    main()
