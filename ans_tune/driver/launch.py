"""Starts or continues a study. All that can be refused is refused before the store is changed."""

import contextlib
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace

from ans_tune.data.dataset import Dataset, DataSummary
from ans_tune.driver.planning import check_counts, load_data, make_plan
from ans_tune.driver.progress import Herald
from ans_tune.driver.signals import Signals
from ans_tune.errors import AnsTuneError, InputError
from ans_tune.ledger.artifacts import Artifacts, choose_place
from ans_tune.ledger.database import Database
from ans_tune.ledger.lease import LeaseLostError, await_silence
from ans_tune.ledger.reading import Entry, find_entry, get_entry, read_study
from ans_tune.ledger.schema import prepare
from ans_tune.records import Progress, Status, Study
from ans_tune.search.ranking import describe_failures, summarise
from ans_tune.spec.difference import differences
from ans_tune.spec.study import OPERATIONAL_KEYS, StudySpec


@dataclass(frozen=True)
class Options:
    """How one driver runs a study."""

    trials: int | None
    workers: int | None
    address: str | None
    artifacts: str | os.PathLike[str] | None
    on_progress: Callable[[Progress], None] | None

    def __post_init__(self) -> None:
        check_counts(self.trials, self.workers)


def launch(database: Database, spec: StudySpec, options: Options, signals: Signals) -> Status:
    entry = find_entry(database, spec.name)
    if entry:
        _refuse_changes(spec.name, "study file has", differences(entry.spec, spec))
        spec = _continued(entry.spec, spec)
    dataset = load_data(spec)
    data = dataset.summarise()
    if entry:
        _refuse_changed_data(entry, data)
    trials = read_study(database, entry, ()).trials if entry else []
    study = Study(spec, _budget(spec, entry, options.trials, len(trials)), data, trials)
    herald = Herald(options.on_progress, study)
    for notice in make_plan(spec, data, options.trials).notices:
        herald.tell(notice)

    place = choose_place(options.artifacts, entry.artifacts if entry else None, database)
    as_stored = entry and (entry.budget, entry.artifacts, entry.spec.document()) == (
        study.budget,
        place,
        spec.document(),
    )
    if not as_stored or summarise(study).state != "finished":
        herald.announce()
        if entry:
            await_silence(database, entry.id, herald.tell)
        _drive(database, study, dataset, place, options, herald, signals)
    study = read_study(database, get_entry(database, spec.name), ())
    status = summarise(study)
    if status.state == "finished" and status.counts["FAIL"] == len(study.trials):
        raise AnsTuneError(describe_failures(study.trials))
    return status


def _drive(
    database: Database,
    planned: Study,
    dataset: Dataset,
    place: str | None,
    options: Options,
    herald: Herald,
    signals: Signals,
) -> None:
    # Ray comes first, so that its workers start while the rest is imported.
    from ans_tune.cluster.capacity import Capacity
    from ans_tune.cluster.connection import connected

    spec, budget = planned.spec, planned.budget
    safe = f"What was stored is safe. `ans-tune resume {shlex.quote(spec.name)}` goes on from there."
    head_lost = (
        f"The Ray head does not answer. Unless it is back within a minute, Ray ends this process. {safe}"
    )
    if not options.address and (options.workers or 0) > (cores := os.cpu_count() or 1):
        herald.tell(f"--workers is more than this machine's {cores} cores, which slows every trial.")
    with contextlib.ExitStack() as stack:
        with signals.deferred():  # A Ray that is stopped half started leaves processes behind.
            own_ray = stack.enter_context(connected(options.address, options.workers))
        needs = spec.gpus_per_worker, options.workers, spec.wait_for_workers
        capacity = stack.enter_context(Capacity(*needs, on_silence=lambda: herald.tell(head_lost)))
        from ans_tune.cluster.tuner import run_jobs
        from ans_tune.driver.session import Session
        from ans_tune.ledger.recorder import Recorder
        from ans_tune.ledger.writing import create_study

        Artifacts(place, database, "").check()
        prepare(database)
        entry = database.write(lambda connection: create_study(connection, spec, planned.data, budget, place))
        # Another driver may have made or extended the study since it was looked at.
        _refuse_changes(spec.name, "study file has", differences(entry.spec, spec))
        _refuse_changed_data(entry, planned.data)
        try:
            with Recorder(database, entry, herald.tell) as recorder:
                trials = read_study(database, entry, [*spec.rungs, spec.epochs]).trials
                herald.study = replace(
                    planned, trials=trials, budget=max(budget, len(trials)), driver="this process"
                )
                recorder.revise(replace(entry, spec=spec, budget=herald.study.budget, artifacts=place))
                session = Session(herald.study, recorder, capacity, herald, signals)
                with signals.deferred():
                    run_jobs(session, dataset, capacity, tidy_up=not own_ray)
        except (InputError, LeaseLostError):
            raise
        except AnsTuneError as error:
            raise AnsTuneError(f"{error}\n{safe}") from None


def _continued(stored: StudySpec, given: StudySpec) -> StudySpec:
    """The stored study, with its defaults, run the way that the given one says and on its copy of the data."""
    return stored.model_copy(update={key: getattr(given, key) for key in (*OPERATIONAL_KEYS, "data")})


def _budget(spec: StudySpec, entry: Entry | None, trials: int | None, existing: int) -> int:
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


def _refuse_changed_data(entry: Entry, data: DataSummary) -> None:
    if data.fingerprint != entry.data.fingerprint:
        change = (
            f"{entry.data} -> {data}" if str(data) != str(entry.data) else "the same shape, but other values"
        )
        _refuse_changes(entry.spec.name, "data have", [f"data: {change}"])


def _refuse_changes(name: str, what: str, changes: list[str]) -> None:
    if changes:
        raise InputError(
            f"The {what} changed since the study '{name}' began:\n"
            + "".join(f"  {change}\n" for change in changes)
            + f"`ans-tune fork {shlex.quote(name)} NEW --file STUDY` carries the trials that still fit into a new "
            "study. `--name NEW` starts afresh."
        )
