"""The commands. Each is a call into the function of the same name in the Python API."""

import enum
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ans_tune
from ans_tune.cli import model_commands
from ans_tune.cli.options import (
    Address,
    Artifacts,
    AsJson,
    Name,
    Set,
    Storage,
    StudyFile,
    TaskName,
    Trials,
    Workers,
    option,
)
from ans_tune.errors import InputError

if TYPE_CHECKING:
    from ans_tune.records import Status

app = typer.Typer(
    help="Find the regulariser and the settings that make a neural network both accurate and calibrated.",
    no_args_is_help=True,
    rich_markup_mode=None,
    # A traceback with local variables could show a password.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Format(enum.StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ans-tune {version('ans-tune')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    study: StudyFile,
    name: Annotated[str | None, option("--name", metavar="NAME", help="Default: the file's.")] = None,
    trials: Trials = None,
    assignments: Set = None,
    workers: Workers = None,
    address: Address = None,
    artifacts: Artifacts = None,
    task: TaskName = None,
    storage: Storage = None,
) -> None:
    """Run a study, or continue it if it exists."""
    options = {"trials": trials, "workers": workers, "address": address, "artifacts": artifacts}
    _follow(ans_tune.run, study, storage, name=name, overrides=_overrides(assignments, task), **options)


@app.command()
def resume(
    name: Name,
    trials: Trials = None,
    assignments: Set = None,
    workers: Workers = None,
    address: Address = None,
    artifacts: Artifacts = None,
    storage: Storage = None,
) -> None:
    """Continue a study, or extend it with --trials."""
    options = {"trials": trials, "workers": workers, "address": address, "artifacts": artifacts}
    _follow(ans_tune.resume, name, storage, overrides=_values(assignments, "--set"), **options)


@app.command()
def check(study: StudyFile, trials: Trials = None, assignments: Set = None, task: TaskName = None) -> None:
    """Validate a study and its data, and print the plan."""
    from ans_tune.cli import views

    views.show_plan(ans_tune.check(study, trials=trials, overrides=_overrides(assignments, task)))


@app.command()
def presets(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Print this one.")] = None,
) -> None:
    """List the presets, or print one to copy and edit."""
    from ans_tune.cli import views

    if name:
        print(ans_tune.presets(name), end="")
    else:
        views.show_presets(ans_tune.presets())


@app.command()
def status(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: all studies.")] = None,
    as_json: AsJson = False,
    storage: Storage = None,
) -> None:
    """Show a study's progress, front and best trial."""
    from ans_tune.cli import documents, views

    result = ans_tune.status(name, storage=storage)
    if as_json:
        documents.print_status_json(result)
    elif isinstance(result, list):
        views.show_studies(result)
    else:
        views.show_status(result)


@app.command()
def trials(
    name: Name,
    style: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="json has the curves.")
    ] = Format.TABLE,
    storage: Storage = None,
) -> None:
    """List a study's trials."""
    from ans_tune.cli import documents, views

    show = {
        "table": views.show_trials,
        "csv": documents.print_trials_csv,
        "json": documents.print_trials_json,
    }
    show[style](ans_tune.trials(name, storage=storage))


@app.command()
def heatmap(
    name: Name,
    x: Annotated[str, typer.Argument(metavar="X", help="A setting, such as ans.alpha.")],
    y: Annotated[str, typer.Argument(metavar="Y", help="Another, such as ans.beta.")],
    output: Annotated[str, option("--output", "-o", metavar="FILE", help="A .html, .csv or .json file.")],
    metric: Annotated[
        str | None, option(metavar="M", help="Such as ece, nll or depth. Default: accuracy, or rmse.")
    ] = None,
    epoch: Annotated[int | None, option(metavar="N", help="Use every trial that reached this epoch.")] = None,
    where: Annotated[
        list[str] | None, option(metavar="KEY=VALUE", help="Only trials with this setting.")
    ] = None,
    storage: Storage = None,
) -> None:
    """Map a metric over two settings."""
    filters = _values(where, "--where")
    result = ans_tune.heatmap(
        name, x, y, metric=metric, epoch=epoch, where=filters, output=output, storage=storage
    )
    if result.note:
        print(result.note, file=sys.stderr)
    print(output)


@app.command()
def report(
    name: Name,
    output: Annotated[
        str | None, option("--output", "-o", metavar="FILE", help="Default: NAME.html.")
    ] = None,
    storage: Storage = None,
) -> None:
    """Write a study's report as one HTML file."""
    print(ans_tune.report(name, output, storage=storage))


@app.command()
def dashboard(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8080,
    writable: Annotated[
        bool, option("--writable", help="Let visitors write notes and delete studies.")
    ] = False,
    storage: Storage = None,
) -> None:
    """Serve Optuna Dashboard on the store."""

    def announce(address: str) -> None:
        print(f"Optuna Dashboard is at {address} (Ctrl-C stops it)", flush=True)

    ans_tune.dashboard(host=host, port=port, writable=writable, storage=storage, on_ready=announce)


@app.command()
def fork(
    name: Name,
    new: Annotated[str, typer.Argument(metavar="NEW", help="The new study's name.")],
    assignments: Set = None,
    file: Annotated[
        str | None, option(metavar="STUDY", help="The changed study file, if there is one.")
    ] = None,
    without: Annotated[str, option(metavar="7,12", help="Trials to leave out.")] = "",
    storage: Storage = None,
) -> None:
    """Copy a study into a changed one, with the trials that fit."""
    from ans_tune.cli import views

    try:
        numbers = [int(word) for word in without.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--without takes trial numbers, such as 7,12, not '{without}'.") from None
    overrides = _values(assignments, "--set")
    result = ans_tune.fork(name, new, study=file, overrides=overrides, without=numbers, storage=storage)
    print(
        f"'{new}' starts with {sum(result.counts.values())} trials of '{name}', and has a total of {result.budget}."
    )
    views.show_next_commands(result, storage)


def _values(assignments: list[str] | None, flag: str) -> dict[str, Any]:
    from ans_tune.spec.reader import parse_assignments

    return parse_assignments(assignments or [], flag)


def _overrides(assignments: list[str] | None, task: str | None) -> dict[str, Any]:
    return _values(assignments, "--set") | ({"task": task} if task else {})


def _follow(start: Callable[..., "Status"], study: str, storage: str | None, **options: Any) -> None:
    """Run a study under the live display, then say how it ended."""
    from ans_tune.cli import views
    from ans_tune.cli.live import watching

    with watching(lambda name: f"Go on with: {views.command('resume', name, storage)}") as on_progress:
        result = start(study, storage=storage, on_progress=on_progress, **options)
    views.show_status(result)
    views.show_next_commands(result, storage)


for _command in (model_commands.confirm, model_commands.export, model_commands.predict, model_commands.auto):
    app.command()(_command)
