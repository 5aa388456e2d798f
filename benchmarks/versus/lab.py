"""What the real comparisons here share: training on one core of this process, and a file for each result."""

import argparse
import contextlib
import json
import sys
import time
from dataclasses import asdict
from pathlib import Path

from ans_tune.reports.versus import sentences, tables
from ans_tune.reports.versus.judgement import judge

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from rig.stand_ins import Workers

RESULTS = Path(__file__).with_name("results")


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("storage", type=lambda path: f"sqlite:///{path}", metavar="STORE.db")
    return parser


@contextlib.contextmanager
def one_core():
    """The real engine, without Ray."""
    with Workers(work=None).in_place_of_ray():
        yield


def store(name, result):
    rounded = json.loads(json.dumps(result), parse_float=lambda text: float(f"{float(text):.5g}"))
    (RESULTS / f"{name}.json").write_text(json.dumps(rounded) + "\n")
    print(f"{name}, after {time.process_time():.0f} core-seconds", flush=True)


def digest(experiment):
    """What docs/results.md needs of a comparison."""
    return asdict(judge(experiment)) | {
        "design": f"{sentences.design_of(experiment)} {sentences.rows_of(experiment)}",
        "network": experiment.network,
        "rows": asdict(experiment.rows),
        "epochs": experiment.epochs,
        "labels": {one.name: one.label for one in experiment.methods},
        "metrics": {name: one.title for name, one in experiment.metrics.items()},
        "table": tables.method_table(experiment),
        "alphas": list(
            {
                run.repeat: run.settings["ans.alpha"]
                for one in experiment.methods
                for run in one.runs
                if "ans.alpha" in run.settings
            }.values()
        ),
    }
