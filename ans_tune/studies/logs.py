"""What a trial has printed."""

from ans_tune.commands.terminal import as_shown
from ans_tune.errors import InputError
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts
from ans_tune.store.reading import StoredStudy, get_entry, read_study


def read_log(database: Database, name: str, trial: int) -> str:
    entry = get_entry(database, name)
    if not 0 <= trial < len(read_study(database, entry, ()).trials):
        raise InputError(f"The study '{name}' has no trial {trial}. `ans-tune trials` lists them.")
    return stored_log(database, entry, trial)


def stored_log(database: Database, entry: StoredStudy, trial: int) -> str:
    return as_shown(Artifacts(entry.artifacts, database, entry.uid).read_log(trial))
