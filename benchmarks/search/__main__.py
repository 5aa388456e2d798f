"""The real coordinator beside Optuna and random search, at equal epochs.

    python benchmarks/search record CURVES --data FOLDER --fashion FOLDER
    python benchmarks/search recorded CURVES RESULTS.jsonl [--half held-out] [--seeds 20] [--only NAME...]
    python benchmarks/search lcbench|lcbench-warm LCBENCH RESULTS.jsonl [the same options]
    python benchmarks/search drawing

`record` trains every point of one space, with all four methods, on each data set of tasks.py, into the folder CURVES.
`--data` holds those tables, which are from the UCI Machine Learning Repository and from ageron/data, with the target
last. `--fashion` holds Fashion-MNIST's IDX files. `recorded` replays searches of that space.

LCBENCH is lcbench/ of the GitHub repository slds-lmu/yahpo_data: YAHPO Gym's surrogate (Pfisterer et al. 2022) of
LCBench (Zimmer, Lindauer and Hutter 2021). Its tasks at even positions are the development half.

Develop on that half only. Whatever CURVES or RESULTS.jsonl holds already is not run again.
"""

import argparse
import json
import math
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from drawing import time_drawing
from measures import EXPERIMENTS, UNPRUNED
from tasks import DATA, RecordedTask, lcbench_tasks

# With fewer, a standard error is taken over all runs, and so includes the differences between tasks.
FEW_SEEDS = 5


def record_all(options: argparse.Namespace) -> None:
    from recording import record, small_dataset

    options.folder.mkdir(exist_ok=True)
    for name, (file, task) in (DATA["development"] | DATA["held-out"]).items():
        if not (curves := options.folder / f"{name}.npz").exists():
            path = options.data / file if file else {"fashion-mnist": options.fashion, "digits": None}[name]
            record(small_dataset(path, task), curves)


def measure(options: argparse.Namespace) -> None:
    if options.part == "recorded":
        tasks = [RecordedTask(options.folder / f"{name}.npz") for name in DATA[options.half]]
        related = [
            next(other for other in (*tasks[index + 1 :], *tasks) if other.classifies == task.classifies)
            for index, task in enumerate(tasks)
        ]
    else:
        tasks = lcbench_tasks(options.folder, options.half)
        related = [tasks[index - 1] for index in range(len(tasks))]
    experiments = {
        name: experiment
        for name, experiment in EXPERIMENTS[options.part].items()
        if not options.only or name.startswith(tuple(options.only))
    }
    options.results.touch()
    rows = map(json.loads, options.results.read_text().splitlines())
    done = {
        (row["contender"], row["task"], row["seed"]): row["figures"]
        for row in rows
        if row["part"] == options.part
    }
    for seed in range(options.seeds):
        for task, other in zip(tasks, related, strict=True):
            for name in (name for name in experiments if (name, task.name, seed) not in done):
                # Each task has seeds of its own, or all would begin with the same lucky or unlucky settings.
                figures = experiments[name](task, other, zlib.crc32(f"{task.name} {seed}".encode()) // 2)
                done[name, task.name, seed] = figures
                row = {
                    "part": options.part,
                    "contender": name,
                    "task": task.name,
                    "seed": seed,
                    "figures": figures,
                }
                with options.results.open("a") as file:
                    print(json.dumps(row), file=file)
    runs = defaultdict(lambda: defaultdict(list))
    for (name, task_name, _), figures in done.items():
        runs[name][task_name].append(figures)
    names = [task.name for task in tasks]
    for group in [names, *([name] for name in names if options.part == "recorded")]:
        show(group, {name: runs[name] for name in EXPERIMENTS[options.part] if runs[name][names[0]]})


def show(tasks: list[str], runs: dict[str, dict[str, list[dict[str, float]]]]) -> None:
    """The mean over tasks, ± its standard error over seeds. A hypervolume is a share of the unpruned search's."""
    print(f"\n{tasks[0] if len(tasks) == 1 else f'{len(tasks)} tasks'}")
    for contender, by_task in runs.items():
        cells = []
        for figure in by_task[tasks[0]][0]:
            values = [np.array([run[figure] for run in by_task[task]]) for task in tasks]
            if figure == "hypervolume" and UNPRUNED in runs:
                wholes = (np.mean([run[figure] for run in runs[UNPRUNED][task]]) for task in tasks)
                values = [own / whole for own, whole in zip(values, wholes, strict=True)]
            mean = np.mean([own.mean() for own in values])
            error = np.sqrt(sum(own.var(ddof=len(own) > 1) / len(own) for own in values)) / len(values)
            if min(map(len, values)) < FEW_SEEDS:
                error = np.concatenate(values).std() / math.sqrt(sum(map(len, values)))
            cells.append(
                f"{figure} {mean:.0f}" if figure == "epochs" else f"{figure} {mean:.3f} ± {error:.3f}"
            )
        print(f"  {contender:<44}{len(by_task[tasks[0]]):>3} seeds  " + "   ".join(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    recording = parts.add_parser("record")
    recording.add_argument("folder", type=Path)
    recording.add_argument("--data", type=Path, required=True)
    recording.add_argument("--fashion", type=Path, required=True)
    parts.add_parser("drawing")
    for name in EXPERIMENTS:
        part = parts.add_parser(name)
        part.add_argument("folder", type=Path)
        part.add_argument("results", type=Path)
        part.add_argument("--half", choices=DATA, default="development")
        part.add_argument("--seeds", type=int, default=20 if name == "recorded" else 3)
        part.add_argument("--only", nargs="+", metavar="NAME", help="contenders whose names begin so")
    options = parser.parse_args()
    {"record": record_all, "drawing": lambda _: time_drawing()}.get(options.part, measure)(options)


if __name__ == "__main__":
    main()
