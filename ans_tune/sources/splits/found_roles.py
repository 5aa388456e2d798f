"""What a table shows by itself: its order and groups, where the study names none, and what gives its target away.

They follow from the data and the study's keys alone, so a stored study finds the same again. Whoever changes what is
found, here or in the modules that this one asks, needs a new version of the reading.
"""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import named
from ans_tune.sources.source import SPLIT_NAMES, Source
from ans_tune.sources.splits.assignment import TELLING_OVERLAP
from ans_tune.sources.splits.division import group_ranks
from ans_tune.sources.splits.duplicates import copies_among
from ans_tune.sources.splits.giveaways import row_counters, target_copies
from ans_tune.sources.splits.likeness import TELLING, beyond_chance, likeness, likeness_by
from ans_tune.sources.splits.subject_column import SubjectColumn, repeated_subject
from ans_tune.sources.splits.time_column import TimeColumn, sorting_time
from ans_tune.tables.identifiers import compared_columns
from ans_tune.tables.roles import Roles

_HELD_OUT, _LEAST_LEAD = 0.2, 0.05


class Proposal(NamedTuple):
    """The `roles`, with the names of the columns that they have gained, and a note on each."""

    roles: Roles
    order_by: str | None = None
    group: str | None = None


class FoundRoles(NamedTuple):
    """The `proposals` run from the best, and the data may be too few for any. `plain` adds neither order nor groups.

    `leaks` say why its scores would mislead, if they would.
    """

    proposals: list[Proposal]
    plain: Proposal
    leaks: list[str]
    is_sorted: bool


def find_roles(source: Source, given: Roles, columns: Mapping[str, Any]) -> FoundRoles:
    assert source.table
    if not source.origin.rules.related_rows:
        return FoundRoles([], Proposal(given), [], is_sorted=False)
    table, (rows, labels) = source.table, source.splits["train"]
    if (index := source.origin.index) is not None:
        levels = index.rename(columns={"index": "the index"} if "index" in table.cells else {})
        levels = levels.drop(columns=[*table.cells, source.origin.target], errors="ignore")
        table = replace(table, cells=table.cells.join(levels))
    given = _without_giveaways(source, given)
    stated = [columns.get("order_by"), columns.get("weights"), *(columns.get("text") or ())]
    spoken_for = {*given.categorical, *(table.find(name) or name for name in stated if name)}
    time = None if columns.get("order_by") else sorting_time(table, rows)
    subject = (
        None if columns.get("group") else repeated_subject(table, rows, labels, spoken_for | given.texts)
    )

    choices: list[tuple[TimeColumn | None, SubjectColumn | None]] = []
    order = time if time and _given_rows_are_later(source, time.times) else None
    new = subject if subject and _given_rows_are_new(source, subject.groups) else None
    group = new if new and new.holds_out else None
    times, groups = order.times if order else given.times, group.groups if group else given.groups
    if times is None or groups is None or _groups_follow_one_another(groups[rows], times[rows]):
        choices = [(order, group), (order, None), (None, group)]
    elif order and group:
        # The groups last as long as the table, so only one can be held out: that which gives more away.
        by_time = np.argsort(times[rows], kind="stable")
        pairs = np.diff(groups[rows][by_time]) != 0
        in_time = likeness(labels, by_time[:-1][pairs], by_time[1:][pairs])
        choices = [(None, group), (order, None)][:: -1 if in_time > group.likeness + _LEAST_LEAD else 1]

    useful = {(bool(one), bool(other)): (one, other) for one, other in choices if one or other}
    proposals = []
    for one, other in [*useful.values(), (None, None)]:
        roles = _grouped(given, other) if other else given
        notes = [*roles.notes, *_order_notes(time, bool(one)), *_group_notes(subject, bool(other))]
        if one:
            roles = replace(roles, times=one.times, table=replace(roles.table, ordered_by=one.name))
        elif order and not other and _classes_follow(source, order) and roles.table.cells.shape[1] > 1:
            roles = _without(roles, [order.name])
            notes.append(
                f"Left out, as the classes follow it and later rows cannot be scored: '{order.name}'."
            )
        names = (column.name if column else None for column in (one, other))
        proposals.append(Proposal(replace(roles, notes=notes), *names))
    is_random = (
        given.times is None and given.groups is None and len(source.splits) < len(set(SPLIT_NAMES.values()))
    )
    leaks = _leaks(source, order, new) if is_random else []
    return FoundRoles(proposals[:-1], proposals[-1], leaks, is_sorted=bool(time))


