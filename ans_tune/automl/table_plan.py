"""The plan for a table, or for an encoder's features: many kinds of model take turns, and are mixed by weight."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ans_tune.automl.agenda import Agenda
from ans_tune.automl.agenda_source import AgendaDeadline, AgendaTrials, finish_seconds
from ans_tune.automl.network_portfolio import TableSize
from ans_tune.automl.plan import AutoPlan, SearchBudget, loss_of
from ans_tune.automl.table_portfolio import classical_space, networks_for, suits
from ans_tune.catalog.families import CLASSICAL
from ans_tune.driver.hosting import RunOptions
from ans_tune.errors import InputError
from ans_tune.sources.dataset import DataSummary
from ans_tune.sources.source import Source
from ans_tune.workloads.built_in import StudyInputs

# By the cells that a worker could pass over in its time, at about this many a second: how many folds it can afford.
_CELLS_A_SECOND = 1e7
_FOLDS_BY_PASSES = {4000: 8, 40: 5, 15: 3}
_LEAST_PASSES = 4
# A row costs as much as so many more features would.
_CELLS_OF_A_ROW = 60
# Eight folds train on a tenth more rows than five, which tells only where rows are few.
_MOST_ROWS_FOR_MANY_FOLDS = 5000
_MOST_VALIDATION_ROWS = 50_000
# Further trials would only fit the held-out rows' noise.
_ROWS_A_TRIAL, _FEWEST_TRIALS, _MOST_TRIALS = 4, 40, 10_000
_TRIALS_A_SECOND = 3
_KEPT_TRIALS = 32
_START_SECONDS = 4
# Trees cannot use a GPU, which makes up for that only on more rows.
_MOST_ROWS_FOR_CORES = 200_000


class TablePlan(AutoPlan):
    only_networks, weighs_members = False, True

    def suits_cores(self, inputs: StudyInputs) -> bool:
        return not inputs.encoder and inputs.data.rows <= _MOST_ROWS_FOR_CORES

    def overhead(self, data: DataSummary, seconds: float) -> float:
        return _START_SECONDS + finish_seconds(data)

    def study_keys(self, inputs: StudyInputs, source: Source, budget: SearchBudget) -> dict[str, Any]:
        keys = plan_table(_size_of(inputs), budget)
        if not keys["space"]["method"]:
            raise InputError(
                "Trees and neighbours do not suit text or images alone. Add networks or linear to --families."
            )
        if inputs.spec.select.minimize == "mae" and "boosting" in keys["space"]["method"]:
            keys["space"]["boosting.absolute"] = [False, True]
        return keys | {"gpus_per_worker": inputs.spec.gpus_per_worker}

    @contextlib.contextmanager
    def searching(
        self, inputs: StudyInputs, budget: SearchBudget, options: RunOptions, end: float, seconds: float
    ) -> Iterator[RunOptions]:
        agenda = Agenda(inputs.spec, _size_of(inputs), budget)
        deadline = AgendaDeadline(agenda, inputs.data, end)
        yield replace(options, source=AgendaTrials(agenda, deadline), deadline=deadline)
        deadline.await_imports()


def held_out(rows: int, features: int, seconds: float) -> dict[str, Any]:
    """The keys of `data` that say how the rows are validated: in folds, or on a huge table by one split."""
    passes = seconds * _CELLS_A_SECOND / (rows * (features + _CELLS_OF_A_ROW))
    affordable = (folds for least, folds in _FOLDS_BY_PASSES.items() if passes >= least)
    if folds := next(affordable, None):
        return {"folds": folds if rows <= _MOST_ROWS_FOR_MANY_FOLDS else min(folds, 5)}
    used = max(1000, round(rows * passes / _LEAST_PASSES))
    share = round(min(0.15, _MOST_VALIDATION_ROWS / min(rows, used)), 5)
    return {"validation": share} | ({"limit": used} if used < rows else {})


def plan_table(size: TableSize, budget: SearchBudget) -> dict[str, Any]:
    """The keys of a study file, but for its name and its data. Every trial is trained to its end, for the mixture."""
    seconds, families, networks = budget.for_networks, budget.families, networks_for(size)
    epochs = networks.epochs(size, seconds)
    space = networks.space(size, seconds, epochs) if "networks" in families else {"method": []}
    methods = list(space["method"])
    for method, own in classical_space(size).items():
        if CLASSICAL[method].family in families and suits(method, size):
            methods.append(method)
            space |= {f"{method}.{name}": values for name, values in own.items()}
    most = min(max(size.rows // _ROWS_A_TRIAL, _FEWEST_TRIALS), _MOST_TRIALS)
    return {
        "model": "tabular",
        "search": "forest",
        "objectives": [loss_of(size.classes)],
        "trials": min(most, math.ceil(_TRIALS_A_SECOND * budget.workers * budget.seconds)),
        "epochs": epochs,
        "pruning": False,
        "pack": 1,
        "keep_weights": _KEPT_TRIALS,
        "space": space | {"method": methods},
    }


def _size_of(inputs: StudyInputs) -> TableSize:
    dataset, layout = inputs.dataset, inputs.dataset.layout
    return TableSize(
        dataset.train.rows,
        len(layout.dense),
        len(layout.numbers),
        dataset.classes,
        dataset.fold_count or 1,
        sum(map(len, layout.embedded)),
        len(layout.bags),
        bool(inputs.encoder),
    )
