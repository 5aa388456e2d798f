"""Replays pruning on recorded curves of all four methods, and compares the front with the unpruned search's.

    python benchmarks/pruning.py STORE.db [--fashion NAME_OR_FOLDER] [--curves 120] [--orders 200]

The curves are trained into STORE.db unless they are there already: a random search of the default space,
unpruned, on digits and on 12,000 rows of Fashion-MNIST. Each order is 60 of them, handed to the product's own
coordinator with two workers. The hypervolume's reference point is the median final error and ECE.
"""

import argparse
import random
import statistics
import sys
from pathlib import Path
from unittest.mock import patch

from hypervolume import hypervolume, point_of

import ans_tune
from ans_tune.jobs import Metrics
from ans_tune.records import Study, Trial
from ans_tune.search.pruning import Rule, rule_named
from ans_tune.search.rungs import Rung
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.reader import read_study

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.stand_ins import pretend, simulate

TRIALS, EPOCHS = 60, 27
RULES = {
    name: rule_named(name, {"accuracy": -1, "ece": 1}) for name in ("forecast", "overconfidence", "pareto")
} | {
    "error + ECE": Rule(lambda metrics: (metrics["ece"] - metrics["accuracy"],)),
    "accuracy alone": Rule(lambda metrics: (-metrics["accuracy"],)),
    "random": Rule(lambda metrics: (random.Random(metrics["nll"]).random(),)),
}


def replay(order: list[Trial], rule: Rule) -> list[Trial]:
    """The waves are those of the default search, TPE, but hold the recorded trials in this order."""
    spec, upcoming = read_study({"data": "digits"}), iter(order)
    curves = {frozenset(spec.search_space.settings(t.params).items()): t.curve for t in order}
    study = Study(spec, TRIALS, DataSummary([1, 8, 8], 10, 1150, 288, 359, ""), [])

    def scores(settings: dict, epoch: int) -> Metrics:
        return curves[frozenset(settings.items())][epoch - 1]

    with (
        patch(
            "ans_tune.search.trial_table.rungs_of", lambda _: {epoch: Rung(3, rule) for epoch in spec.rungs}
        ),
        patch(
            "ans_tune.search.sampling.Sampler.wave",
            lambda _, size, __: [next(upcoming).params for _ in range(size)],
        ),
    ):
        return simulate(study, 2, lambda job: pretend(job, scores))


def compare(name: str, recorded: list[Trial], orders: int) -> None:
    errors, eces = zip(*(point_of(trial.metrics) for trial in recorded), strict=True)
    reference = statistics.median(errors), statistics.median(eces)
    print(f"\n{name}, {len(recorded)} curves\n{'':<24}{'hypervolume':>16}{'epochs':>8}")
    for label, rule in RULES.items():
        shares, epochs = [], []
        for seed in range(orders):
            order = random.Random(seed).sample(recorded, TRIALS)
            trials = replay(order, rule)
            kept = hypervolume((point_of(t.metrics) for t in trials if t.state == "COMPLETE"), reference)
            shares.append(kept / hypervolume((point_of(t.metrics) for t in order), reference))
            epochs.append(sum(trial.epochs for trial in trials) / (TRIALS * EPOCHS))
        error = statistics.stdev(shares) / orders**0.5
        print(
            f"{label:<24}{statistics.mean(shares):>8.3f} ± {error:.3f}{statistics.mean(epochs):>8.1%}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("--fashion", default="fashion-mnist")
    parser.add_argument("--curves", type=int, default=120)
    parser.add_argument("--orders", type=int, default=200)
    parser.add_argument(
        "--seed", type=int, default=2, help="of the searches; the default rule was chosen on 0 and 1"
    )
    options = parser.parse_args()
    storage = f"sqlite:///{options.store}"
    for data, source in {"digits": "digits", "fashion": {"path": options.fashion, "limit": 12_000}}.items():
        name = f"{data}-{options.seed}"
        study = {"name": name, "data": source, "search": "random", "pruning": False, "seed": options.seed}
        ans_tune.run(study, trials=options.curves, storage=storage)
        compare(
            name, [t for t in ans_tune.trials(name, storage=storage) if t.state == "COMPLETE"], options.orders
        )


if __name__ == "__main__":
    main()
