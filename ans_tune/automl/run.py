"""`auto`: plan a study, search until the time is nearly up, then mix, calibrate and export."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ans_tune.automl.encoder_choice import with_features
from ans_tune.automl.image_plan import START_SECONDS, STOP_SECONDS
from ans_tune.automl.plan import SearchBudget
from ans_tune.automl.study import plan_for, planned, read_data
from ans_tune.driver.hosting import RunOptions, on_cluster
from ans_tune.driver.progress import ProgressReporter
from ans_tune.driver.run import launch
from ans_tune.errors import InputError
from ans_tune.exporting.destination import check_export
from ans_tune.records import Study
from ans_tune.signals import Signals
from ans_tune.sources.source import Source
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.store.database import Database
from ans_tune.store.lease import await_silence
from ans_tune.store.reading import StoredStudy, find_entry
from ans_tune.workloads.built_in import StudyInputs

if TYPE_CHECKING:
    from ans_tune.inference.model import Model

# The share of the whole time by which making the model may run over it.
_OVERRUN = 0.1
_LEAST_SECONDS_OF_SEARCH = 5


def checked_data(request: AutoRequest, entry: StoredStudy | None) -> tuple[StudyInputs, Source | None]:
    """All that can be done, and refused, before there are workers."""
    inputs, source = read_data(request.study, entry, request.seconds - START_SECONDS - STOP_SECONDS)
    plan = plan_for(inputs.spec)
    if plan.only_networks and "networks" not in request.families:
        raise InputError("This study trains only networks, as all of images do. Leave --families out.")
    if not entry and plan.suits_cores(inputs):
        inputs = replace(inputs, spec=inputs.spec.model_copy(update={"gpus_per_worker": 0.0}))
    return inputs, source


def run_auto(
    database: Database,
    request: AutoRequest,
    started: float,
    folder: Path,
    options: RunOptions,
    signals: Signals,
    *,
    replaces: bool,
) -> "Model":
    """The time counts from `started`. The model goes to `folder`, where it `replaces` another study's or not."""
    name, seconds = request.study.name, request.seconds
    entry, end = find_entry(database, name), started + seconds
    check_export(database, entry, folder, onnx=request.onnx, replace=replaces)
    inputs, source = checked_data(request, entry)
    reporter = ProgressReporter(options.on_progress, Study(inputs.spec, 1, inputs.data, []))
    if entry:
        await_silence(database, entry.id, reporter.tell)

    with on_cluster(inputs.spec, options, reporter, signals) as cluster:
        inputs, fine_tuning = with_features(inputs, source, request, cluster, reporter, end)
        plan = fine_tuning or plan_for(inputs.spec)
        left = max(end - time.monotonic() - plan.overhead(inputs.data, seconds), _LEAST_SECONDS_OF_SEARCH)
        workers, on_gpu = max(1, cluster.capacity.available), bool(cluster.capacity.gpus)
        budget = SearchBudget(left, workers, request.families, on_gpu)
        if source:
            inputs = planned(inputs, source, plan.study_keys(inputs, source, budget))
        del source
        if not entry and (other := find_entry(database, name)):
            await_silence(database, other.id, reporter.tell)
            raise InputError(
                f"Another process has run the study '{name}' meanwhile. The same command goes on with it, "
                "and --name begins another."
            )
        with plan.searching(inputs, budget, options, end, seconds) as timed:
            launch(database, inputs.spec, timed, signals, inputs, cluster)
    from ans_tune.automl.final_model import make_model

    return make_model(
        database, inputs, request, plan, end + seconds * _OVERRUN, reporter, folder, replace=replaces
    )
