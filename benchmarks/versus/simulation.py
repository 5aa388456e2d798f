"""How often the intervals of `versus` hold a known difference, and how often they find one.

    python benchmarks/versus/simulation.py [--comparisons 1000]

A simulated score is the method's true one, plus the luck of its search, of its seed and of its test rows, and an effect
of its training rows. The rows come from a pool of 1,000, which each repeat splits anew. The five scores' luck has a
correlation of 0.5. It writes results/simulation.json beside this file.
"""

import argparse
import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ans_tune.catalog.metrics import Metric
from ans_tune.reports.versus.differences import differences_of
from ans_tune.scoring.margins import PARTS
from ans_tune.versus_records import Experiment, MethodResults, Rows, Run

METRICS = {f"score{place}": Metric(f"Score {place}", "higher") for place in range(5)}
TRAIN, VALIDATION, TEST, SEEDS = 640, 160, 200, 3
EFFECTS = (2, 4, 8)
"""In standard deviations of one repeat's difference."""


class World(NamedTuple):
    """The last four are the standard deviations that each gives to one run's score.

    The last method's search is `erratic` times as variable. With `skewed`, one search in ten goes badly wrong.
    """

    methods: int = 4
    repeats: int = 3
    same_test: bool = False
    erratic: float = 1
    skewed: bool = False
    seed: float = 1
    search: float = 1
    test_rows: float = 1
    training_rows: float = 0.5

    @property
    def deviation(self):
        """Of one repeat's difference between the first two methods."""
        return math.sqrt(
            2 * (self.seed**2 / SEEDS + self.search**2 + self.test_rows**2 + self.training_rows**2)
        )


WORLDS = {
    "Four methods, three repeats": World(),
    "Two methods": World(methods=2),
    "Five repeats": World(repeats=5),
    "Ten repeats": World(repeats=10),
    "The search's luck is five times the rest": World(search=5),
    "The test rows' luck is five times the rest": World(test_rows=5),
    "The same, with one test set for all repeats": World(test_rows=5, same_test=True),
    "The same, with ten repeats": World(test_rows=5, same_test=True, repeats=10),
    "One method's search is seven times as erratic": World(erratic=7),
    "One search in ten goes badly wrong": World(search=3, skewed=True),
    "The training rows' luck is five times the rest": World(training_rows=5),
}


def simulated(world, random):
    """A comparison in which every method is truly as good as the others."""

    def luck(*shape):
        shape = (*shape, world.methods)
        return (random.normal(size=(*shape, 1)) + random.normal(size=(*shape, len(METRICS)))) / math.sqrt(2)

    pool = TRAIN + VALIDATION + TEST
    as_test, as_training = luck(pool) * math.sqrt(TEST), luck(pool) * math.sqrt(TRAIN)
    runs = [[] for _ in range(world.methods)]
    for repeat in range(world.repeats):
        order = (
            np.r_[:TEST, TEST + random.permutation(pool - TEST)]
            if world.same_test
            else random.permutation(pool)
        )
        parts = world.test_rows * as_test[order[:TEST]].reshape(PARTS, -1, *as_test.shape[1:]).mean(1)
        rests = (parts.sum(0) - parts) / (PARTS - 1)
        search = luck()
        if world.skewed:
            search = 0.3 * search - 3.2 * ((random.random((world.methods, 1)) < 0.1) - 0.1)
        search[-1] *= world.erratic
        trained = world.search * search + world.training_rows * as_training[order[-TRAIN:]].mean(0)
        for seed, own in enumerate(trained + world.seed * luck(SEEDS)):
            for method, rows in enumerate((np.r_[[parts.mean(0)], rests] + own).swapaxes(0, 1).tolist()):
                whole, *without = (dict(zip(METRICS, row, strict=True)) for row in rows)
                runs[method].append(Run(repeat, repeat * SEEDS + seed, {}, whole, without, None, 0.0))
    methods = [MethodResults(f"m{place}", f"M{place}", [], own) for place, own in enumerate(runs)]
    rows, repeats = Rows(TRAIN, VALIDATION, TEST, world.same_test), world.repeats
    return Experiment("", "", "", None, rows, "m0", methods, 1, SEEDS, 1, repeats, repeats, {}, METRICS, {})


def measure(world, comparisons):
    """A true difference shifts an interval and leaves its width, so one simulation serves every effect."""
    random = np.random.default_rng(0)
    ends = np.array(
        [
            [(one.low, one.high) for one in differences_of(simulated(world, random))]
            for _ in range(comparisons)
        ]
    )
    held = (ends[..., 0] <= 0) & (ends[..., 1] >= 0)

    def power(place):
        return {
            effect: float((ends[:, place, 0] + effect * world.deviation > 0).mean()) for effect in EFFECTS
        }

    return {
        "together": float(held.all(1).mean()),
        "worst": float(held.mean(0).min()),
        "power": power(0),
        "power_elsewhere": power(1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--comparisons", type=int, default=1000)
    comparisons, worlds = parser.parse_args().comparisons, {}
    for name, world in WORLDS.items():
        worlds[name] = measure(world, comparisons)
        print(name, worlds[name], flush=True)
    path = Path(__file__).with_name("results") / "simulation.json"
    path.write_text(json.dumps({"comparisons": comparisons, "worlds": worlds}) + "\n")


if __name__ == "__main__":
    main()
