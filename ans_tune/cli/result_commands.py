"""The commands that look at a study. Each is a call into the function of the same name."""

import enum
import sys
from pathlib import Path
from typing import Annotated

import typer

import ans_tune
from ans_tune.cli.options import (
    Address,
    AsJson,
    Name,
    Server,
    Storage,
    Workers,
    forwarded,
    option,
    study_names,
    values_of,
)

OwnModel = Annotated[
    str | None,
    option(metavar="MODULE:NAME", help="Import your own network or method, to draw its reliability."),
]


class Format(enum.StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def status(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Default: all studies.", autocompletion=study_names)
    ] = None,
    as_json: AsJson = False,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Show a study's progress, front and best trial."""
    from ans_tune.cli import documents, views

    result = ans_tune.status(name, storage=storage, server=server)
    if as_json:
        documents.print_status_json(result)
    elif isinstance(result, list):
        views.show_studies(result)
    else:
        views.show_status(result)


def trials(
    name: Name,
    style: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="json has the curves.")
    ] = Format.TABLE,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """List a study's trials."""
    from ans_tune.cli import documents, views

    show = {
        "table": views.show_trials,
        "csv": documents.print_trials_csv,
        "json": documents.print_trials_json,
    }
    show[style](ans_tune.trials(name, storage=storage, server=server))


def logs(
    name: Name,
    trial: Annotated[int, typer.Argument(metavar="TRIAL", help="Its number, as `trials` lists it.")],
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Show what a trial of a command or a function has printed."""
    if text := ans_tune.logs(name, trial, storage=storage, server=server):
        print(text.removesuffix("\n"))
    else:
        print(f"The study has no output of trial {trial}.", file=sys.stderr)


def compare(
    names: Annotated[
        list[str],
        typer.Argument(metavar="NAME NAME...", help="Two studies or more.", autocompletion=study_names),
    ],
    as_json: AsJson = False,
    output: Annotated[
        str | None, option("--output", "-o", metavar="FILE", help="Also write a .html page.")
    ] = None,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Compare studies' fronts, best trials and progress."""
    from ans_tune.cli import documents, result_views

    result = ans_tune.compare(names, output, storage=storage, server=server)
    (documents.print_comparison_json if as_json else result_views.show_comparison)(result)
    if output:
        print(f"The page is {output}", file=sys.stderr)


def report(
    name: Name,
    output: Annotated[
        str | None, option("--output", "-o", metavar="FILE", help="Default: NAME.html.")
    ] = None,
    model: OwnModel = None,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Write a study's report as one HTML file."""
    print(ans_tune.report(name, output, model=model, storage=storage, server=server))


def heatmap(
    name: Name,
    x: Annotated[str, typer.Argument(metavar="X", help="A setting, such as ans.alpha.")],
    y: Annotated[str, typer.Argument(metavar="Y", help="Another, such as ans.beta.")],
    output: Annotated[
        str | None,
        option(
            "--output",
            "-o",
            metavar="FILE",
            help=".html, .csv, .json, .png, .svg or .pdf. Default: print it.",
        ),
    ] = None,
    metric: Annotated[
        str | None, option(metavar="M", help="Such as ece, nll or depth. Default: accuracy, or rmse.")
    ] = None,
    epoch: Annotated[int | None, option(metavar="N", help="Use every trial that reached this epoch.")] = None,
    where: Annotated[
        list[str] | None, option(metavar="KEY=VALUE", help="Only trials with this setting.")
    ] = None,
    fill: Annotated[bool, option("--fill", help="Train every cell, with the other settings held.")] = False,
    values: Annotated[
        list[str] | None, option(metavar="KEY=A,B,...", help="Of an axis of --fill, searched or not.")
    ] = None,
    seeds: Annotated[int | None, option(metavar="N", help="For each cell of --fill. Default: 3.")] = None,
    workers: Workers = None,
    address: Address = None,
    storage: Storage = None,
) -> None:
    """Map a metric over two settings."""
    arguments = forwarded(locals(), "where", "values")
    from ans_tune.cli import result_views
    from ans_tune.cli.live import watching

    arguments["values"] = values_of([_as_list(one) for one in values or []], "--values")
    with watching(lambda _: "The same command goes on from the runs that were stored.") as on_progress:
        result = ans_tune.heatmap(**arguments, where=values_of(where, "--where"), on_progress=on_progress)
    result_views.show_heatmap(result, output)


def _as_list(assignment: str) -> str:
    key, _, listed = assignment.partition("=")
    return (
        f"{key}=[{listed}]" if listed.strip() and not listed.lstrip().startswith(("[", "{")) else assignment
    )


def figures(
    name: Name,
    output: Annotated[str, option("--output", "-o", metavar="DIR", help="The folder to write them to.")],
    kind: Annotated[str, typer.Option("--format", metavar="png|svg|pdf")] = "png",
    model: OwnModel = None,
    storage: Storage = None,
) -> None:
    """Save the report's figures as image files."""
    for figure in ans_tune.figures(name, output, format=kind, model=model, storage=storage):
        print(Path(output, f"{figure}.{kind.lower()}"))
