"""The model that `auto` shipped, in the folder where it did."""

from pathlib import Path

from pydantic import ValidationError

from ans_tune.inference.destination import exports_in
from ans_tune.model_facts import ModelFacts
from ans_tune.store.database import Database
from ans_tune.store.models import read_model
from ans_tune.store.reading import StoredStudy


def shipped_folder(database: Database, entry: StoredStudy) -> Path | None:
    """None if it has gone. A relative path is also tried from the store, since `auto` often ran there."""
    if not entry.auto_request:
        return None
    folder = Path(entry.auto_request["folder"])
    places = [folder, *([database.file.parent / folder] if database.file else [])]
    return next((place for place in places if holds_shipped(database, entry, place)), None)


def holds_shipped(database: Database, entry: StoredStudy, folder: Path) -> bool:
    """Whether the model there is the one that the study's status describes."""
    if not (stored := read_model(database, entry)):
        return False
    try:
        found = [ModelFacts.model_validate(one.document.get("facts")) for one in exports_in(folder)]
    except ValidationError:
        return False
    return _identity(stored.facts) in map(_identity, found)


def _identity(facts: ModelFacts) -> object:
    return facts.trials, facts.held_out_score, facts.threshold
