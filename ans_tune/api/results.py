"""Looking at a study, finished or not."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, overload

from ans_tune.api.places import file_name, remote
from ans_tune.errors import InputError
from ans_tune.jobs import Value
from ans_tune.plain_values import plain, with_plain_scalars
from ans_tune.records import Progress, Status, Trial
from ans_tune.reports.output import checked_suffix, trial_rows, write_text
from ans_tune.spec.versus.refusal import refuse_a_comparison
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry
from ans_tune.studies.status import read_status, read_statuses, read_trials

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure

    from ans_tune.reports.pages.comparison import Comparison
    from ans_tune.reports.pages.heatmap import Heatmap


@overload
def status(name: None = None, *, storage: str | None = None, server: str | None = None) -> list[Status]: ...
@overload
def status(name: str, *, storage: str | None = None, server: str | None = None) -> Status: ...
def status(
    name: str | None = None, *, storage: str | None = None, server: str | None = None
) -> list[Status] | Status:
    """A study's progress, front and best trial; or, without a name, those of every study in the store."""
    if client := remote(server, storage):
        return client.statuses() if name is None else client.status(name)
    with Database(storage) as database:
        return read_statuses(database) if name is None else read_status(database, name)


def trials(name: str, *, storage: str | None = None, server: str | None = None) -> list[Trial]:
    """Every trial of a study, with its curve."""
    if client := remote(server, storage):
        return client.trials(name)
    with Database(storage) as database:
        return read_trials(database, name)


@with_plain_scalars
def logs(name: str, trial: int, *, storage: str | None = None, server: str | None = None) -> str:
    """What a trial of a command or a function has printed, without colours and with each progress bar once."""
    if client := remote(server, storage):
        return client.logs(name, trial)
    from ans_tune.studies.logs import read_log

    with Database(storage) as database:
        return read_log(database, name, trial)


def frame(
    name: str, *, curves: bool = False, storage: str | None = None, server: str | None = None
) -> "DataFrame":
    """A row for each trial, with its last scores and its settings; with `curves`, a row for each of its epochs."""
    from pandas import DataFrame

    rows = trial_rows(
        trials(name, storage=storage, server=server),
        lambda trial: trial.curve if curves else [{"epochs": trial.epochs} | trial.metrics],
    )
    return DataFrame(scores | settings for scores, settings in rows)


@with_plain_scalars
def heatmap(
    name: str,
    x: str,
    y: str,
    *,
    metric: str | None = None,
    epoch: int | None = None,
    where: Mapping[str, Value] | None = None,
    output: str | os.PathLike[str] | None = None,
    fill: bool = False,
    values: Mapping[str, Sequence[Value]] | None = None,
    seeds: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    storage: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> "Heatmap":
    """The mean of a metric over two settings, saved to `output` (see `Heatmap.save`) if that is given.

    `fill` first trains every cell to the end on so many `seeds` (3), with the other settings held at the best
    trial's or as `where` gives them. `values` are those of an axis, which the study need not have searched.
    A study's filled map is shown from then on. Without one, the map takes the
    COMPLETE trials or, with `epoch`, every trial that got that far. The default metric is accuracy, RMSE for
    regression, or a function's first objective.
    """
    from ans_tune.reports.pages.heatmap import SUFFIXES, build_heatmap
    from ans_tune.store.fills import read_with_fills

    if not fill and (values or None, seeds, workers, address) != (None, None, None, None):
        raise InputError(
            "--values, --seeds, --workers and --address are for training a map. Add --fill, or leave them out."
        )
    if fill and epoch is not None:
        raise InputError(
            "--fill trains every cell to the end, and keeps the final scores. Leave --epoch out."
        )
    if output is not None:
        checked_suffix(output, SUFFIXES)
    where = plain(where)
    with Database(storage) as database:
        if fill:
            from ans_tune.driver.hosting import RunOptions
            from ans_tune.reruns.fill import fill_map
            from ans_tune.signals import Signals

            options, count = (
                RunOptions(None, workers, address, None, on_progress),
                3 if seeds is None else seeds,
            )
            with Signals() as signals:
                fill_map(
                    database, name, (x, y), metric, where or {}, plain(values or {}), count, options, signals
                )
        study = read_with_fills(
            database, get_entry(database, name), [epoch] if epoch and 0 < epoch < 2**31 else []
        )
    result = build_heatmap(study, x, y, metric=metric, epoch=epoch, where=where)
    if output is not None:
        result.save(output)
    return result


def compare(
    names: Sequence[str],
    output: str | os.PathLike[str] | None = None,
    *,
    storage: str | None = None,
    server: str | None = None,
) -> "Comparison":
    """Several studies' fronts, best trials and progress against epochs. `output` is a .html file for the page."""
    if isinstance(names, str):
        raise InputError('Give the studies\' names as a list, as in compare(["a", "b"]).')
    names = plain(names)
    if client := remote(server, storage):
        result = client.compare(names)
    else:
        from ans_tune.studies.compare import compare_studies

        with Database(storage) as database:
            result = compare_studies(database, names)
    if output is not None:
        result.save(output)
    return result


def report(
    name: str,
    output: str | os.PathLike[str] | None = None,
    *,
    model: str | None = None,
    storage: str | None = None,
    server: str | None = None,
) -> Path:
    """Write a study's report, one HTML file that works offline, and return its path. The default is NAME.html.

    The reliability diagrams of your own network need its code, which is imported only if `model` names it,
    as in "my_module:build".
    """
    output = output or f"{file_name(name)}.html"
    checked_suffix(output, [".html", ".htm"])
    if client := remote(server, storage):
        if model is not None:
            raise InputError("A server runs no model's code for a report. Leave --model out.")
        return write_text(output, client.report(name))
    from ans_tune.reports.pages.report import write_report
    from ans_tune.studies.report import read_figures
    from ans_tune.studies.versus import read_versus

    with Database(storage) as database:
        if (entry := get_entry(database, name)).spec.versus:
            return write_text(output, read_versus(database, entry).html())
        return write_report(read_figures(database, name, model), output)


def figures(
    name: str,
    output: str | os.PathLike[str] | None = None,
    *,
    format: str = "png",
    model: str | None = None,
    storage: str | None = None,
) -> "dict[str, Figure]":
    """The report's figures by name. With `output`, a folder, each is also saved there as png, svg or pdf.

    `model` is as for `report`.
    """
    from ans_tune.reports.figures.images import write_folder_of_images
    from ans_tune.studies.report import read_figures

    with Database(storage) as database:
        refuse_a_comparison(get_entry(database, name).spec)
        drawn = read_figures(database, name, model).by_name()
    if output is not None:
        write_folder_of_images(drawn, Path(output).expanduser(), format)
    return drawn
