"""Runs the papers' experiments from their presets, and stores what docs/results.md is made from.

    python benchmarks/papers/run.py STORE.db EXPERIMENT... [--fashion FOLDER] [--cifar10 FOLDER]

Each experiment writes results/NAME.json beside this file. Studies live in STORE.db, so a run can be continued.
`cpu` stands for every experiment that suits two cores. The UCI sets are read from ANS_TUNE_DATA (docs/data.md).
`gpu` is one piece, of --minutes, of the ResNet-50 and VGG-16 runs: repeat it until no round is left.
"""

import argparse
import functools
import json
import time
from pathlib import Path

import cifar
import known_tasks
import numpy as np
import psutil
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
NAMES_A_ROW = ("method", "dropout.rate", "ans.alpha")
KEPT = ("depth", "depth_likely", "activation", "gates_open", "train_accuracy", "accuracy", "forgetting")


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

    def tested(self, preset: str, overrides: dict | None = None, name: str | None = None) -> dict | None:
        """Every trial of a grid, scored on the test rows, or None if a time limit has stopped it.

        Nothing is chosen by those scores.
        """
        study, entry, weights = self.study(preset, name or preset, overrides or {})
        if sum(trial.finished for trial in study.trials) < study.budget:
            return None
        inputs = reload_inputs(entry)
        evaluator = ModelEvaluator(inputs)
        shown = [*NAMES_A_ROW, *(key for key, value in study.spec.space.items() if isinstance(value, list))]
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

    def confirmed(self, preset: str, source: dict, name: str | None = None) -> dict:
        """Each method's best on fresh seeds, with the last epoch of its trial in the search."""
        study, *_ = self.study(preset, name or preset, source)
        confirmed = ans_tune.confirm(name or preset, storage=self.storage, workers=self.options.workers)
        finalists = json.loads(json.dumps(confirmed.finalists, default=vars))
        for one in finalists:
            metrics = study.trials[one["trial"]].metrics
            one["last"] = {key: metrics[key] for key in KEPT if key in metrics}
        budget = {"trials": study.budget, "epochs": study.spec.epochs, "seeds": len(confirmed.seeds)}
        return budget | {"data": str(study.data), "finalists": finalists}

    def known_tasks(self) -> dict:
        return known_tasks.run(load_inputs(reader.read_study("depth-continual", self.fashion)).dataset)

    def cifar_piece(self) -> None:
        options = self.options
        sources = {"cifar10": options.cifar10, "cifar100": options.cifar100}
        sources = {name: path for name, path in sources.items() if path or not any(sources.values())}

        def attempt(one: cifar.Round, seconds: float) -> dict | None:
            given = {"data.path": sources[one.data]} if sources[one.data] else {}
            given |= {"epochs": options.epochs, "time_limit": seconds}
            return rounded(self.tested(one.preset, one.overrides | given, f"{one.preset}-{one.label}"))

        wanted = [one for one in cifar.rounds() if one.data in sources]
        seconds = psutil.Process().create_time() + 60 * options.minutes - time.time()
        left = cifar.run_piece(wanted, attempt, options.results, options.epochs, seconds)
        print(f"{left} of {len(wanted)} rounds are left.")

    def experiments(self) -> dict:
        found = {"depth-synthetic": self.synthetic, "known-tasks": self.known_tasks}
        found |= {f"uci-{name}": functools.partial(uci.run, name) for name in uci.SPLITS}
        for name in ("depth-truncation", "depth-fixed", "depth-width"):
            found[name] = functools.partial(self.tested, name)
        for name in ("depth-continual", "ans-cnn-fashion", "ans-cnn-fashion-grid"):
            found[name] = functools.partial(self.tested, name, self.fashion)
        name = "depth-cnn-fashion"
        found[name] = functools.partial(self.tested, name, self.fashion | {"space.seed": [0, 1, 2]})
        for name in ("side-by-side", "side-by-side-cnn"):
            found[name] = functools.partial(self.confirmed, name, self.fashion)
        name, source = "side-by-side-cnn-cifar10", {"data.path": self.options.cifar10 or "cifar10"}
        return found | {name: functools.partial(self.confirmed, "side-by-side-cnn", source, name)}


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
    parser.add_argument(
        "--cifar10", help="a folder of images. Given just one CIFAR, `gpu` leaves the other out"
    )
    parser.add_argument("--cifar100", help="the same")
    parser.add_argument("--epochs", type=int, default=120, help="of ResNet-50 and VGG-16")
    parser.add_argument("--minutes", type=float, default=9, help="of one piece of those")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results"))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    lab = Lab(options)
    every = lab.experiments()
    names = [name for word in options.names for name in (every if word == "cpu" else [word])]
    if unknown := set(names) - {*every, "gpu"}:
        parser.error(f"there is no experiment {', '.join(unknown)}. Choose from: gpu, {', '.join(every)}")
    options.results.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    with connected(None, options.workers):
        for name in names:
            if name == "gpu":
                lab.cifar_piece()
            else:
                (options.results / f"{name}.json").write_text(json.dumps(rounded(every[name]())) + "\n")
                print(name, flush=True)


if __name__ == "__main__":
    main()
