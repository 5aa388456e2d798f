"""How many trials a second the driver can hand out and store, against Optuna's ask and tell on SQLite.

    python benchmarks/coordinator.py [--trials 3000]

64 simulated workers answer at once, so the coordinator, the SQL writes and the checkpoint files are all that
is timed. The search is random and pruned. Ray is not involved.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import optuna

import ans_tune

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.command import assert_whole
from rig.stand_ins import Workers

WORKERS = 64


def ours(trials: int, pack: int | str, folder: str) -> float:
    storage = f"sqlite:///{folder}/pack-{pack}.db"
    study = {"name": "s", "data": "digits", "search": "random", "trials": trials, "pack": pack}
    with Workers(WORKERS).in_place_of_ray():
        started = time.perf_counter()
        ans_tune.run(study, storage=storage)
        seconds = time.perf_counter() - started
    assert_whole(ans_tune.trials("s", storage=storage), trials)
    return trials / seconds


def peer(trials: int, folder: str) -> float:
    """Five settings and two objectives for each trial, and no curves."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, storage = optuna.samplers.RandomSampler(0), f"sqlite:///{folder}/peer.db"
    study = optuna.create_study(storage=storage, sampler=sampler, directions=["maximize", "minimize"])
    started = time.perf_counter()
    study.optimize(lambda trial: [sum(trial.suggest_float(name, 0, 1) for name in "abcde")] * 2, trials)
    return trials / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=3000)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        baseline = peer(min(trials, 300), folder)
        print(
            f"{'':<24}{'trials a second':>16}{'ratio':>8}\n{'Optuna on SQLite':<24}{baseline:>16.0f}{1:>8.1f}"
        )
        for pack in ("auto", 1):
            rate = ours(trials, pack, folder)
            print(f"{f'ans-tune, pack: {pack}':<24}{rate:>16.0f}{rate / baseline:>8.1f}")


if __name__ == "__main__":
    main()
