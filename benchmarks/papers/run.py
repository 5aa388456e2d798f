"""Runs the depth-process paper's experiments from their presets, for docs/results.md.

    python benchmarks/papers/run.py STORE.db EXPERIMENT... [--fashion FOLDER]

Each experiment writes results/NAME.json beside this file. Studies live in STORE.db, so a run can be continued.
`all` stands for every experiment. The UCI sets are read from ANS_TUNE_DATA (docs/data.md).
"""

import argparse
import functools
import json
from pathlib import Path

import known_tasks
import numpy as np
import torch
import uci

import ans_tune
from ans_tune.cluster.connection import connected
from ans_tune.exporting.finalists import ModelEvaluator, stored_finalists
from ans_tune.exporting.inspecting import fitted_curve
from ans_tune.scoring.calibrator import Calibrator
from ans_tune.spec import reader
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry, read_study
from ans_tune.workloads.built_in import load_inputs, reload_inputs

SYNTHETIC_SIZES = (20, 100, 500)
KEPT = ("depth", "depth_likely", "activation", "train_accuracy", "accuracy", "forgetting")


class Lab:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.storage = options, f"sqlite:///{options.store}"
        self.fashion = {"data.path": options.fashion}

    def study(self, preset: str, name: str, overrides: dict):
        """Runs it, and returns it with its entry and its trials' weights."""
        ans_tune.run(
            preset, name=name, overrides=overrides, storage=self.storage, workers=self.options.workers
        )
        with Database(self.storage) as database:
            entry = get_entry(database, name)
            study = read_study(database, entry)
            weights = {one.member.trial: one for one in stored_finalists(database, entry, study.trials)}
        return study, entry, weights

    def tested(self, preset: str, overrides: dict | None = None, name: str | None = None) -> dict:
        """Every trial of a grid, scored on the test rows. Nothing is chosen by those scores."""
        study, entry, weights = self.study(preset, name or preset, overrides or {})
        inputs = reload_inputs(entry)
        evaluator = ModelEvaluator(inputs)
        shown = ["method", *(key for key, value in study.spec.space.items() if isinstance(value, list))]
        result = {"data": str(study.data), "epochs": study.spec.epochs, "trials": []}
        for trial in (trial for trial in study.trials if trial.state == "COMPLETE"):
            row = {"params": {key: value for key, value in trial.params.items() if key in shown}}
            row["last"] = {key: trial.metrics[key] for key in KEPT if key in trial.metrics}
            row["test"] = evaluator.test_scores(weights[trial.number])[0]
            if tasks := study.spec.data.tasks:
                ends = trial.curve[trial.epochs // tasks - 1 :: trial.epochs // tasks]
                row["depths"] = [end.get("depth") for end in ends]
            if study.data.shape == [1] and not result["trials"]:
                result["fit"] = vars(
                    fitted_curve(evaluator, weights[trial.number], inputs.dataset, Calibrator())
                )
            result["trials"].append(row)
        return result | {"failed": len(study.trials) - len(result["trials"])}

    def synthetic(self) -> dict:
        return {
            size: self.tested("depth-synthetic", {"limit": size}, f"synthetic-{size}")
            for size in SYNTHETIC_SIZES
        }

    def known_tasks(self) -> dict:
        return known_tasks.run(load_inputs(reader.read_study("depth-continual", self.fashion)).dataset)

    def experiments(self) -> dict:
        found = {"depth-synthetic": self.synthetic, "known-tasks": self.known_tasks}
        found |= {f"uci-{name}": functools.partial(uci.run, name) for name in uci.SPLITS}
        for name in ("depth-truncation", "depth-fixed", "depth-width"):
            found[name] = functools.partial(self.tested, name)
        found["depth-continual"] = functools.partial(self.tested, "depth-continual", self.fashion)
        name = "depth-cnn-fashion"
        return found | {name: functools.partial(self.tested, name, self.fashion | {"space.seed": [0, 1, 2]})}


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(inner) for key, inner in value.items()}
    if isinstance(value, list | np.ndarray):
        return [rounded(inner) for inner in value]
    return float(f"{value:.5g}") if isinstance(value, float | np.floating) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("names", nargs="+", metavar="EXPERIMENT")
    parser.add_argument("--fashion", default="fashion-mnist", help="a folder of IDX files")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results"))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    lab = Lab(options)
    every = lab.experiments()
    names = [name for word in options.names for name in (every if word == "all" else [word])]
    if unknown := set(names) - set(every):
        parser.error(f"there is no experiment {', '.join(unknown)}. Choose from: {', '.join(every)}")
    options.results.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    with connected(None, options.workers):
        for name in names:
            (options.results / f"{name}.json").write_text(json.dumps(rounded(every[name]())) + "\n")
            print(name, flush=True)


if __name__ == "__main__":
    main()
