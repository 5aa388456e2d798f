"""Gathers what a study starts from: the sources that it has stored, and those named now."""

import shlex
from collections.abc import Sequence

from ans_tune.errors import InputError
from ans_tune.records import PriorStudy
from ans_tune.search.prior import lessons_of
from ans_tune.spec.study import StudySpec
from ans_tune.store.database import Database
from ans_tune.store.priors import read_prior
from ans_tune.store.reading import StoredStudy, get_entry, read_study


def gather_prior(
    database: Database, spec: StudySpec, entry: StoredStudy | None, names: Sequence[str]
) -> list[PriorStudy]:
    """A name that the study has started from already is not looked up, so its first command always resumes it."""
    sources = {source.uid: source for source in (read_prior(database, entry) if entry else [])}
    if names and spec.search != "forest":
        cure = "Give --name NEW and" if entry else "Leave it out, or give"
        raise InputError(
            f"--start-from guides `search: forest`, and '{spec.name}' has `search: {spec.search}`. "
            f"{cure} --set search=forest."
        )
    for name in names:
        if name in (source.name for source in sources.values()):
            continue
        if name == spec.name:
            raise InputError(
                f"The study '{name}' cannot start from itself. Name the new one with --name NEW."
            )
        other = get_entry(database, name)
        if other.uid not in sources:
            sources[other.uid] = _lessons(database, other, spec)
    return sorted(sources.values(), key=lambda source: (source.name, source.uid))


def _lessons(database: Database, other: StoredStudy, spec: StudySpec) -> PriorStudy:
    name = other.spec.name
    lessons = lessons_of(read_study(database, other, other.spec.rungs), other.uid, spec)
    if len(set(lessons.standings)) < 2:
        raise InputError(
            f"--start-from: '{name}' has nothing to teach, since fewer than two of its trials have a score. "
            f"`ans-tune resume {shlex.quote(name)}` goes on with it."
        )
    if all(own == lessons.settings[0] for own in lessons.settings):
        searched = [key for key, dimension in spec.search_space.dimensions.items() if dimension.size > 1]
        raise InputError(
            f"--start-from: the trials of '{name}' differ in none of the settings that '{spec.name}' searches "
            f"({', '.join(searched) or 'none'}). Settings are matched by name. Start from another study."
        )
    return lessons
