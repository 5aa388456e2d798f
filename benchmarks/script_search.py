"""The epochs that a study of a real script needs to reach the best result of Optuna with TPE and Hyperband.

    python benchmarks/script_search.py [--trials 30] [--seeds 2] [--rows 2000]

Both tune examples/fashion_script.py for accuracy, one trial at a time, and may prune from epoch 3 by a factor of 3.
Optuna runs so many trials, and ans-tune goes on until it has trained as many epochs. Only trials that ran to their end
count as results. The aim is Optuna's best result in half the epochs that Optuna trained in all. Seeds differ much, so
take ten or more for a figure to quote.
"""

import argparse
import contextlib
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import optuna

import ans_tune

EPOCHS = 27
SPACE = {
    "lr": {"low": 1e-3, "high": 0.3, "log": True},
    "momentum": {"low": 0.5, "high": 0.95},
    "decay": {"low": 1e-6, "high": 1e-2, "log": True},
    "width": [16, 32, 64, 128],
}
Runs = list[tuple[int, float]]
"""Each trial's epochs, and its accuracy if it ran to its end, else 0."""


def peer(line: list[str], trials: int, seed: int) -> Runs:
    def objective(trial: optuna.Trial) -> float:
        drawn = {
            name: trial.suggest_categorical(name, one)
            if isinstance(one, list)
            else trial.suggest_float(name, **one)
            for name, one in SPACE.items()
        }
        arguments = [*line, *(f"--{name}={value}" for name, value in drawn.items())]
        with subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as script:
            for epoch, printed in enumerate(script.stdout, 1):
                trial.report(accuracy := float(re.search(r"val_acc=(\S+)", printed)[1]), epoch)
                if epoch < EPOCHS and trial.should_prune():
                    script.kill()
                    raise optuna.TrialPruned
        return accuracy

    study = optuna.create_study(
        study_name=f"seed {seed}",  # Hyperband draws its brackets from the name.
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.HyperbandPruner(3, EPOCHS, 3),
    )
    study.optimize(objective, trials)
    return [(one.last_step, one.value * (one.state.name == "COMPLETE")) for one in study.trials]


def ours(line: list[str], epochs: int, seed: int) -> Runs:
    def stop_when_spent(progress: ans_tune.Progress) -> None:
        if progress.status.epochs >= epochs:
            raise KeyboardInterrupt

    study = {
        "name": str(seed),
        "command": f"{shlex.join(line)} {{args}}",
        "objectives": {"val_acc": "maximize"},
    }
    study |= {"epochs": EPOCHS, "space": SPACE, "seed": seed, "trials": epochs // 3}
    with contextlib.suppress(KeyboardInterrupt):
        ans_tune.run(study, workers=1, storage="sqlite:///s.db", on_progress=stop_when_spent)
    trials = sorted(ans_tune.trials(str(seed), storage="sqlite:///s.db"), key=lambda one: one.number)
    return [(one.epochs, one.metrics["val_acc"] if one.state == "COMPLETE" else 0) for one in trials]


def epochs_to(goal: float, runs: Runs) -> float:
    spent = 0
    for epochs, accuracy in runs:
        spent += epochs
        if accuracy >= goal:
            return spent
    return float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--rows", type=int, default=2000)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    os.environ["OMP_NUM_THREADS"] = "1"
    script = Path(__file__).resolve().parents[1] / "examples" / "fashion_script.py"
    line = [sys.executable, "-u", str(script), f"--epochs={EPOCHS}", f"--rows={options.rows}"]
    shares = []
    print("seed  Optuna: best  found at  epochs   ans-tune: best  Optuna's best at  share")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for seed in range(options.seeds):
            theirs = peer(line, options.trials, seed)
            goal, total = max(accuracy for _, accuracy in theirs), sum(epochs for epochs, _ in theirs)
            runs = ours(line, total, seed)
            best, needed = max(accuracy for _, accuracy in runs), epochs_to(goal, runs)
            shares.append(needed / total)
            print(
                f"{seed:>4}{goal:>14.4f}{epochs_to(goal, theirs):>10}{total:>8}"
                f"{best:>17.4f}{needed:>18}{shares[-1]:>7.2f}",
                flush=True,
            )
    print(f"The median share of Optuna's epochs is {statistics.median(shares):.2f}.")


if __name__ == "__main__":
    main()
