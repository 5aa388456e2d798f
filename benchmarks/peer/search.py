"""The peer: a search as a competent user writes it, with stock Ray Tune and OptunaSearch on SQLite.

It trains the settings in a JSON file, and takes from ans-tune only the study reader and the data loader, so
that its rows and cells are the same. It writes into the working directory. benchmarks/against_peer.py runs it.

It starts a stock Ray, which queries cloud metadata addresses at start-up.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import ray
from ray import tune
from ray.tune.search.optuna import OptunaSearch
from trainable import train

from ans_tune.sources.loading import load_dataset
from ans_tune.spec.reader import parse_assignments, read_study

WRITTEN_FOR = {"optimizer": "adamw", "schedule": "cosine", "augment": False}


class Suggester:
    """The study's conditional space, as an Optuna define-by-run function."""

    def __init__(self, space: Any) -> None:
        self.space = space

    def __call__(self, trial: optuna.Trial) -> None:
        def suggest(name: str, dimension: Any) -> Any:
            if not hasattr(dimension, "low"):
                return trial.suggest_categorical(name, dimension.values)
            low, high, step, log = dimension.low, dimension.high, dimension.step, dimension.log
            if dimension.is_integer:
                return trial.suggest_int(name, low, high, step=step or 1, log=log)
            return trial.suggest_float(name, low, high, step=step, log=log)

        self.space.draw(suggest)


def standardised_data(spec: Any) -> dict[str, Any]:
    """Standardised once, so that no trial pays for a transform."""
    dataset = load_dataset(**spec.data.model_dump(), seed=spec.seed)
    mean, std = (values.astype(np.float32).reshape(-1, 1, 1) for values in (dataset.mean, dataset.std))
    splits = {"train": dataset.train, "validation": dataset.validation}
    arrays = {name: (np.ascontiguousarray((x - mean) / std), y) for name, (x, y) in splits.items()}
    return arrays | {"classes": dataset.classes}


def search(spec: Any, points: list[dict[str, Any]], workers: int, gpus: float) -> list[dict[str, Any]]:
    """Each trial's parameters, final scores, and the times at which it started and ended."""
    space = spec.search_space
    for name, value in WRITTEN_FOR.items():
        if any(space.settings(point)[name] != value for point in points):
            raise SystemExit(f"The peer is written for {name}: {value} alone.")
    ray.init(address="local", include_dashboard=False)
    searcher = OptunaSearch(
        Suggester(space),
        metric=["accuracy", "ece"],
        mode=["max", "min"],
        points_to_evaluate=points,
        sampler=optuna.samplers.RandomSampler(spec.seed),
        storage=optuna.storages.RDBStorage("sqlite:///peer.db"),
    )
    study = {"model": spec.model, "epochs": spec.epochs, "fixed": space.fixed, "on_gpu": gpus > 0}
    trainable = tune.with_parameters(train, data=standardised_data(spec), study=study)
    results = tune.Tuner(
        tune.with_resources(trainable, {"cpu": 1, "gpu": gpus}),
        tune_config=tune.TuneConfig(
            search_alg=searcher, num_samples=len(points), max_concurrent_trials=workers, reuse_actors=True
        ),
        run_config=tune.RunConfig(storage_path=str(Path("ray-results").resolve()), verbose=0),
    ).fit()
    if results.errors:
        raise results.errors[0]
    kept = ("accuracy", "ece", "started", "ended")
    return [{"params": result.config} | {key: result.metrics[key] for key in kept} for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("points", type=Path, help="a JSON list of each trial's parameters")
    parser.add_argument("results", type=Path, help="the JSON file to write")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--gpus", type=float, default=0, help="each trial's share of a GPU")
    options = parser.parse_args()
    spec = read_study(options.study, parse_assignments(options.set, "--set"))
    trials = search(spec, json.loads(options.points.read_text()), options.workers, options.gpus)
    options.results.write_text(json.dumps(trials))


if __name__ == "__main__":
    main()
