"""The arguments and options that several commands share."""

from typing import Annotated, Any

import typer


def option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


StudyFile = Annotated[str, typer.Argument(metavar="STUDY", help="A YAML file or a preset's name.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The study's name.")]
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
