"""The commands that start and change studies. Each is a call into the function of the same name."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ans_tune
from ans_tune.cli.options import (
    Address,
    Artifacts,
    Name,
    NewName,
    Port,
    Server,
    Set,
    Storage,
    StudyFile,
    TaskName,
    Trials,
    WithDashboard,
    Workers,
    forwarded,
    option,
    overrides_of,
    preset_names,
    values_of,
)
from ans_tune.errors import InputError

if TYPE_CHECKING:
    from ans_tune.records import Status

SameScores = Annotated[
    bool, option("--same-scores", help="Your code has changed, and gives the same scores. Keep the trials.")
]


def run(
    study: StudyFile,
    name: NewName = None,
    trials: Trials = None,
    assignments: Set = None,
    start_from: Annotated[
        list[str] | None, option(metavar="OTHER", help="Begin with what this study learnt. May be repeated.")
    ] = None,
    same_scores: SameScores = False,
    workers: Workers = None,
    address: Address = None,
    artifacts: Artifacts = None,
    task: TaskName = None,
    dashboard: WithDashboard = False,
    port: Port = 8080,
    storage: Storage = None,
) -> None:
    """Run a study, or continue it if it exists."""
    arguments = forwarded(locals(), "assignments", "task", "dashboard", "port")
    overrides = overrides_of(assignments, task)
    follow(ans_tune.run, **arguments, overrides=overrides, dashboard=port if dashboard else None)


def resume(
    name: Name,
    trials: Trials = None,
    time: Annotated[
        str | None, option("--time", metavar="TIME", help="For a study of auto: so much more, such as 5m.")
    ] = None,
    assignments: Set = None,
    same_scores: SameScores = False,
    output: Annotated[
        str | None,
        option("--output", "-o", metavar="DIR", help="For auto's model. Default: where it last went."),
    ] = None,
    workers: Workers = None,
    address: Address = None,
    artifacts: Artifacts = None,
    dashboard: WithDashboard = False,
    port: Port = 8080,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Continue a study, or extend it with --trials or --time."""
    arguments = forwarded(locals(), "name", "assignments", "dashboard", "port", "server")
    overrides = values_of(assignments)
    follow(
        ans_tune.resume,
        name,
        **arguments,
        overrides=overrides,
        dashboard=port if dashboard else None,
        server=server,
    )


def stop(name: Name, storage: Storage = None, server: Server = None) -> None:
    """Stop a study, wherever it runs. It can be resumed."""
    from ans_tune.cli import views

    result = ans_tune.stop(name, storage=storage, server=server)
    print(views.headline(result))
    views.show_next_commands(result, views.Place.of(storage, server))


def enqueue(
    name: Name,
    assignments: Annotated[
        list[str] | None,
        option("--set", metavar="KEY=VALUE", help="A setting. The rest are the best trial's."),
    ] = None,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Have a study try a setting of yours next."""
    from ans_tune.cli import views

    result = ans_tune.enqueue(name, values_of(assignments), storage=storage, server=server)
    total, place = result.status.budget, views.Place.of(storage, server)
    print(f"'{name}' tries this next, to its last epoch: {views.settings_line(result.params)}")
    print(
        f"Its total grows to {total:,} trials." if result.extended else f"It is one of the {total:,} trials."
    )
    verb = "status" if result.status.state in ("running", "waiting") else "resume"
    print("\nNext:", place.command(verb, name), sep="\n  ")


def check(study: StudyFile, trials: Trials = None, assignments: Set = None, task: TaskName = None) -> None:
    """Validate a study and its data, and print the plan."""
    from ans_tune.cli import views

    views.show_plan(ans_tune.check(study, trials=trials, overrides=overrides_of(assignments, task)))


def presets(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Print this one.", autocompletion=preset_names)
    ] = None,
) -> None:
    """List the presets, or print one to copy and edit."""
    from ans_tune.cli import views

    if name:
        print(ans_tune.presets(name), end="")
    else:
        views.show_presets(ans_tune.presets())


def schema() -> None:
    """Print the JSON Schema of study files, for an editor."""
    print(json.dumps(ans_tune.schema(), indent=1))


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
    overrides = values_of(assignments)
    result = ans_tune.fork(name, new, study=file, overrides=overrides, without=numbers, storage=storage)
    print(
        f"'{new}' starts with {sum(result.counts.values())} trials of '{name}', and has a total of {result.budget}."
    )
    views.show_next_commands(result, views.Place.here(storage))


def follow(start: Callable[..., "Status"], study: str, **options: Any) -> None:
    """Run a study under the live display, then say how it ended."""
    from ans_tune.cli import views
    from ans_tune.cli.live import watching

    storage = options.get("storage")
    place = views.Place.of(storage, options["server"]) if "server" in options else views.Place.here(storage)
    way_on = "See how it stands with: {}" if place.is_remote else "Go on with: {}"
    with watching(
        lambda name: way_on.format(place.command("status" if place.is_remote else "resume", name))
    ) as on_progress:
        result = start(study, on_progress=on_progress, **options)
    views.show_status(result)
    views.show_next_commands(result, place)
