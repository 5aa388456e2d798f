"""Runs the comparisons of docs/results.md on one core. They go on from STORE.db, and each writes results/NAME.json.

    python benchmarks/versus/compare.py STORE.db NAME... [--fashion FOLDER] [--features FILE.npz]

width-32, width-256, width-2048   ANS with so many gates, on Fashion-MNIST, with the paper's optimiser
features-few, features-many       the same on the features that features.py writes
alpha-32, alpha-256, alpha-2048   a grid of α at each width, with the default optimiser

Any other NAME is a comparison that STORE.db already has, such as four-fashion from
`ans-tune versus fashion-mnist --limit 4000 --name four-fashion`.
"""

import statistics

from lab import digest, one_core, parser_for, store

import ans_tune
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry
from ans_tune.studies.versus import read_experiment

WIDTHS, ALPHAS = (32, 256, 2048), [0, 0.01, 0.1, 1]
PAPERS_RECIPE = {
    "optimizer": "sgd",
    "momentum": 0.9,
    "weight_decay": 1e-4,
    "schedule": "step",
    "batch_size": 64,
    "lr": {"low": 0.01, "high": 0.1, "log": True},
    "dropout.rate": {"low": 0.1, "high": 0.5},
    "ans.alpha": {"low": 0.1, "high": 2, "log": True},
    "ans.beta": 1,
}


def of_ans(path, rows, epochs, space, **keys):
    return {
        "data": {"path": path, "limit": rows},
        "epochs": epochs,
        "select": {"maximize": "accuracy"},
        "space": PAPERS_RECIPE | space,
        "versus": {
            "methods": ["none", "dropout", "ans"],
            "trials": 4,
            "repeats": 5,
            "seeds": 2,
            "maps": False,
        },
    } | keys


def comparisons(options):
    # The features are standardised, and a linear head on so many needs smaller steps than a hidden layer does.
    slower = {"lr": {"low": 0.002, "high": 0.05, "log": True}}
    return {
        f"width-{width}": of_ans(options.fashion, 2500, 8, {"width": width, "layers": 1}) for width in WIDTHS
    } | {
        "features-few": of_ans(options.features, 625, 12, slower, model="probe:identity"),
        "features-many": of_ans(options.features, 6250, 4, slower, model="probe:identity"),
    }


def grid_of_alphas(name, options):
    """Validation scores of the last epoch. Nothing is chosen by them."""
    space = {
        "method": ["none", "ans"],
        "ans.alpha": ALPHAS,
        "width": int(name.partition("-")[2]),
        "layers": 1,
    }
    study = {"name": name, "data": {"path": options.fashion, "limit": 4000, "validation": 0.5}, "epochs": 8}
    study |= {"search": "grid", "pruning": False, "space": space | {"seed": [0, 1, 2]}}
    ans_tune.run(study, storage=options.storage)
    trials = ans_tune.trials(name, storage=options.storage)
    return {
        alpha: {
            score: [statistics.fmean(own), statistics.stdev(own) / len(own) ** 0.5]
            for score in ("accuracy", "nll", *["gates_open"] * (alpha != "none"))
            for own in [
                [one.metrics[score] for one in trials if one.params.get("ans.alpha", "none") == alpha]
            ]
        }
        for alpha in ("none", *ALPHAS)
    }


def main():
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME")
    parser.add_argument(
        "--fashion", default="/usr/share/datasets/fashion-mnist", help="a folder of IDX files"
    )
    parser.add_argument("--features", default="features.npz")
    options = parser.parse_args()
    with one_core():
        for name in options.names:
            if name.startswith("alpha-"):
                store(name, grid_of_alphas(name, options))
                continue
            if study := comparisons(options).get(name):
                ans_tune.versus(study, name=name, storage=options.storage)
            with Database(options.storage) as database:
                store(name, digest(read_experiment(database, get_entry(database, name))))


if __name__ == "__main__":
    main()
