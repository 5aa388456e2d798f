"""The arguments and options that several commands share."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

import typer

from ans_tune.errors import AnsTuneError


def option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def preset_names(incomplete: str) -> list[str]:
    from ans_tune.spec import presets

    return [name for name in presets.preset_names() if name.startswith(incomplete)]


def study_names(context: typer.Context, incomplete: str) -> list[str]:
    from ans_tune.store import reading
    from ans_tune.store.database import Database

    with contextlib.suppress(AnsTuneError), Database(context.params.get("storage")) as database:
        database.patience = 0
        return [name for name in reading.study_names(database) if name.startswith(incomplete)]
    return []


def _study_files(incomplete: str) -> list[str]:
    """With nothing on offer, the shell completes the path by itself."""
    files = [] if "/" in incomplete else [path.name for path in Path().glob("*.y*ml")]
    return [name for name in sorted(files) if name.startswith(incomplete)] + preset_names(incomplete)


StudyFile = Annotated[
    str, typer.Argument(metavar="STUDY", help="A YAML file or a preset's name.", autocompletion=_study_files)
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The study's name.", autocompletion=study_names)]
Storage = Annotated[
    str | None,
    option(metavar="URL", help="The store. Default: ANS_TUNE_STORAGE, else sqlite:///ans-tune.db."),
]
Trials = Annotated[
    int | None, option(metavar="N", help="The study's total number of trials, not an increment.")
]
Set = Annotated[list[str] | None, option("--set", metavar="KEY=VALUE", help="Override a key or a setting.")]
Workers = Annotated[
    int | None, option(metavar="N", help="At most this many. Default: one per GPU, else per core.")
]
Address = Annotated[
    str | None, option(metavar="RAY", help="A Ray cluster: HOST:PORT or auto. Default: a private one.")
]
Artifacts = Annotated[
    str | None, option(metavar="DIR|URL", help="Where checkpoints go. The study remembers it.")
]
AsJson = Annotated[bool, option("--json", help="Print JSON.")]
TaskName = Annotated[
    str | None,
    option("--task", metavar="TASK", help="classification or regression. Default: told from the target."),
]
Onnx = Annotated[bool, option("--onnx", help="Also write model.onnx.")]
Server = Annotated[
    str | None,
    option(metavar="URL", help="An `ans-tune serve`. Default: ANS_TUNE_SERVER, unless --storage is given."),
]
NewName = Annotated[str | None, option("--name", metavar="NAME", help="Default: the file's.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")]
WithDashboard = Annotated[bool, option("--dashboard", help="Serve the dashboard meanwhile, at --port.")]


def forwarded(parameters: dict[str, Any], *but: str) -> dict[str, Any]:
    """A command's `locals()` as it begins, for its function, whose parameters have the same names.

    An option that was not given is left to that function's default.
    """
    return {name: value for name, value in parameters.items() if value is not None and name not in but}


def values_of(assignments: list[str] | None, flag: str = "--set") -> dict[str, Any]:
    from ans_tune.spec.reader import parse_assignments

    return parse_assignments(assignments or [], flag)


def overrides_of(assignments: list[str] | None, task: str | None) -> dict[str, Any]:
    return values_of(assignments) | ({"task": task} if task else {})
