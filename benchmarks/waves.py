"""TPE in waves against TPE one trial at a time, and against random search.

    python benchmarks/waves.py STORE.db [--seeds 100] [--unpruned]

Training so many studies would take days, so each trial is looked up: it gets the recorded curve of the nearest
trial of its method in STORE.db, which benchmarks/pruning.py fills. Every study has 60 trials of the default
space, pruned, and runs through the product's own coordinator. The figure is the hypervolume of its front, as a
share of that of all the recorded trials.
"""

import argparse
import contextlib
import functools
import math
import statistics
import sys
from pathlib import Path
from unittest.mock import patch

from hypervolume import hypervolume, point_of

import ans_tune
from ans_tune.records import Study, Trial
from ans_tune.search.coordinator import Coordinator
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.reader import read_study

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.stand_ins import pretend, simulate

# Search, workers, and whether they are GPUs, which take larger waves. No workers stands for one trial at a time.
CONTENDERS = {
    "TPE, one at a time": ("tpe", 0, False),
    "TPE, waves for 2 cores": ("tpe", 2, False),
    "TPE, waves for a GPU": ("tpe", 1, True),
    "random": ("random", 2, False),
}


def search(recorded: list[Trial], sampler: str, workers: int, on_gpu: bool, **keys: object) -> list[Trial]:
    spec = read_study({"data": "digits", "search": sampler, **keys})
    ranges = {name: one.values or (one.low, one.high) for name, one in spec.search_space.dimensions.items()}
    spans = {
        name: math.log(max(ends) / min(ends)) for name, ends in ranges.items() if not isinstance(ends[0], str)
    }

    @functools.cache
    def nearest(items: frozenset) -> Trial:
        settings = dict(items)

        def distance(trial: Trial) -> float:
            # The learning rate matters most, and so must not be drowned out by a method's other settings.
            steps = {
                name: math.log(value / settings[name]) / spans[name]
                for name, value in trial.params.items()
                if spans.get(name)
            }
            return math.hypot(3 * steps.pop("lr"), *steps.values())

        return min(
            (trial for trial in recorded if trial.params["method"] == settings["method"]), key=distance
        )

    def scores(settings: dict, epoch: int) -> dict:
        return nearest(frozenset(settings.items())).curve[epoch - 1]

    study = Study(spec, 60, DataSummary([1, 8, 8], 10, 1150, 288, 359, ""), [])
    with contextlib.nullcontext() if workers else patch.object(Coordinator, "_wave_size", lambda *_: 1):
        return simulate(
            study, workers or 1, lambda job: pretend(job, scores), on_gpu=on_gpu, ahead=bool(workers)
        )


def compare(name: str, recorded: list[Trial], seeds: int, pruning: bool) -> None:
    points = [point_of(trial.metrics) for trial in recorded]
    reference = statistics.median(error for error, _ in points), statistics.median(ece for _, ece in points)
    print(f"\n{name}, {seeds} seeds\n{'':<24}{'hypervolume':>16}{'epochs':>8}")
    for label, contender in CONTENDERS.items():
        studies = [search(recorded, *contender, seed=seed, pruning=pruning) for seed in range(seeds)]
        shares = [
            hypervolume((point_of(t.metrics) for t in trials if t.state == "COMPLETE"), reference)
            / hypervolume(points, reference)
            for trials in studies
        ]
        epochs = statistics.mean(sum(trial.epochs for trial in trials) for trials in studies)
        error = statistics.stdev(shares) / seeds**0.5
        print(f"{label:<24}{statistics.mean(shares):>8.3f} ± {error:.3f}{epochs:>8.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--unpruned", action="store_true")
    options = parser.parse_args()
    storage = f"sqlite:///{options.store}"
    for status in ans_tune.status(storage=storage):
        recorded = [
            trial for trial in ans_tune.trials(status.name, storage=storage) if trial.state == "COMPLETE"
        ]
        compare(status.name, recorded, options.seeds, not options.unpruned)


if __name__ == "__main__":
    main()