def _leaks(source: Source, order: TimeColumn | None, subject: SubjectColumn | None) -> list[str]:
    """What a random split would give away. Where targets go with neither time nor subject, it is as good as any."""
    (rows, labels), leaks = source.splits["train"], []
    if subject and subject.named and subject.likeness >= TELLING:
        leaks.append(
            f"The target goes with '{subject.name}', so a random split would reward a model for remembering each of "
            f"the {subject.different:,}. Holding them out whole leaves too little to train on, or one class to score. "
            f"Add rows of others, or insist with --group {shlex.quote(subject.name)} and `data.folds`. If new rows "
            "will be of the same ones, give --group none (`data.group: none`)."
        )
    if order and likeness_by(labels, order.times[rows], ordered=True) >= TELLING:
        leaks.append(
            f"The target goes with '{order.name}', so a random split would reward a model for remembering nearby "
            "rows. Holding the latest out leaves too few rows or classes to train on, or one class to score. Add "
            "rows of other times or, if new rows will be of the same period, give --order-by none "
            "(`data.order_by: none`)."
        )
    return leaks


def _classes_follow(source: Source, order: TimeColumn) -> bool:
    rows, labels = source.splits["train"]
    is_open = source.origin.class_names and source.table and order.name in source.table.cells
    return bool(is_open and likeness_by(labels, order.times[rows], ordered=True) >= beyond_chance(len(rows)))


def _without_giveaways(source: Source, roles: Roles) -> Roles:
    """Counters stay in the table, since one that is the only feature is kept."""
    rows, labels = source.splits["train"]
    copies = target_copies(roles.table, source.origin.target or "", rows, labels)
    if (
        0
        < len(copies := [name for name in copies if name not in roles.categorical])
        < roles.table.cells.shape[1]
    ):
        note = f"Left out, as the target under another name: {named(copies)}."
        roles = replace(_without(roles, copies), notes=[*roles.notes, note])
    counters = row_counters(roles.table, rows, labels, roles.categorical | roles.texts)
    return replace(roles, table=replace(roles.table, counters=counters))


def _without(roles: Roles, names: Collection[str]) -> Roles:
    table = replace(roles.table, cells=roles.table.cells.drop(columns=list(names), errors="ignore"))
    return replace(roles, table=table, texts=roles.texts - set(names))


def _grouped(roles: Roles, subject: SubjectColumn) -> Roles:
    """A row that is alone in its group stays with the row that it copies, as it would without groups."""
    roles, groups = roles if subject.may_be_measured else _without(roles, [subject.name]), subject.groups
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
            f"The rows are sorted by '{time.name}', so the latest are held out. --order-by none "
            "(`data.order_by: none`) splits without regard to time."
        ]
    return [
        f"The rows are sorted by '{time.name}', but their classes, groups or given splits do not allow holding out "
        "the latest. The scores are for rows of the same period. --order-by (`data.order_by`) insists."
    ]


def _group_notes(subject: SubjectColumn | None, is_used: bool) -> list[str]:
    if not subject:
        return []
    if is_used:
        return [
            f"Rows share a '{subject.name}', so each of the {subject.different:,} is held out whole"
            f"{'' if subject.may_be_measured else ', and the column is no feature'}. If new rows will be of the same "
            "ones, name it with --categorical (`data.categorical`), or give --group none."
        ]
    return [
        f"The same '{subject.name}' can both train and be held out, so the scores are for the "
        f"{subject.different:,} that are known. For new ones, name the column with --group (`data.group`)."
    ]
