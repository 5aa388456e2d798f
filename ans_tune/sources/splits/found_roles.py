"""The order and the groups that a table shows by itself, where the study names none.

They follow from the data and the study's keys alone, so a stored study finds the same again. Whoever changes what is
found, here or in the modules that this one asks, needs a new version of the reading.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import named
from ans_tune.sources.source import Source
from ans_tune.sources.splits.assignment import TELLING_OVERLAP
from ans_tune.sources.splits.division import group_ranks
from ans_tune.sources.splits.duplicates import copies_among
from ans_tune.sources.splits.subject_column import SubjectColumn, likeness, repeated_subject
from ans_tune.sources.splits.target_copies import copies_of_target
from ans_tune.sources.splits.time_column import TimeColumn, sorting_time
from ans_tune.tables.columns import compared_columns
from ans_tune.tables.roles import Roles

SORTED_BY = "The rows are sorted by"
_HELD_OUT, _LEAST_LEAD = 0.2, 0.05


class Proposal(NamedTuple):
    """The `roles`, with the names of the columns that they have gained, and a note on each."""

    roles: Roles
    order_by: str | None = None
    group: str | None = None


def proposals(source: Source, given: Roles, columns: Mapping[str, Any]) -> Iterator[Proposal]:
    """From the best to the last, which adds neither order nor groups. The data may be too few for the others."""
    assert source.table
    table, (rows, labels) = source.table, source.splits["train"]
    if (index := source.origin.index) is not None:
        levels = index.drop(columns=[*table.cells, source.origin.target], errors="ignore")
        table = replace(table, cells=table.cells.join(levels))
    given = _without_target_copies(source, given)
    stated = [columns.get("order_by"), columns.get("weights"), *(columns.get("text") or ())]
    spoken_for = {*given.categorical, *(table.find(name) or name for name in stated if name)}
    time = None if columns.get("order_by") else sorting_time(table, rows)
    subject = None if columns.get("group") else repeated_subject(table, rows, labels, spoken_for)

    choices: list[tuple[TimeColumn | None, SubjectColumn | None]] = []
    order = time if time and _given_rows_are_later(source, time.times) else None
    group = subject if subject and subject.holds_out and _given_rows_are_new(source, subject.groups) else None
    times, groups = order.times if order else given.times, group.groups if group else given.groups
    if times is None or groups is None or _groups_follow_one_another(groups[rows], times[rows]):
        choices = [(order, group), (order, None), (None, group)]
    elif order and group:
        # The groups last as long as the table, so only one can be held out: that which gives more away.
        by_time = np.argsort(times[rows], kind="stable")
        in_time = likeness(labels[by_time], np.diff(groups[rows][by_time]) != 0)
        choices = [(None, group), (order, None)][:: -1 if in_time > group.likeness + _LEAST_LEAD else 1]

    useful = {(bool(one), bool(other)): (one, other) for one, other in choices if one or other}
    for one, other in [*useful.values(), (None, None)]:
        roles = _grouped(given, other) if other else given
        notes = [*roles.notes, *_order_notes(time, bool(one)), *_group_notes(subject, bool(other))]
        if one:
            roles = replace(roles, times=one.times, table=replace(roles.table, ordered_by=one.name))
        yield Proposal(replace(roles, notes=notes), one.name if one else None, other.name if other else None)


def _without_target_copies(source: Source, roles: Roles) -> Roles:
    names = [name for name in roles.table.cells if name not in roles.categorical]
    if not 0 < len(copies := copies_of_target(source, names)) < roles.table.cells.shape[1]:
        return roles
    note = f"Left out, as the target under another name: {named(copies)}."
    return replace(_without(roles, copies), notes=[*roles.notes, note])


def _without(roles: Roles, names: Collection[str]) -> Roles:
    table = replace(roles.table, cells=roles.table.cells.drop(columns=list(names), errors="ignore"))
    return replace(roles, table=table, texts=roles.texts - set(names))


def _grouped(roles: Roles, subject: SubjectColumn) -> Roles:
    """A row that is alone in its group stays with the row that it copies, as it would without groups."""
    roles, groups = _without(roles, [subject.name]), subject.groups
    if (originals := copies_among(compared_columns(roles.table), len(groups))) is not None:
        groups = np.where(np.bincount(groups)[groups] == 1, groups[originals], groups)
    return replace(roles, groups=groups)


def _given_rows(source: Source) -> list[NDArray[np.intp]]:
    return [split.inputs for part, split in source.splits.items() if part != "train"]


def _given_rows_are_later(source: Source, times: NDArray[np.float64]) -> bool:
    """A given split shows what the model is for, and the other held-out rows should be like it."""
    last = times[source.splits["train"].inputs].max()
    return all((times[rows] < last).mean() < TELLING_OVERLAP for rows in _given_rows(source))


def _given_rows_are_new(source: Source, groups: NDArray[np.intp]) -> bool:
    known = groups[source.splits["train"].inputs]
    return all(np.isin(groups[rows], known).mean() < TELLING_OVERLAP for rows in _given_rows(source))


def _groups_follow_one_another(groups: NDArray[np.intp], times: NDArray[np.float64]) -> bool:
    """Whether the rows of the groups that begin last are, on the whole, later than the others."""
    ranks = group_ranks(groups, times)
    late = ranks > np.quantile(ranks, 1 - _HELD_OUT)
    return bool(late.any() and (times[late] < times[~late].max()).mean() < TELLING_OVERLAP)


def _order_notes(time: TimeColumn | None, is_used: bool) -> list[str]:
    if not time:
        return []
    if is_used:
        return [
            f"{SORTED_BY} '{time.name}', so the latest are held out. --order-by none "
            "(`data.order_by: none`) splits without regard to time."
        ]
    return [
        f"{SORTED_BY} '{time.name}', but their classes, groups or given splits do not allow holding out "
        "the latest. The scores are for rows of the same period. --order-by (`data.order_by`) insists."
    ]


def _group_notes(subject: SubjectColumn | None, is_used: bool) -> list[str]:
    if not subject:
        return []
    if is_used:
        return [
            f"Rows share a '{subject.name}', so each of the {subject.different:,} is held out whole, and the "
            "column is no feature. If new rows will be of the same ones, name it with --categorical "
            "(`data.categorical`), or give --group none."
        ]
    return [
        f"The same '{subject.name}' can both train and be held out, so the scores are for the "
        f"{subject.different:,} that are known. For new ones, name the column with --group (`data.group`)."
    ]
