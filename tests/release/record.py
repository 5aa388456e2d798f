"""Makes a tests/fixtures/release-VERSION folder. Run it once, in that empty folder, with the release on PYTHONPATH.

All is as the release wrote it, but for the folder's own path in the store, which becomes /PROJECT.
"""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from rig.interface import command_interface, printed_json, python_interface
from rig.stand_ins import Workers

import ans_tune

SMALL = {"search": "grid", "precision": "float64", "checkpoint_every": 0}
METHODS = {"method": ["none", "dropout", "ans", "depth"], "width": 4, "layers": 1, "depth.truncation": 2}
STUDIES = {
    "plans": {"data": {"path": "shop.csv", "target": "plan"}, "epochs": 3, "space": METHODS | {"lr": 0.03}},
    "spend": {"data": {"path": "shop.csv", "target": "spend"}, "epochs": 5, "pack": 2, "space": METHODS},
    "photos": {"data": "photos", "model": "cnn", "epochs": 2, "space": {"width": [2, 3], "layers": [1, 2]}},
}
random = np.random.default_rng(0)


def write_data():
    rows, level = 120, random.integers(3, size=120)
    table = {
        "id": np.arange(rows) + 1000,
        "visits": np.where(random.random(rows) < 0.1, np.nan, (level + random.normal(size=rows)).round(2)),
        "region": random.choice(["north", "south", "east"], rows),
        "branch": random.choice(["007", "012", "040"], rows),
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=rows), "D"),
        # This release leaves out the next two, and so must a study that it stored.
        "renewed": [f"{day}/3/2021" for day in random.permutation(rows) % 28 + 1],
        "balance": [f"-${amount:.2f}" for amount in random.uniform(1, 90, rows)],
        "spend": (20 * level + random.normal(50, 5, rows)).round(2),
        "plan": np.array(["basic", "plus", "pro"])[level],
    }
    pd.DataFrame(table).to_csv("shop.csv", index=False)
    for split, count in (("train", 12), ("test", 3)):
        for label, brightest in (("dark", 150), ("light", 256)):
            (folder := Path("photos", split, label)).mkdir(parents=True)
            for number in range(count):
                Image.fromarray(random.integers(brightest, size=(8, 8), dtype=np.uint8)).save(
                    folder / f"{number}.png"
                )


def save(name, document):
    Path(name).write_text(json.dumps(document) + "\n")


write_data()
for name, study in STUDIES.items():
    save(f"{name}.yaml", SMALL | study)
with Workers(work=None).in_place_of_ray() as workers:
    ans_tune.run("plans.yaml")
    ans_tune.run("photos.yaml")
    ans_tune.fork("plans", "plans-fork", overrides={"lr": [0.03, 0.1]})
    ans_tune.run("spend.yaml", storage="sqlite:///whole.db")
    whole = ans_tune.trials("spend", storage="sqlite:///whole.db")
    save("undisturbed.json", [[entry["rmse"] for entry in trial.curve] for trial in whole])
    workers.stop_after(7)
    with contextlib.suppress(KeyboardInterrupt):
        ans_tune.run("spend.yaml")
    workers.after_report = lambda: None
    lines = ["confirm plans --top 2 --seeds 2 --json", "status --json", "status plans --json"]
    lines += [f"trials {name} --format json" for name in (*STUDIES, "plans-fork")]
    save("printed.json", {line: printed_json(*line.split()) for line in lines})
for name, data in (("plans", "shop.csv"), ("photos", "photos/test")):
    ans_tune.export(name, f"{name}-model")
    ans_tune.predict(f"{name}-model", data, f"{name}-predictions.csv")
save("interface.json", {"python": python_interface(), "commands": command_interface()})

shutil.make_archive("photos", "zip", base_dir="photos")
for leftover in ("photos", "whole.artifacts"):
    shutil.rmtree(leftover)
Path("whole.db").unlink()
with contextlib.closing(sqlite3.connect("ans-tune.db", isolation_level=None)) as store:
    store.execute("UPDATE ans_studies SET spec = replace(spec, ?, '/PROJECT')", [str(Path.cwd())])
    store.executescript("PRAGMA page_size = 1024; VACUUM")
