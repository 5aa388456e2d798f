"""`ans-tune auto` beside the best of several plain scikit-learn models, on made-up tables of unusual shapes.

    python benchmarks/shapes.py RESULTS.jsonl [--seconds 30] [--data wide no_signal] [--splits 0 1] [--pinned]

The loss is the NLL or the RMSE of 10,000 further rows. The best plain model is picked by those same rows, which
favours it. Our aim is at most 3% more loss on every shape. Each result is appended to RESULTS.jsonl, and one that is
there already is not measured again.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from auto_runs import OURS, Run, execute, geometric_mean, measured, ours, parser_for, scored
from shapes_tables import SHAPES, tables

PLAIN, AIM = "scikit-learn", 1.03


def measure(run: Run) -> dict:
    (train, test), classes = tables(run.data, run.split), SHAPES[run.data].classes
    task = "classification" if classes else "regression"
    if run.contender == OURS:
        return scored(train, test, classes, lambda folder: ours(folder, task, run.limit))
    with TemporaryDirectory() as scratch:
        train.to_csv(Path(scratch, "train.csv"), index=False)
        test.to_csv(Path(scratch, "test.csv"), index=False)
        losses = json.loads(
            execute(
                Path(scratch), sys.executable, Path(__file__).resolve().with_name("shapes_peers.py"), task
            )
        )
    return {"loss": min(losses.values()), "best": min(losses, key=losses.get), "losses": losses}


def show(results: pd.DataFrame) -> None:
    own, plain = (results[results["contender"] == one].set_index(["data", "split"]) for one in (OURS, PLAIN))
    table = pd.DataFrame({OURS: own["loss"], "seconds": own.get("seconds"), PLAIN: plain["loss"]})
    table = table.assign(best=plain.get("best"), ratio=table[OURS] / table[PLAIN])
    print(table.to_string(float_format="{:.4g}".format))
    if len(ratios := table["ratio"].dropna().groupby("data").agg(geometric_mean)):
        print(
            f"Geometric mean {geometric_mean(ratios):.3f}; the worst is {ratios.idxmax()}, {ratios.max():.3f}"
        )
        print(f"Above {AIM}: {', '.join(ratios.index[ratios > AIM]) or 'none'}")


def main() -> None:
    parser = parser_for(__doc__, SHAPES, splits=1)
    parser.add_argument("--seconds", type=float, default=30.0)
    parser.add_argument("--only", nargs="+", choices=[OURS, PLAIN], default=[OURS, PLAIN])
    options = parser.parse_args()
    runs = [
        Run(name, split, contender, options.seconds if contender == OURS else 0)
        for split in options.splits
        for name in options.data or SHAPES
        for contender in options.only
    ]
    show(measured(runs, measure, options))


if __name__ == "__main__":
    main()
