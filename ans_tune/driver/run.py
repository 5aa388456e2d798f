"""Starts or continues a study. All that can be refused is refused before the store is changed."""

import contextlib
import shlex
import uuid
from dataclasses import replace

from sqlalchemy import Connection

from ans_tune.catalog.backbones import is_own
from ans_tune.driver.hosting import Cluster, RunOptions, on_cluster, reassurance, workers_expected
from ans_tune.driver.progress import ProgressReporter
from ans_tune.driver.warm_start import gather_prior
from ans_tune.errors import AnsTuneError, InputError
from ans_tune.records import Status, Study, Trial
from ans_tune.search.ranking import is_used_up, summarise
from ans_tune.search.versus.standing import total_of_comparison
from ans_tune.signals import Signals
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.difference import differences
from ans_tune.spec.study import OPERATIONAL_KEYS, StudySpec
from ans_tune.spec.unstated_keys import with_defaults_of
from ans_tune.store.activity import store_activity, write_time
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts, choose_place
from ans_tune.store.lease import LeaseLostError, await_silence, reserve_lease
from ans_tune.store.priors import store_prior
from ans_tune.store.reading import StoredStudy, find_entry, get_entry, located, read_study
from ans_tune.store.recorder import Recorder
from ans_tune.store.schema import prepare
from ans_tune.trackers.following import Trackers
from ans_tune.workloads.code_changes import data_changes, refuse_changed_code, take_up_code
from ans_tune.workloads.inputs import Inputs, Steering
from ans_tune.workloads.memory import ANYWHERE, MOST_BYTES
from ans_tune.workloads.planning import make_plan, prepare_inputs


def launch(
    database: Database,
    spec: StudySpec,
    options: RunOptions,
    signals: Signals,
    inputs: Inputs | None = None,
    cluster: Cluster | None = None,
    *,
    same_scores: bool = False,
) -> Status:
    """A caller that has loaded the `inputs`, or is on the `cluster` already, may hand them over."""
    with contextlib.nullcontext() if cluster else workers_expected(options):
        return _launch(database, spec, options, signals, inputs, cluster, same_scores)


def _launch(
    database: Database,
    spec: StudySpec,
    options: RunOptions,
    signals: Signals,
    inputs: Inputs | None,
    cluster: Cluster | None,
    same_scores: bool,
) -> Status:
    entry, kept = find_entry(database, spec.name), []
    if entry:
        kept = differences(spec.for_task(spec.named_task or entry.data.task), entry.spec)
        spec = with_defaults_of(entry.spec, spec).for_task(spec.named_task or entry.data.task)
        if entry.driver and differences(entry.spec, spec):  # Two equal `auto`s plan by their own clocks.
            await_silence(database, entry.id, lambda _: None)
        _refuse_changes(spec.name, "study file has", differences(entry.spec, spec))
        spec = _continued(entry.spec, spec)
    prior = gather_prior(database, spec, entry, options.start_from)
    inputs = inputs or prepare_inputs(spec, entry)
    spec, data = inputs.spec, inputs.data
    if entry:
        # A change to the user's own network is one of code, which has its own rule.
        _refuse_changed_data(entry, replace(data, network=entry.data.network) if is_own(spec.model) else data)
    trials = read_study(database, entry, ()).trials if entry else []
    study = Study(spec, _total(spec, entry, options.trials, trials), data, trials, prior=prior)
    reporter = ProgressReporter(options.on_progress, study, options.clock)
    if kept:
        reporter.tell(f"The study goes on with its own values where the file gives none ({'; '.join(kept)}).")
    for notice in make_plan(inputs, options.trials).notices:
        reporter.tell(notice)
    for source in prior if spec.search == "forest" else ():
        reporter.tell(f"The search starts from {len(source.settings):,} trials of '{source.name}'.")

    place = choose_place(options.artifacts, entry.artifacts if entry else None, database)
    if entry and take_up_code(database, entry, data, reporter.tell, same_scores=same_scores):
        study = reporter.study = replace(study, trials=read_study(database, entry, ()).trials)
        reporter.announce()
    as_stored = entry and (entry.budget, entry.artifacts, entry.spec.document()) == (
        study.budget,
        place,
        spec.document(),
    )
    if not as_stored or not is_used_up(study):
        _check_memory(inputs, bool(entry), reporter)
        reporter.announce()
        if entry:
            await_silence(database, entry.id, reporter.tell)
        with (
            contextlib.nullcontext(cluster)
            if cluster
            else on_cluster(spec, options, reporter, signals) as host
        ):
            _check_memory(inputs, bool(entry), reporter, *host.room(spec))
            _drive(database, inputs.completed_on(host, reporter), place, options, reporter, host)
    elif entry and spec.log_to:
        with Recorder(database, entry, reporter.tell, [Trackers(database, entry, reporter.tell)]):
            pass  # The trackers catch up.
    study = read_study(database, get_entry(database, spec.name), ())
    status = summarise(study)
    if status.state == "failed":
        raise AnsTuneError(status.error)
    return status


