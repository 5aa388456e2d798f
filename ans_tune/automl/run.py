"""`auto`: plan a study, search until the time is nearly up, then mix, calibrate and export."""

import contextlib
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ans_tune.automl.encoder_choice import with_features
from ans_tune.automl.image_plan import START_SECONDS, STOP_SECONDS
from ans_tune.automl.plan import SearchBudget
from ans_tune.automl.stored_request import StoredRequest, first_seconds
from ans_tune.automl.study import plan_for, planned, read_data
from ans_tune.driver.hosting import RunOptions, on_cluster, workers_expected
from ans_tune.driver.progress import Clock, ProgressReporter
from ans_tune.driver.run import launch, total_of
from ans_tune.errors import InputError
from ans_tune.exporting.destination import check_export
from ans_tune.exporting.shipped import shipped_folder
from ans_tune.records import Study, TimeBudget
from ans_tune.signals import Signals
from ans_tune.sources.source import Source
from ans_tune.spec import reader
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.spec.study import MOST_TRIALS
from ans_tune.store.activity import store_time
from ans_tune.store.database import Database
from ans_tune.store.lease import await_silence
from ans_tune.store.models import read_model
from ans_tune.store.reading import StoredStudy, find_entry, get_entry, read_study
from ans_tune.store.recorder import Recorder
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
    if request.cost:
        request.cost.check_classes(inputs.data.classes)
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
    asked, clock = StoredRequest(request, folder, replaces), Clock(started, TimeBudget(request.seconds, 0))
    with workers_expected(options):
        return _run(database, find_entry(database, request.study.name), asked, clock, options, signals)


def resume_auto(
    database: Database,
    entry: StoredStudy,
    given: TimeBudget,
    overrides: Mapping[str, Any],
    folder: Path | None,
    options: RunOptions,
    signals: Signals,
) -> "Model":
    """For what is left of the `given` time, if anything. Without a `folder`, the model goes where it last did."""
    clock = Clock(time.monotonic() - min(given.spent, given.seconds or math.inf), given)
    changes = {key: value for key, value in overrides.items() if key not in ("time_limit", "trials")}
    spec = reader.read_study(entry.spec.document(), changes) if changes else entry.spec
    seconds = given.seconds or first_seconds(entry)
    asked = StoredRequest.read(entry.auto_request or {}, spec.model_copy(update={"time_limit": seconds}))
    asked = asked._replace(folder=folder or shipped_folder(database, entry) or asked.folder)
    with workers_expected(options):
        return _run(database, replace(entry, spec=spec), asked, clock, options, signals)


def _run(
    database: Database,
    entry: StoredStudy | None,
    asked: StoredRequest,
    clock: Clock,
    options: RunOptions,
    signals: Signals,
) -> "Model":
    request, folder, replaces = asked
    name, seconds = request.study.name, request.seconds
    end, clock = clock.started + (clock.given.seconds or math.inf), clock._replace(request=asked.document())
    check_export(database, entry, folder, onnx=request.onnx, replace=replaces)
    inputs, source = checked_data(request, entry)
    reporter = ProgressReporter(options.on_progress, Study(inputs.spec, 1, inputs.data, []), clock)
    if entry:
        await_silence(database, entry.id, reporter.tell)
    total = _total_trials(database, entry, clock.given.trials, end) if entry else None
    options = replace(options, clock=clock, trials=total)

    with contextlib.ExitStack() as held:
        with on_cluster(inputs.spec, options, reporter, signals) as cluster:
            inputs, fine_tuning = with_features(inputs, source, request, cluster, reporter, end)
            plan = fine_tuning or plan_for(inputs.spec)
            left = min(end - time.monotonic(), seconds) - plan.overhead(inputs.data, seconds)
            workers, on_gpu = max(1, cluster.capacity.available), bool(cluster.capacity.gpus)
            budget = SearchBudget(max(left, _LEAST_SECONDS_OF_SEARCH), workers, request.families, on_gpu)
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
            # With the lease, the study still reads as running, and cannot be renamed or deleted.
            stored = get_entry(database, name)
            held.enter_context(Recorder(database, stored, reporter.tell))
            store_time(database, stored, clock.read(), clock.request)
        from ans_tune.automl.final_model import make_model

        # Up to where the store describes the model that is in the folder.
        with signals.deferred():
            model = make_model(
                database, inputs, request, plan, end + seconds * _OVERRUN, reporter, folder, replace=replaces
            )
            store_time(database, stored, clock.read(shipped=True), asked._replace(replaces=False).document())
        return model


def _total_trials(database: Database, entry: StoredStudy, asked: int | None, end: float) -> int:
    """By default room for as many further trials a second as were first planned, so that the clock ends this search."""
    drawn = len(read_study(database, entry, ()).trials)
    if asked or not entry.auto_request:
        return total_of(entry.spec, entry, asked or entry.budget, drawn)
    further = round(max(end - time.monotonic(), 0) / first_seconds(entry) * entry.spec.budget())
    # Before its first model, the trials so far are a part of those that were planned.
    earlier = drawn if read_model(database, entry) else 0
    return min(max(entry.budget, earlier + further), MOST_TRIALS)
