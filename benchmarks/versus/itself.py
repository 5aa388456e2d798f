"""Compares a method with itself under other seeds, many times, and counts how often `versus` finds a difference.

    python benchmarks/versus/itself.py STORE.db

Each comparison has its own seed, and the default three repeats and three seeds. Half are on digits, whose test rows are
drawn anew for each repeat, and half on the synthetic regression, whose test rows are given.
"""

import itertools

from lab import one_core, parser_for, store

import ans_tune

METHODS, DATA, ROUNDS = ("none", "dropout", "ans"), ("digits", "synthetic"), 8
SPACE = {"lr": {"low": 3e-3, "high": 3e-2, "log": True}, "width": 16, "layers": 1, "batch_size": 64}


def main():
    storage, found = parser_for(__doc__).parse_args().storage, []
    with one_core():
        for seed, (_, method, data) in enumerate(itertools.product(range(ROUNDS), METHODS, DATA)):
            study = {"name": f"itself-{seed}", "seed": seed, "data": data, "epochs": 4, "space": SPACE}
            options = {"methods": [method, method], "trials": 3, "limit": 800, "maps": False}
            differences = ans_tune.versus(study, storage=storage, **options).differences
            assert all(one.low is not None for one in differences)
            decided = [one.metric for one in differences if one.verdict != "undecided"]
            # How far each mean went towards being called a difference: 1 is the end of the interval.
            reach = max(abs(one.mean) / (one.high - one.mean) for one in differences)
            found.append({"method": method, "data": data, "decided": decided, "reach": reach})
    store("itself", found)


if __name__ == "__main__":
    main()
