"""Writes the objects that a trial of a user's function passed to `trial.epochs`."""

import json
from pathlib import Path

from ans_tune.errors import InputError
from ans_tune.functions import state
from ans_tune.inference.destination import TRIAL_FILE, TRIAL_FORMAT, replacing
from ans_tune.records import Trial
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts, read_receipts
from ans_tune.store.reading import StoredStudy


def export_state(
    database: Database, entry: StoredStudy, trials: list[Trial], folder: Path, *, onnx: bool, replace: bool
) -> Path:
    """One safetensors file for each object, whose keys are those of its state dictionary."""
    (trial,) = trials
    artifacts, spec = Artifacts(entry.artifacts, database, entry.uid), entry.spec
    receipts = database.read(lambda connection: read_receipts(connection, entry.id)).get(trial.number)
    checkpoint = artifacts.read(receipts[0]) if receipts else None
    if receipts and not checkpoint:
        raise InputError(f"The state of trial {trial.number} cannot be used: {artifacts.fault(receipts[0])}")
    saved = state.load(checkpoint.content) if checkpoint else {}
    if not (files := {f"{name}.safetensors": own for name, own in saved.items() if name.isidentifier()}):
        raise InputError(
            f"Trial {trial.number} has no state to export. What a function passes to trial.epochs() is kept, for "
            f"the front and the {spec.keep_weights} best trials (`keep_weights`). `ans-tune trials` has the settings."
        )
    description = {
        "format": TRIAL_FORMAT,
        "version": 1,
        "study": spec.name,
        "study_id": entry.uid,
        "function": spec.model,
        "trial": trial.number,
        "params": trial.params,
        "seed": spec.search_space.settings(trial.params)["seed"],
        "epochs": trial.epochs,
        "metrics": trial.metrics,
        "files": list(files),
    }
    with replacing(folder, replace=replace) as scratch:
        for name, own in files.items():
            (scratch / name).write_bytes(state.dump(own))
        (scratch / TRIAL_FILE).write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
    return folder
