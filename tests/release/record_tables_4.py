"""Made tests/fixtures/release-0.1.0-tables-4. It ran once, in that empty folder, with the release on PYTHONPATH.

All is as the release wrote it, but for the folder's own path, which becomes /PROJECT.
"""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from rig.interface import command_interface, printed_json, python_interface
from rig.stand_ins import Workers, shorten_auto

import ans_tune
from ans_tune.automl import table_plan

CODE = {
    "kept_loop.py": """import torch


def train(trial):
    model = torch.nn.Linear(2, 1).double()
    optimizer = torch.optim.SGD(model.parameters(), trial.params["lr"], momentum=0.9)
    for _ in trial.epochs(model=model, optimizer=optimizer):
        inputs = torch.randn(16, 2).double()
        loss = (model(inputs) - inputs[:, :1]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        trial.report(loss=loss.item())
""",
    "kept_code.py": """from torch import nn

import ans_tune


def build(shape):
    return nn.Sequential(nn.Linear(shape[0], 4), nn.Tanh())


class Shake(ans_tune.Method):
    settings = {"size": ans_tune.Setting(0.3, "The range of the noise.", high=2)}

    def noise_size(self, rows):
        return rows * sum(self.widths)

    def forward(self, inputs, noise):
        for stage, own in zip(self.stages, noise.view(len(inputs), -1).split(self.widths, 1)):
            inputs = stage(inputs) + self.size * (own - 0.5)
        return self.head(inputs)[None], 0 * inputs.sum()
""",
}
SMALL = {"search": "grid", "precision": "float64", "checkpoint_every": 0, "keep_weights": 1}
PRUNED = {"epochs": 4, "pack": 2, "pruning": {"first_epoch": 2, "factor": 2}}
TABLE, TINY = {"path": "visits.csv", "target": "outcome"}, {"width": 3, "layers": 1}
PLAIN = TABLE | {"drop": ["remark"]}
STUDIES = {
    "visits": SMALL
    | PRUNED
    | {"data": TABLE, "space": TINY | {"method": ["none", "ans"], "lr": [0.003, 0.03], "width": [2, 3]}},
    "loop": {"search": "grid", "checkpoint_every": 0, "function": "kept_loop:train", "epochs": 4}
    | {"objectives": {"loss": "minimize"}, "pruning": False, "space": {"lr": [0.01, 0.1, 0.2]}},
    "own": SMALL
    | {"data": PLAIN, "model": "kept_code:build", "epochs": 3, "pack": 1, "pruning": False}
    | {"space": {"method": ["none", "kept_code:Shake"], "lr": 0.03}},
    "scans": SMALL | {"data": "scans", "model": "cnn", "epochs": 2, "space": TINY | {"lr": [0.01, 0.03]}},
}
STOPS = {"visits": 11, "loop": 6, "own": 4}
random = np.random.default_rng(0)


def write_data():
    """Each column is one that later releases read by other rules."""
    rows, level = 160, random.integers(3, size=160)

    def near(step, spread):
        return (step * (level + 2) + random.normal(0, spread, rows)).round().astype(int)

    words = np.array([["calm", "rested"], ["tired", "sore"], ["faint", "dizzy"]])[level]
    table = {
        "n": np.arange(rows) + 1,
        "patient_id": random.permutation(np.repeat(np.arange(40) + 500, 4)),
        "date": pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(rows) * 2, "D"),
        "oxygen": [f"{value}%" for value in near(20, 8)],
        "fee": [f"{random.choice(['$', '¥'])}{value}" for value in near(30, 15)],
        "pulse": [">120" if value > 120 else value for value in near(35, 15)],
        "remark": [
            f"felt {random.choice(own)} on day {random.integers(30)} and {random.choice(own)} after the walk"
            for own in words
        ],
        "days": (3 * level + random.normal(6, 1, rows)).round(2),
        "outcome": np.where(random.random(rows) < 0.1, "NA", np.array(["home", "ward", "urgent"])[level]),
    }
    pd.DataFrame(table).to_csv("visits.csv", index=False)
    pd.DataFrame(table)[::4].to_csv("new.csv", index=False)
    for split, count in (("train", 12), ("test", 3)):
        for label, brightest in (("dark", 34_000), ("light", 50_000)):
            (folder := Path("scans", split, label)).mkdir(parents=True)
            for number in range(count):
                pixels = random.integers(30_000, brightest, size=(8, 8), dtype=np.uint16)
                Image.fromarray(pixels).save(folder / f"{number}.png")


