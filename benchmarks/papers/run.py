"""Runs the papers' experiments from their presets, and stores what docs/results.md is made from.

    python benchmarks/papers/run.py STORE.db EXPERIMENT... [--fashion FOLDER] [--uci FOLDER] [--cifar10 FOLDER]

Each experiment writes results/NAME.json beside this file. Studies live in STORE.db, so a run can be continued.
`cpu` stands for every experiment that suits two cores, and `gpu` for the ResNet-50 and VGG-16 ones.
"""

import argparse
import functools
import json
from pathlib import Path

import numpy as np
import torch

import ans_tune
from ans_tune.cluster.connection import connected
from ans_tune.jobs import Member
from ans_tune.ledger.database import Database
from ans_tune.ledger.reading import get_entry, read_study
from ans_tune.search.ranking import ranked
from ans_tune.training.device import DeviceData
from ans_tune.workflows.finalists import Finalist, ModelEvaluator, stored_finalists
from ans_tune.workflows.inspecting import fitted_curve
from ans_tune.workflows.planning import reload_inputs
from ans_tune.workflows.refitting import train_here

RESULTS = Path(__file__).with_name("results")
UCI_SPLITS = 20
UCI_SETS = ("yacht", "energy", "wine-red")
SYNTHETIC_SIZES = (20, 100, 500)
KEPT = ("depth", "depth_likely", "activation", "gates_open", "train_accuracy", "accuracy", "forgetting")


class Lab:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.storage = options, f"sqlite:///{options.store}"
        self.fashion = {"data.path": options.fashion}

    def study(self, preset: str, name: str, overrides: dict):
        """Runs it, and returns it with its data and a function that gives trials' weights."""
        ans_tune.run(
            preset, name=name, overrides=overrides, storage=self.storage, workers=self.options.workers
        )
        with Database(self.storage) as database:
            entry = get_entry(database, name)
            study = read_study(database, entry)
            weights = {one.member.trial: one for one in stored_finalists(database, entry, study.trials)}
        return study, reload_inputs(entry), weights

    def tested(self, preset: str, overrides: dict | None = None, name: str | None = None) -> dict:
        """Every trial of a grid, scored on the test rows. Nothing is chosen by those scores."""
        study, inputs, weights = self.study(preset, name or preset, overrides or {})
        evaluator, varied = (
            ModelEvaluator(inputs),
            [k for k, v in study.spec.space.items() if isinstance(v, list)],
        )
        result = {"data": str(study.data), "epochs": study.spec.epochs, "trials": []}
        for trial in (trial for trial in study.trials if trial.state == "COMPLETE"):
            row = {"params": {k: v for k, v in trial.params.items() if k in (*varied, "method")}}
            row["last"] = {key: trial.metrics[key] for key in KEPT if key in trial.metrics}
            row["test"] = evaluator.calibrate([weights[trial.number]], test=True)["scores"]["test"]
            if tasks := study.spec.data.tasks:
                ends = trial.curve[trial.epochs // tasks - 1 :: trial.epochs // tasks]
                row["depths"] = [entry.get("depth") for entry in ends]
            if study.data.shape == [1] and not result["trials"]:
                result["fit"] = vars(fitted_curve(evaluator, weights[trial.number], inputs.dataset, 1.0))
            result["trials"].append(row)
        return result | {"failed": len(study.trials) - len(result["trials"])}

    def synthetic(self) -> dict:
        return {
            size: self.tested("depth-synthetic", {"limit": size}, f"synthetic-{size}")
            for size in SYNTHETIC_SIZES
        }

    def uci(self, data: str) -> dict:
        """Gal's protocol: choose on a fifth of a split's training rows, then train again on all of them."""
        source = (
            {"data.path": f"{self.options.uci}/{data}.csv"}
            if self.options.uci
            else {"data.name": f"uci-{data}"}
        )
        # Red wine is mostly noise, and is overfitted long before the others are fitted.
        source |= {"passes": 10} if data == "wine-red" else {}
        runs = {"depth": [], "dropout": []}
        for split in range(UCI_SPLITS):
            study, inputs, _ = self.study("depth-uci", f"{data}-{split}", source | {"data.split": split})
            everything = DeviceData(inputs.dataset.all_for_training(test_too=False), torch.device("cpu"))
            for method, scores in runs.items():
                best = next(
                    t for t in ranked(study.trials, study.spec.selection) if t.params["method"] == method
                )
                settings = study.spec.search_space.settings(best.params)
                checkpoint = train_here(inputs, [Member(0, settings)], everything).checkpoints[0]
                test = ModelEvaluator(inputs).calibrate([Finalist.of(0, settings, checkpoint)], test=True)[
                    "scores"
                ]["test"]
                scores.append({name: test[name] for name in ("rmse", "log_likelihood")})
        steps = study.spec.epochs * settings["passes"]
        return runs | {"steps": steps, "candidates": len(study.trials) // len(runs)}

    def depth_cnn(self) -> dict:
        """A CPU's share of the authors' recipe, beside the plain CNN."""
        small = {"limit": 5000, "epochs": 6, "width": 32, "depth.draws": 2, "schedule": "cosine"}
        return self.tested(
            "depth-cnn", self.fashion | small | {"method": ["none", "depth"], "space.seed": [0, 1]}
        )

    def side_by_side(self) -> dict:
        study, *_ = self.study("side-by-side", "side-by-side", self.fashion)
        confirmed = ans_tune.confirm("side-by-side", storage=self.storage, workers=self.options.workers)
        finalists = json.loads(json.dumps(confirmed.finalists, default=vars))
        budget = {"trials": study.budget, "epochs": study.spec.epochs, "seeds": len(confirmed.seeds)}
        return budget | {"data": str(study.data), "finalists": finalists}

    def experiments(self) -> dict[str, dict]:
        def preset(name: str, overrides: dict | None = None):
            return {name: functools.partial(self.tested, name, overrides)}

        cpu = {
            "depth-synthetic": self.synthetic,
            "depth-cnn": self.depth_cnn,
            "side-by-side": self.side_by_side,
        }
        cpu |= {f"uci-{data}": functools.partial(self.uci, data) for data in UCI_SETS}
        for name in ("depth-truncation", "depth-fixed", "depth-width"):
            cpu |= preset(name)
        for name in ("depth-continual", "ans-cnn-fashion", "ans-cnn-fashion-grid"):
            cpu |= preset(name, self.fashion)
        gpu = {}
        for name in (name for name in ans_tune.presets() if "-cifar" in name):
            source = {"data.path": self.options.cifar10} if "cifar100" not in name else {}
            gpu |= preset(name, source | {"epochs": self.options.epochs})
        return {"cpu": cpu, "gpu": gpu}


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
    parser.add_argument("--cifar10", default="cifar10", help="a folder of images")
    parser.add_argument("--uci", help="a folder of NAME.csv and NAME.test-rows.txt")
    parser.add_argument("--epochs", type=int, default=120, help="of ResNet-50 and VGG-16")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    groups = Lab(options).experiments()
    every = groups["cpu"] | groups["gpu"]
    names = [name for word in options.names for name in groups.get(word, [word])]
    if unknown := set(names) - every.keys():
        parser.error(f"there is no experiment {', '.join(unknown)}. Choose from: {', '.join(every)}")
    torch.set_num_threads(1)
    with connected(None, options.workers):
        for name in names:
            (RESULTS / f"{name}.json").write_text(json.dumps(rounded(every[name]())) + "\n")
            print(name, flush=True)


if __name__ == "__main__":
    main()
