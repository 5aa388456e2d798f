"""The command line's root, and its commands in the order in which --help lists them."""

from collections.abc import Callable
from typing import Annotated

import typer

from ans_tune.cli.lifecycle_commands import clean, delete, rename
from ans_tune.cli.machine_commands import doctor
from ans_tune.cli.model_commands import auto, confirm, evaluate, export, predict
from ans_tune.cli.model_server_command import serve_model
from ans_tune.cli.result_commands import compare, figures, heatmap, logs, report, status, trials
from ans_tune.cli.service_commands import dashboard, serve, submit
from ans_tune.cli.shared_flags import with_shared_flags
from ans_tune.cli.study_commands import check, enqueue, fork, presets, resume, run, schema, stop
from ans_tune.cli.versus_command import versus

app = typer.Typer(
    help="Find the regulariser and the settings that make a neural network both accurate and calibrated.",
    no_args_is_help=True,
    rich_markup_mode=None,
    # A traceback with local variables could show a password.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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


_COMMANDS: list[Callable[..., None]] = [
    *(run, resume, stop, enqueue, fork, check, presets, schema),
    *(status, trials, logs, compare, report, heatmap, figures, dashboard),
    *(versus, confirm, export, predict, evaluate, serve_model, auto),
    *(rename, delete, clean),
    *(serve, submit, doctor),
]
for _command in _COMMANDS:
    app.command()(with_shared_flags(_command))
