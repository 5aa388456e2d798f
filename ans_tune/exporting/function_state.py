"""Writes what a trial of a user's code has left: its folder's files, and the objects given to `trial.epochs`."""

import json
import os
from pathlib import Path

from ans_tune.errors import InputError
from ans_tune.functions import archive, state
from ans_tune.functions.torch_state import plain_keys
from ans_tune.inference.destination import DESCRIPTION, TRIAL_FILE, TRIAL_FORMAT, replacing
from ans_tune.records import Trial
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts, read_receipts
from ans_tune.store.files.trial_folders import TrialFolders
from ans_tune.store.reading import StoredStudy

_SET_ASIDE = "folder"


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
    wrappers = saved.get(state.WRAPPERS, {})
    files = {
        f"{name}.safetensors": plain_keys(own, wrappers.get(name, []))
        for name, own in saved.items()
        if name.isidentifier()
    }
    description = {
        "format": TRIAL_FORMAT,
        "version": 1,
        "study": spec.name,
        "study_id": entry.uid,
        spec.workload.key: spec.model,
        "trial": trial.number,
        "params": trial.params,
        "seed": spec.search_space.settings(trial.params)["seed"],
        "epochs": trial.epochs,
        "metrics": trial.metrics,
    }
    own_files = TrialFolders(artifacts).get(trial.number)
    if not (files or own_files):
        raise InputError(
            f"Trial {trial.number} has no state to export. What a trial writes to its folder is kept. So is what a "
            f"function passes to trial.epochs(), for the front and the {spec.keep_weights} best trials "
            "(`keep_weights`). `ans-tune trials` has the settings."
        )
    with replacing(folder, replace=replace) as scratch:
        names = _write_files(own_files, scratch, {*files, TRIAL_FILE, DESCRIPTION})
        for name, own in files.items():
            (scratch / name).write_bytes(state.dump(own))
        description["files"] = [*files, *names]
        (scratch / TRIAL_FILE).write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
    return folder


def _write_files(files: bytes, scratch: Path, taken: set[str]) -> list[str]:
    """Those whose names the export needs for itself go into a subfolder."""
    archive.unpack(files, scratch)
    for path in list(scratch.glob(".ans-tune*")):
        archive.remove(path)
    if clashing := [path for path in scratch.iterdir() if path.name in taken]:
        aside = scratch / _SET_ASIDE
        while os.path.lexists(aside):
            aside = aside.with_name(f"{aside.name}_")
        aside.mkdir()
        for path in clashing:
            path.rename(aside / path.name)
    return sorted(path.name for path in scratch.iterdir())
