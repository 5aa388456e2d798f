"""What a study keeps of `auto`'s request, so that `resume` can go on with it from the store alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import TypeAdapter

from ans_tune.errors import InputError
from ans_tune.records import TimeBudget
from ans_tune.spec.auto_request import AutoRequest, read_seconds
from ans_tune.spec.reader import read_study
from ans_tune.spec.study import StudySpec
from ans_tune.store.reading import StoredStudy

_VERSION = 1


class StoredRequest(NamedTuple):
    """The model goes to `folder`, where it `replaces` another study's or not."""

    request: AutoRequest
    folder: Path
    replaces: bool

    def document(self) -> dict[str, Any]:
        """The study itself is stored anyway."""
        choices = TypeAdapter(AutoRequest).dump_python(self.request, mode="json", exclude={"study"})
        return choices | {"version": _VERSION, "folder": str(self.folder), "replaces": self.replaces}

    @classmethod
    def read(cls, document: Mapping[str, Any], study: StudySpec) -> Self:
        if document.get("version", _VERSION) > _VERSION:
            raise InputError(f"The study '{study.name}' was last run by a newer ans-tune. Upgrade ans-tune.")
        request = TypeAdapter(AutoRequest).validate_python({**document, "study": study})
        return cls(request, Path(document["folder"]), document.get("replaces", False))


def time_to_resume(
    entry: StoredStudy, time: str | float | None, trials: int | None, overrides: Mapping[str, Any]
) -> TimeBudget | None:
    """That which is asked for, or else what is left, or else as much again. It is None unless `auto` made the study."""
    name = entry.spec.name
    if not entry.auto_request:
        if time is not None:
            raise InputError(
                f"'{name}' was not made by `auto`, and is extended by trials. Give --trials, or --set time_limit=TIME."
            )
        return None
    time = overrides.get("time_limit") if time is None else time
    if trials is None and "trials" in overrides:
        trials = read_study(entry.spec.document(), {"trials": overrides["trials"]}).budget()
    if time is not None or trials is not None:
        return TimeBudget(None if time is None else read_seconds(time), 0, trials=trials)
    if entry.time and not entry.time.shipped:
        return entry.time
    return TimeBudget((entry.time and entry.time.seconds) or first_seconds(entry), 0)


def first_seconds(entry: StoredStudy) -> float:
    """Those that its trials were planned for."""
    return entry.spec.time_limit or read_seconds("5m")
