"""The Python API: one function for each command.

`storage` is a database URL. It defaults to ANS_TUNE_STORAGE, and then to sqlite:///ans-tune.db. Wrong input
raises `InputError`. Heavy modules are imported where they are needed, so that `status` stays quick.
"""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, overload

from ans_tune.errors import InputError
from ans_tune.jobs import Value
from ans_tune.ledger.database import Database
from ans_tune.ledger.reading import get_entry, read_study, study_names
from ans_tune.records import Confirmation, Plan, Progress, Status, Study, Trial
from ans_tune.search.ranking import summarise
from ans_tune.spec.presets import preset_summaries, preset_text

if TYPE_CHECKING:
    from ans_tune.inference.model import Model
    from ans_tune.reports.heatmap import Heatmap
    from ans_tune.spec.reader import StudySource


def run(
    study: "StudySource",
    *,
    name: str | None = None,
    trials: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    address: str | None = None,
    artifacts: str | os.PathLike[str] | None = None,
    storage: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Status:
    """Run a study to its end, or continue it if it exists and is unchanged.

    `study` is a YAML file, a preset's name or a mapping. `trials` is the study's total. SIGINT and SIGTERM
    raise `Interrupted`, after which the study can be resumed.
    """
    from ans_tune.driver.hosting import Options
    from ans_tune.driver.launch import launch
    from ans_tune.driver.signals import Signals
    from ans_tune.spec import reader

    options = Options(trials, workers, address, artifacts, on_progress)
    spec = reader.read_study(study, {**(overrides or {}), **({} if name is None else {"name": name})})
    with Signals() as signals, Database(storage) as database:
        return launch(database, spec, options, signals)


def resume(
    name: str,
    *,
    trials: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    address: str | None = None,
    artifacts: str | os.PathLike[str] | None = None,
    storage: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Status:
    """Continue a study from its store alone, or extend it to a total of `trials`.

    `overrides` may change how the study is run, such as its `time_limit`, and where its data lie.
    """
    with Database(storage) as database:
        entry = get_entry(database, name)
    if trials is None and "trials" not in (overrides or {}):
        trials = entry.budget
    return run(
        entry.spec.document(),
        name=name,
        trials=trials,
        overrides=overrides,
        workers=workers,
        address=address,
        artifacts=artifacts,
        storage=storage,
        on_progress=on_progress,
    )


def check(
    study: "StudySource", *, trials: int | None = None, overrides: Mapping[str, Any] | None = None
) -> Plan:
    """Validate a study and its data, and say what it would do. Nothing is trained or stored."""
    from ans_tune.driver.planning import check_counts, load_material, make_plan
    from ans_tune.spec import reader

    check_counts(trials)
    spec = reader.read_study(study, overrides)
    return make_plan(load_material(spec), trials)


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
    from ans_tune.driver.forking import fork_study

    with Database(storage) as database:
        fork_study(database, name, new, study, overrides or {}, without)
    return status(new, storage=storage)


@overload
def presets(name: None = None) -> dict[str, str]: ...
@overload
def presets(name: str) -> str: ...
def presets(name: str | None = None) -> dict[str, str] | str:
    """Each preset's name and purpose, or the study file of the one named."""
    return preset_summaries() if name is None else preset_text(name)


@overload
def status(name: None = None, *, storage: str | None = None) -> list[Status]: ...
@overload
def status(name: str, *, storage: str | None = None) -> Status: ...
def status(name: str | None = None, *, storage: str | None = None) -> list[Status] | Status:
    """A study's progress, front and best trial; or, without a name, those of every study in the store."""
    with Database(storage) as database:
        names = study_names(database) if name is None else [name]
        statuses = [summarise(read_study(database, get_entry(database, one), ())) for one in names]
    return statuses if name is None else statuses[0]


def trials(name: str, *, storage: str | None = None) -> list[Trial]:
    """Every trial of a study, with its curve."""
    return _whole_study(name, storage).trials


def heatmap(
    name: str,
    x: str,
    y: str,
    *,
    metric: str | None = None,
    epoch: int | None = None,
    where: Mapping[str, Value] | None = None,
    output: str | os.PathLike[str] | None = None,
    storage: str | None = None,
) -> "Heatmap":
    """The mean of a metric over two settings, saved to `output` (.html, .csv or .json) if that is given.

    It takes the COMPLETE trials or, with `epoch`, every trial that got that far. The default metric is
    accuracy, or RMSE for regression.
    """
    from ans_tune.reports.heatmap import build_heatmap

    with Database(storage) as database:
        study = read_study(
            database, get_entry(database, name), [epoch] if epoch and 0 < epoch < 2**31 else []
        )
    result = build_heatmap(study, x, y, metric=metric, epoch=epoch, where=where)
    if output is not None:
        result.save(output)
    return result


def report(name: str, output: str | os.PathLike[str] | None = None, *, storage: str | None = None) -> Path:
    """Write a study's report, one HTML file that works offline, and return its path. The default is NAME.html."""
    from ans_tune.reports.report import write_report

    return write_report(_whole_study(name, storage), output or f"{_file_name(name)}.html")


def dashboard(
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    writable: bool = False,
    storage: str | None = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Serve Optuna Dashboard on the store until interrupted. `on_ready` is given its address."""
    from ans_tune.reports.dashboard import serve_dashboard

    with Database(storage) as database:
        if not study_names(database):
            raise InputError(
                f"There is no study in {database.label}. Start one with `ans-tune run`, or name a store with --storage."
            )
    url = database.url.render_as_string(hide_password=False)
    serve_dashboard(url, host, port, writable=writable, on_ready=on_ready)


def confirm(
    name: str,
    *,
    top: int = 3,
    seeds: int = 5,
    workers: int | None = None,
    address: str | None = None,
    storage: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Confirmation:
    """Retrain the `top` settings and the best unregularised one on fresh seeds, and compare them on the test rows.

    Each run is stored as it ends, and a later call does not repeat it.
    """
    from ans_tune.driver.confirming import confirm_study
    from ans_tune.driver.hosting import Options
    from ans_tune.driver.signals import Signals

    options = Options(None, workers, address, None, on_progress)
    with Signals() as signals, Database(storage) as database:
        return confirm_study(database, name, top, seeds, options, signals)


def export(
    name: str,
    output: str | os.PathLike[str],
    *,
    trial: int | None = None,
    ensemble: bool = False,
    onnx: bool = False,
    storage: str | None = None,
) -> "Model":
    """Write the best trial, the given one or an `ensemble` of the best to a folder, as a calibrated model."""
    from ans_tune.driver.exporting import export_study

    with Database(storage) as database:
        return export_study(database, name, Path(output).expanduser(), trial, ensemble, onnx)


def auto(
    data: Any,
    *,
    target: str | None = None,
    task: str | None = None,
    time: str | float = "5m",
    name: str | None = None,
    output: str | os.PathLike[str] | None = None,
    seed: int = 0,
    onnx: bool = False,
    workers: int | None = None,
    address: str | None = None,
    artifacts: str | os.PathLike[str] | None = None,
    storage: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> "Model":
    """Search, ensemble, calibrate and export within about `time`. A study of that name is continued.

    `data` is whatever a study's `data` may be. `name` defaults to the data's, and `output` to NAME-model.
    """
    started = monotonic()
    from ans_tune.driver.automatic import run_auto
    from ans_tune.driver.hosting import Options
    from ans_tune.driver.signals import Signals
    from ans_tune.spec import reader

    options = Options(None, workers, address, artifacts, on_progress)
    asked = reader.read_request(data, name=name, target=target, task=task, seed=seed, time_limit=time)
    folder = Path(output or f"{_file_name(asked.name)}-model").expanduser()
    with Signals() as signals, Database(storage) as database:
        return run_auto(database, asked, asked.time_limit or 0, started, folder, onnx, options, signals)


def _file_name(name: str) -> str:
    return "".join(letter if letter.isalnum() or letter in "-_" else "_" for letter in name)[:60]


def _whole_study(name: str, storage: str | None) -> Study:
    with Database(storage) as database:
        return read_study(database, get_entry(database, name))
