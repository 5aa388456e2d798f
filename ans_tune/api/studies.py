"""Starting, changing and stopping studies."""

import contextlib
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from ans_tune.api.dashboards import dashboard_beside
from ans_tune.api.places import remote
from ans_tune.errors import InputError
from ans_tune.plain_values import plain, with_plain_scalars
from ans_tune.records import Enqueued, Plan, Progress, Status
from ans_tune.spec.presets import preset_summaries, preset_text
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry
from ans_tune.studies.status import read_status, stop_study, stored_status

if TYPE_CHECKING:
    from ans_tune.spec.reader import StudySource


@with_plain_scalars
def run(
    study: "StudySource",
    *,
    name: str | None = None,
    trials: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    start_from: str | Sequence[str] = (),
    same_scores: bool = False,
    workers: int | None = None,
    address: str | None = None,
    artifacts: str | os.PathLike[str] | None = None,
    dashboard: int | None = None,
    storage: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Status:
    """Run a study to its end, or continue it if it exists and is unchanged.

    `study` is a YAML file, a preset's name or a mapping. `trials` is the study's total. SIGINT and SIGTERM
    raise `Interrupted`, after which the study can be resumed. `dashboard` is a port on loopback, where the
    dashboard is served while the study runs. `start_from` names studies of the same store whose results guide
    the first draws. `same_scores` says that a change to your function, network or plugin leaves the scores of
    earlier trials as they were.
    """
    from ans_tune.driver.hosting import RunOptions
    from ans_tune.driver.run import launch
    from ans_tune.signals import Signals
    from ans_tune.spec import reader

    spec = reader.read_study(study, {**(overrides or {}), **({} if name is None else {"name": name})})
    with Signals() as signals, Database(storage) as database, contextlib.ExitStack() as stack:
        if dashboard is not None:
            on_progress = stack.enter_context(dashboard_beside(database, dashboard, on_progress))
        sources = [start_from] if isinstance(start_from, str) else plain(start_from) or []
        options = RunOptions(trials, workers, address, artifacts, on_progress, start_from=sources)
        launch(database, spec, options, signals, same_scores=same_scores)
        return stored_status(database, get_entry(database, spec.name))


@with_plain_scalars
def resume(
    name: str,
    *,
    trials: int | None = None,
    time: str | float | None = None,
    overrides: Mapping[str, Any] | None = None,
    same_scores: bool = False,
    output: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    address: str | None = None,
    artifacts: str | os.PathLike[str] | None = None,
    dashboard: int | None = None,
    storage: str | None = None,
    server: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Status:
    """Continue a study from its store alone, or extend it to a total of `trials`.

    `overrides` may change how the study is run, such as its `time_limit`, and where its data lie.
    `same_scores` is as for `run`. A study of `auto` may be extended by `time`: by default what it had left, or
    else as much again. It ends by making its model anew, in the folder where it last did or in `output`.
    """
    here = {"workers": workers, "address": address, "artifacts": artifacts, "dashboard": dashboard}
    if client := remote(server, storage, **here, output=output):
        return client.follow(
            client.resume(name, trials, plain(overrides or {}), same_scores, time), on_progress
        )
    from ans_tune.automl.stored_request import time_to_resume

    with Database(storage) as database, contextlib.ExitStack() as stack:
        entry = get_entry(database, name)
        if given := time_to_resume(entry, time, trials, overrides or {}):
            from ans_tune.automl.run import resume_auto
            from ans_tune.driver.hosting import RunOptions
            from ans_tune.signals import Signals

            signals = stack.enter_context(Signals())
            if dashboard is not None:
                on_progress = stack.enter_context(dashboard_beside(database, dashboard, on_progress))
            options = RunOptions(trials, workers, address, artifacts, on_progress)
            folder = None if output is None else Path(output).expanduser()
            resume_auto(database, entry, given, overrides or {}, folder, options, signals)
            return read_status(database, name)
    if output is not None:
        raise InputError(
            f"-o is for the model of `auto`, which did not make '{name}'. Use `ans-tune export`."
        )
    if trials is None and "trials" not in (overrides or {}):
        trials = entry.budget
    return run(
        entry.spec.document(),
        name=name,
        trials=trials,
        overrides=overrides,
        same_scores=same_scores,
        workers=workers,
        address=address,
        artifacts=artifacts,
        dashboard=dashboard,
        storage=storage,
        on_progress=on_progress,
    )


@with_plain_scalars
def submit(
    study: "StudySource",
    *,
    name: str | None = None,
    trials: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    upload: bool = True,
    wait: bool = False,
    server: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Status:
    """Put a study in a server's queue, with its data unless `upload` is false. With `wait`, follow it to its end."""
    from ans_tune.spec import reader

    if not (client := remote(server, None)):
        raise InputError("Name the server with --server URL, or with ANS_TUNE_SERVER.")
    spec = reader.read_study(study, {**(overrides or {}), **({} if name is None else {"name": name})})
    status = client.acknowledge(client.submit(spec, trials, upload=upload), on_progress)
    return client.follow(status, on_progress) if wait else status


def stop(name: str, *, storage: str | None = None, server: str | None = None) -> Status:
    """Stop a study wherever it runs, or take it out of the queue. `resume` goes on with it."""
    if client := remote(server, storage):
        return client.stop(name)
    with Database(storage) as database:
        return stop_study(database, name)


@with_plain_scalars
def enqueue(
    name: str, settings: Mapping[str, Any], *, storage: str | None = None, server: str | None = None
) -> Enqueued:
    """Have a study try these settings next, unpruned. A running study takes them up; any other at `resume`.

    Settings that are left out are those of the best trial that uses the given ones. The trial counts towards
    the study's total, which grows by one if it has no room.
    """
    from ans_tune.studies.enqueue import enqueue_setting

    if client := remote(server, storage):
        return client.enqueue(name, plain(settings))
    with Database(storage) as database:
        return enqueue_setting(database, name, plain(settings))


@with_plain_scalars
def check(
    study: "StudySource", *, trials: int | None = None, overrides: Mapping[str, Any] | None = None
) -> Plan:
    """Validate a study and its data, and say what it would do. Nothing is trained or stored."""
    from ans_tune.spec import reader
    from ans_tune.workloads.planning import check_study

    return check_study(reader.read_study(study, overrides), trials)


@with_plain_scalars
def fork(
    name: str,
    new: str,
    *,
    study: "StudySource | None" = None,
    overrides: Mapping[str, Any] | None = None,
    without: Collection[int] = (),
    storage: str | None = None,
) -> Status:
    """Copy a study into a changed one, with the trials that still fit it. `resume(new)` then runs it.

    The change is `overrides`, applied to `study` if that is given, and otherwise to the stored study.
    """
    from ans_tune.studies.fork import fork_study

    with Database(storage) as database:
        fork_study(database, name, new, study, overrides or {}, plain(without))
        return read_status(database, new)


@overload
def presets(name: None = None) -> dict[str, str]: ...
@overload
def presets(name: str) -> str: ...
def presets(name: str | None = None) -> dict[str, str] | str:
    """Each preset's name and purpose, or the study file of the one named."""
    return preset_summaries() if name is None else preset_text(name)


def schema() -> dict[str, Any]:
    """The JSON Schema of study files, for an editor."""
    from ans_tune.spec.json_schema import study_schema

    return study_schema()
