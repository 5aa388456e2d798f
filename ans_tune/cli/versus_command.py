"""The command that compares methods. It is a call into the function of the same name."""

import json
import sys
from typing import Annotated

import typer

import ans_tune
from ans_tune.cli.options import (
    Address,
    Artifacts,
    AsJson,
    Server,
    Set,
    Storage,
    TaskName,
    Workers,
    forwarded,
    option,
    overrides_of,
    preset_names,
    values_of,
)


def versus(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY|DATA",
            help="A YAML file or a preset; a table, a folder or a built-in data set; or a comparison's name.",
            autocompletion=preset_names,
        ),
    ],
    methods: Annotated[
        str | None, option(metavar="A,B,...", help="Default: the study's, else none,dropout,ans,depth.")
    ] = None,
    against: Annotated[str | None, option(metavar="METHOD", help="Default: none, else the first.")] = None,
    trials: Annotated[
        int | None, option(metavar="N", help="For each method and repeat. Default: 10.")
    ] = None,
    repeats: Annotated[
        int | None, option(metavar="N", help="Each has its own split and search. Default: 3.")
    ] = None,
    seeds: Annotated[int | None, option(metavar="N", help="Fresh runs of each winner. Default: 3.")] = None,
    time: Annotated[str | None, option(metavar="T", help="Such as 10m. Searches shrink to fit.")] = None,
    margin: Annotated[
        list[str] | None,
        option(metavar="SCORE=X", help="A smaller difference is equivalent. May be repeated."),
    ] = None,
    no_maps: Annotated[bool, option("--no-maps", help="Train no maps around the winners.")] = False,
    setting: Annotated[
        str | None, option(metavar="NAME", help="The setting that names the method. Default: method.")
    ] = None,
    target: Annotated[str | None, option(metavar="COLUMN", help="A table's column to predict.")] = None,
    task: TaskName = None,
    limit: Annotated[
        int | None, option(metavar="N", help="At most so many training and validation rows.")
    ] = None,
    name: Annotated[
        str | None, option("--name", metavar="NAME", help="Default: the study's or the data's, and -versus.")
    ] = None,
    assignments: Set = None,
    as_json: AsJson = False,
    output: Annotated[
        str | None, option("--output", "-o", metavar="FOLDER", help="For the report. Default: NAME.")
    ] = None,
    workers: Workers = None,
    address: Address = None,
    artifacts: Artifacts = None,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Compare methods on equal terms, and say which helps."""
    arguments = forwarded(locals(), "margin", "no_maps", "task", "assignments", "as_json")
    from ans_tune.api.places import file_name
    from ans_tune.cli import views
    from ans_tune.cli.live import watching
    from ans_tune.reports.versus.terminal import summary

    arguments |= {
        "margins": values_of(margin, "--margin") or None,
        "overrides": overrides_of(assignments, task),
    }
    with watching(lambda _: "The same command goes on from what was stored.") as on_progress:
        result = ans_tune.versus(**arguments, maps=not no_maps, on_progress=on_progress)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        views.console().print(summary(result.experiment))
    folder = output or result.save(file_name(result.experiment.name))
    print(f"The report is {folder}/report.html", file=sys.stderr)
    if result.experiment.repeats < result.experiment.planned_repeats:
        print("Not all repeats are done. The same command goes on with them.", file=sys.stderr)