def save(name, document):
    Path(name).write_text(json.dumps(document) + "\n")


def outcomes(name, **where):
    return [
        {"state": trial.state, "curve": [entry.get("nll", entry.get("loss")) for entry in trial.curve]}
        for trial in ans_tune.trials(name, **where)
    ]


write_data()
for name, text in CODE.items():
    Path(name).write_text(text)
for name, study in STUDIES.items():
    save(f"{name}.yaml", study)
with Workers(work=None).in_place_of_ray() as workers, pytest.MonkeyPatch.context() as patch:
    for name, reports in STOPS.items():
        ans_tune.run(f"{name}.yaml", storage="sqlite:///whole.db")
        workers.stop_after(reports)
        with contextlib.suppress(KeyboardInterrupt):
            ans_tune.run(f"{name}.yaml")
        workers.after_report = lambda: None
    save("undisturbed.json", {name: outcomes(name, storage="sqlite:///whole.db") for name in STOPS})
    ans_tune.run("scans.yaml")
    ans_tune.heatmap("visits", "lr", "width", fill=True, seeds=1).save("filled.json")

    # Small members, each with a weight, so that the mixtures hold every kind.
    shorten_auto(patch)
    patch.setattr("ans_tune.automl.table_plan._rounds", lambda _: 8)
    space = table_plan._classical_space
    fewer = {"extra_trees": {"trees": 4, "leaf_rows": [1, 3], "columns": {"low": 0.02, "high": 1.0}}}
    patch.setattr(table_plan, "_classical_space", lambda size: space(size) | fewer)
    patch.setattr("ans_tune.automl.table_plan._FOLDS_BY_PASSES", {0: 2})
    patch.setattr("ans_tune.automl.network_portfolio._WIDTHS", (4, 8))
    patch.setattr(
        "ans_tune.exporting.mixing.mixture_weights", lambda own, *_: np.full(len(own), 1 / len(own))
    )
    ans_tune.auto("visits.csv", target="outcome", encoder="none", name="mixed", time=120)
    ans_tune.auto("visits.csv", target="days", drop="remark", name="days", time=120)

    lines = ["confirm visits --top 1 --seeds 2 --json", "status --json"]
    lines += [f"trials {name} --format json" for name in (*STUDIES, "mixed", "days")]
    save("printed.json", {line: printed_json(*line.split()) for line in lines})
for name in STUDIES:
    ans_tune.export(name, f"{name}-model")
for name in ("visits", "own", "scans", "mixed", "days"):
    data, code = "scans/test" if name == "scans" else "new.csv", ["kept_code:build", "kept_code:Shake"]
    options = {"interval": 0.8, "model": code if name == "own" else None}
    ans_tune.predict(f"{name}-model", data, f"{name}-predictions.csv", **options)
save("interface.json", {"python": python_interface(), "commands": command_interface()})

shutil.make_archive("scans", "zip", base_dir="scans")
for leftover in ("scans", "whole.artifacts", "__pycache__"):
    shutil.rmtree(leftover, ignore_errors=True)
Path("whole.db").unlink()
for file in Path().glob("*-model/study.yaml"):
    file.write_text(file.read_text().replace(str(Path.cwd()), "/PROJECT"))
with contextlib.closing(sqlite3.connect("ans-tune.db", isolation_level=None)) as store:
    for column in ("spec", "notices"):
        store.execute(
            f"UPDATE ans_studies SET {column} = replace({column}, ?, '/PROJECT')", [str(Path.cwd())]
        )
    store.executescript("PRAGMA page_size = 1024; VACUUM")
