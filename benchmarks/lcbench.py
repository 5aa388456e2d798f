"""Our samplers, through the real coordinator, beside Optuna's, on LCBench's learning curves at equal epochs.

    python benchmarks/lcbench.py FOLDER [--tasks even|odd] [--seeds 3] [--only NAME...]

FOLDER is lcbench/ of the GitHub repository slds-lmu/yahpo_data: YAHPO Gym's surrogate (Pfisterer et al. 2022) of
LCBench (Zimmer, Lindauer and Hutter 2021). The figure is the regret of the best validation accuracy seen, where 1 is
a median setting and 0 the best of 5,000 random ones. Develop on the even tasks; the odd ones are for a last run.
"""

import argparse
import contextlib
import functools
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import optuna

from ans_tune.records import Study
from ans_tune.search.unit_cube import UnitCube
from ans_tune.spec.reader import read_study

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.stand_ins import pretend, simulate

EPOCHS, BUDGETS = 52, (5, 10, 20, 40)
SPACE = {
    "batch_size": {"low": 16, "high": 512, "log": True},
    "learning_rate": {"low": 1e-4, "high": 0.1, "log": True},
    "momentum": {"low": 0.1, "high": 0.99},
    "weight_decay": {"low": 1e-5, "high": 0.1},
    "num_layers": {"low": 1, "high": 5},
    "max_units": {"low": 64, "high": 1024, "log": True},
    "max_dropout": {"low": 1e-9, "high": 1.0},
}
STUDY = {
    "name": "lcbench",
    "function": "absent:train",
    "objectives": {"score": "maximize"},
    "epochs": EPOCHS,
    "space": SPACE,
}


class OutOfEpochsError(Exception):
    pass


class Task:
    def __init__(self, model: onnxruntime.InferenceSession, code: int) -> None:
        self.model, self.code, self.seen = model, code, []
        cube = UnitCube(read_study(STUDY).search_space)
        settings = map(cube.params, np.random.default_rng(0).random((5000, len(SPACE))))
        final = self.accuracies([[EPOCHS, *(own[name] for name in SPACE)] for own in settings])
        self.best, self.median = final.max(), np.median(final)
        self.curve = functools.cache(
            lambda values: self.accuracies([[e + 1, *values] for e in range(EPOCHS)])
        )

    def accuracies(self, rows: list) -> np.ndarray:
        inputs = {"x_cat": np.full((len(rows), 1), self.code, np.int32), "x_cont": np.array(rows, np.float32)}
        return self.model.run(None, inputs)[0][:, 1]

    def train(self, settings: dict, epoch: int) -> float:
        if len(self.seen) >= BUDGETS[-1] * EPOCHS:
            raise OutOfEpochsError
        self.seen.append(float(self.curve(tuple(settings[name] for name in SPACE))[epoch - 1]))
        return self.seen[-1]

    def regrets(self, search, seed: int) -> list[float]:
        self.seen = []
        with contextlib.suppress(OutOfEpochsError):
            search(self, seed)
        return [(self.best - max(self.seen[: n * EPOCHS])) / (self.best - self.median) for n in BUDGETS]


def ours(sampler: str, task: Task, seed: int) -> None:
    def scores(settings: dict, epoch: int) -> dict:
        return {"score": task.train(settings, epoch), "seconds": 1.0}

    study = Study(read_study(STUDY | {"search": sampler, "seed": seed}), 700, None, [])
    simulate(study, 2, lambda job: pretend(job, scores))


def optunas(pruner, task: Task, seed: int) -> None:
    def objective(trial: optuna.Trial) -> float:
        kinds = {int: trial.suggest_int, float: trial.suggest_float}
        settings = {name: kinds[type(ends["low"])](name, **ends) for name, ends in SPACE.items()}
        for epoch in range(1, EPOCHS + 1):
            trial.report(accuracy := task.train(settings, epoch), epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return accuracy

    sampler = optuna.samplers.TPESampler(seed=seed)
    optuna.create_study(
        study_name=str(seed), direction="maximize", sampler=sampler, pruner=pruner()
    ).optimize(objective)


SEARCHES = {name: functools.partial(ours, name) for name in ("forest", "tpe", "random")} | {
    "optuna-median": functools.partial(optunas, optuna.pruners.MedianPruner),
    "optuna-hyperband": functools.partial(optunas, lambda: optuna.pruners.HyperbandPruner(3, EPOCHS)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", choices=["even", "odd"], default="even")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=SEARCHES, default=list(SEARCHES))
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    one_thread = onnxruntime.SessionOptions()
    one_thread.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(options.folder / "model.onnx", one_thread)
    codes = json.loads((options.folder / "encoding.json").read_text())["OpenML_task_id"]
    names = json.loads((options.folder / "config_space.json").read_text())["hyperparameters"][0]["choices"]
    tasks = [Task(model, codes[name]) for name in names[options.tasks == "odd" :: 2]]
    print(f"{'trainings':<18}" + "".join(f"{budget:>15}" for budget in BUDGETS))
    for name in options.only:
        # Each task has seeds of its own, or all would begin with the same lucky or unlucky settings.
        runs = np.array(
            [t.regrets(SEARCHES[name], 100 * t.code + s) for t in tasks for s in range(options.seeds)]
        )
        errors = runs.std(0, ddof=1) / len(runs) ** 0.5
        print(
            f"{name:<18}"
            + "".join(f"{m:>8.2f} ± {e:.2f}" for m, e in zip(runs.mean(0), errors, strict=True)),
            flush=True,
        )


if __name__ == "__main__":
    main()