def _check_memory(
    inputs: Inputs,
    is_stored: bool,
    reporter: ProgressReporter,
    memory: int = MOST_BYTES,
    whose: str = ANYWHERE,
) -> None:
    """A stored study may have begun on larger nodes, and goes on while any of its networks fits."""
    inputs.need(least=is_stored).require(memory, whose)
    if cause := inputs.need().beyond(memory, whose):
        reporter.tell(f"{cause} Such trials fail without being built.")


def _drive(
    database: Database,
    inputs: Inputs,
    place: str | None,
    options: RunOptions,
    reporter: ProgressReporter,
    cluster: Cluster,
) -> None:
    from ans_tune.store.restarting import store_summary
    from ans_tune.store.writing import create_study

    planned = reporter.study
    spec, budget, uid = planned.spec, planned.budget, uuid.uuid4().hex
    Artifacts(place, database, "").check()
    prepare(database)
    out_of_time = False

    def note_time(connection: Connection, entry: StoredStudy) -> None:
        if clock := options.clock:
            write_time(connection, entry, clock.read(), clock.request)
        else:
            write_time(connection, entry, None, out_of_time=out_of_time)

    def note_activity(connection: Connection) -> None:
        store_activity(connection, entry, reporter.notices.copy(), reporter.seconds_left)
        note_time(connection, entry)

    def create(connection: Connection) -> StoredStudy:
        entry = create_study(connection, spec, planned.data, budget, place, uid)
        if entry.uid == uid:
            reserve_lease(connection, entry.id)
            note_time(connection, entry)
        if planned.data.code and not entry.data.code:  # Its next change is then seen.
            store_summary(connection, entry, replace(entry.data, code=planned.data.code))
        store_prior(connection, entry, planned.prior)
        return entry

    entry = located(database.write(create), database)
    # Another driver may have made or extended the study since it was looked at.
    if entry.uid != uid:
        await_silence(database, entry.id, reporter.tell)
    _refuse_changes(spec.name, "study file has", differences(entry.spec, spec))
    _refuse_changed_data(entry, planned.data)
    refuse_changed_code(entry, planned.data)
    try:
        trackers = Trackers(database, replace(entry, spec=spec), reporter.tell)
        with Recorder(database, entry, reporter.tell, [trackers]) as recorder:
            recorder.with_each_write = note_activity
            # A rung judges a user's code by its latest scores, which may be of any earlier epoch.
            epochs = None if spec.workload.reports_itself and spec.rungs else [*spec.rungs, spec.epochs]
            trials = read_study(database, entry, epochs).trials
            reporter.study = replace(
                planned, trials=trials, budget=max(budget, len(trials)), driver="this process"
            )
            recorder.revise(replace(entry, spec=spec, budget=reporter.study.budget, artifacts=place))
            usual = Steering(recorder, options.source, options.deadline)
            sink, source, deadline = inputs.steering(usual, database, entry, reporter)
            reporter.announce()  # The study is stored now, which is what a dashboard waits for.
            cluster.run(inputs, sink, reporter, source, deadline)
            # A stop and a failure raise, so only the clock ends a run that has trials left.
            out_of_time = bool(spec.time_limit) and not is_used_up(reporter.study)
    except (InputError, LeaseLostError):
        raise
    except AnsTuneError as error:
        raise AnsTuneError(f"{error}\n{reassurance(spec.name)}") from None


def _continued(stored: StudySpec, given: StudySpec) -> StudySpec:
    """The stored study, with its defaults, run the way that the given one says and on its copy of the data."""
    return stored.model_copy(
        update={key: getattr(given, key) for key in (*OPERATIONAL_KEYS, "data", "versus")}
    )


def _total(spec: StudySpec, entry: StoredStudy | None, asked: int | None, trials: list[Trial]) -> int:
    if spec.versus:
        return total_of_comparison(spec, trials, asked, entry.budget if entry else None)
    return total_of(spec, entry, asked, len(trials))


def total_of(spec: StudySpec, entry: StoredStudy | None, trials: int | None, existing: int) -> int:
    if entry and not trials and spec.trials == entry.spec.trials:
        return max(entry.budget, spec.budget())  # An unchanged file does not undo an extension.
    budget = spec.budget(trials)
    if budget < existing:
        raise InputError(
            f"The study '{spec.name}' has already drawn {existing:,} trials, so its total cannot be {budget:,}. "
            f"For {budget:,} more, give --trials {existing + budget}. To leave out those that have not begun, "
            f"use `ans-tune fork {shlex.quote(spec.name)} NEW --set trials={budget}`."
        )
    return budget


def _refuse_changed_data(entry: StoredStudy, data: DataSummary) -> None:
    what = "data have" if data.fingerprint != entry.data.fingerprint else "model has"
    _refuse_changes(entry.spec.name, what, data_changes(entry.data, data))


def _refuse_changes(name: str, what: str, changes: list[str]) -> None:
    if changes:
        raise InputError(
            f"The {what} changed since the study '{name}' began:\n"
            + "".join(f"  {change}\n" for change in changes)
            + f"`ans-tune fork {shlex.quote(name)} NEW --file STUDY` carries the trials that still fit into a new "
            "study. `--name NEW` starts afresh."
        )
