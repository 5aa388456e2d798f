"""`auto`: plan a study, search until the time is nearly up, then mix, calibrate and export."""

import importlib
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ans_tune.automl.agenda import Agenda
from ans_tune.automl.encoder_choice import with_features
from ans_tune.automl.study import is_table, planned, read_data, size_of
from ans_tune.automl.table_plan import SearchBudget
from ans_tune.driver.hosting import RunOptions, on_cluster
from ans_tune.driver.progress import ProgressReporter
from ans_tune.driver.run import launch
from ans_tune.errors import InputError
from ans_tune.exporting.destination import check_export
from ans_tune.records import Study
from ans_tune.signals import Signals
from ans_tune.sources.dataset import DataSummary
from ans_tune.sources.source import Source
from ans_tune.spec.study import StudySpec
from ans_tune.store.database import Database
from ans_tune.store.lease import await_silence
from ans_tune.store.reading import StoredStudy, find_entry
from ans_tune.workloads.planning import StudyInputs

if TYPE_CHECKING:
    from ans_tune.inference.model import Model

# Images and arrays. For workers to come up, and for Ray to stop and torch to be imported here.
_START_SECONDS, _HANDOVER_SECONDS = 7, 4
# Shares of the whole time.
_FOR_REFITTING, _FOR_SCORING, _OVERRUN = 0.15, 0.04, 0.1
_MOST_ROWS_REFITTED = 20_000
# Tables. For workers to come up; and to mix, calibrate and write, at any size and for each of a row's outputs.
_TABLE_START_SECONDS, _FINISH_SECONDS, _FINISH_SECONDS_AN_OUTPUT = 4, 3.0, 3e-6
_OUTPUTS_OF_A_ROW = 6
# What `_Handover` takes to import on the machine for which those seconds hold.
_USUAL_IMPORT_SECONDS = 4.0
# Up to so many rows, a worker on each core trains more than a worker on each GPU, which trees cannot use.
_MOST_ROWS_FOR_CORES = 200_000


class Destination(NamedTuple):
    """Where the model goes, whether with an ONNX file, and whether in place of another study's."""

    folder: Path
    onnx: bool
    replace: bool


class _Handover:
    """Imports what finishes the model while the workers train. How long that takes shows how slow the machine is."""

    def __init__(self, end: float, data: DataSummary) -> None:
        outputs = (data.validation_rows + 10 * data.test_rows) * (_OUTPUTS_OF_A_ROW + data.classes)
        self._end, self._seconds = end, _FINISH_SECONDS + _FINISH_SECONDS_AN_OUTPUT * outputs
        self._regresses = not data.classes
        self._thread, self._slowness = threading.Thread(target=self._import), 1.0

    def deadline(self) -> float:
        return self._end - self._slowness * self._seconds

    def begin(self) -> None:
        if not self._thread.ident:
            self._thread.start()

    def wait(self) -> None:
        """Two threads that import the same packages may each be handed a half-made module."""
        if self._thread.ident:
            self._thread.join()

    def _import(self) -> None:
        started = time.monotonic()
        for module in ("ans_tune.automl.final_model", "scipy.optimize", *["lightgbm"] * self._regresses):
            importlib.import_module(module)
        self._slowness = max(1.0, (time.monotonic() - started) / _USUAL_IMPORT_SECONDS)


def checked_data(
    asked: StudySpec, entry: StoredStudy | None, seconds: float, families: tuple[str, ...]
) -> tuple[StudyInputs, Source | None]:
    """All that can be done, and refused, before there are workers."""
    inputs, source = read_data(asked, entry, seconds - _START_SECONDS - _HANDOVER_SECONDS)
    if not is_table(inputs.spec) and "networks" not in families:
        raise InputError("This study trains only networks, as all of images do. Leave --families out.")
    return inputs, source


def run_auto(
    database: Database,
    asked: StudySpec,
    seconds: float,
    started: float,
    destination: Destination,
    options: RunOptions,
    signals: Signals,
    families: tuple[str, ...],
) -> "Model":
    """`asked` holds the name, the data, the task, the metric and the seed. The time counts from `started`."""
    entry, end = find_entry(database, asked.name), started + seconds
    check_export(database, entry, destination.folder, onnx=destination.onnx, replace=destination.replace)
    inputs, source = checked_data(asked, entry, seconds, families)
    spec, data = inputs.spec, inputs.data
    if is_table(spec) and not entry and not inputs.encoder and data.rows <= _MOST_ROWS_FOR_CORES:
        inputs = replace(inputs, spec=spec.model_copy(update={"gpus_per_worker": 0.0}))
    reporter = ProgressReporter(options.on_progress, Study(spec, 1, data, []))
    if entry:
        await_silence(database, entry.id, reporter.tell)

    with on_cluster(inputs.spec, options, reporter, signals) as cluster:
        inputs, plan = with_features(inputs, source, asked, cluster, reporter, end, families)
        spec, data = inputs.spec, inputs.data
        refits = not is_table(spec) and len(data.shape) == 1 and data.rows <= _MOST_ROWS_REFITTED
        handover = _Handover(end, data)
        deadline = end - _HANDOVER_SECONDS - seconds * (_FOR_REFITTING if refits else _FOR_SCORING)
        first_job = (
            handover.deadline() - _TABLE_START_SECONDS if is_table(spec) else deadline - _START_SECONDS
        )
        allowance = SearchBudget(
            max(first_job - time.monotonic(), 5), max(1, cluster.capacity.available), families
        )
        if source:
            inputs = planned(inputs, source, allowance, plan, on_gpu=bool(cluster.capacity.gpus))
        del source
        options = replace(options, deadline=deadline)
        if is_table(spec):
            from ans_tune.driver.agenda_session import Course

            agenda = Agenda(inputs.spec, size_of(inputs), allowance)
            options = replace(
                options, course=Course(agenda, handover.deadline, handover.begin, handover.wait)
            )
        if not entry and (other := find_entry(database, asked.name)):
            await_silence(database, other.id, reporter.tell)
            raise InputError(
                f"Another process has run the study '{asked.name}' meanwhile. The same command goes on with it, "
                "and --name begins another."
            )
        launch(database, inputs.spec, options, signals, inputs, cluster)
    handover.wait()
    from ans_tune.automl.final_model import make_model

    refits = refits and not spec.data.limit
    return make_model(
        database, inputs, families, end + seconds * _OVERRUN, reporter, refits=refits, **destination._asdict()
    )
