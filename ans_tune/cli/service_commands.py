"""The two ends of the service, and the dashboard. Each command is a call into the function of the same name."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

import ans_tune
from ans_tune.cli.options import (
    Address,
    Artifacts,
    Host,
    NewName,
    Port,
    Server,
    Set,
    Storage,
    StudyFile,
    TaskName,
    Trials,
    Workers,
    forwarded,
    option,
    overrides_of,
)
from ans_tune.cli.study_commands import follow
from ans_tune.errors import Interrupted

TlsCert = Annotated[str | None, option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")]
TlsKey = Annotated[
    str | None, option(metavar="FILE", help="Its private key, unless the same file holds that.")
]


def dashboard(
    host: Host = "127.0.0.1",
    port: Port = 8080,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    writable: Annotated[
        bool, option("--writable", help="Let visitors stop, rename and delete studies.")
    ] = False,
    storage: Storage = None,
) -> None:
    """Show the store's studies in a browser."""
    arguments = forwarded(locals())

    def announce(address: str) -> None:
        print(f"The dashboard is at {address} (Ctrl-C stops it)", flush=True)

    ans_tune.dashboard(**arguments, on_ready=announce)


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8080,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    folder: Annotated[
        str, typer.Option(metavar="DIR", help="For the token, uploads and models.")
    ] = "ans-tune-server",
    concurrent: Annotated[int, typer.Option(metavar="N", help="Studies that run at once.")] = 2,
    max_upload: Annotated[int, typer.Option(metavar="MB", help="The largest upload, once unpacked.")] = 1000,
    allow_data: Annotated[
        list[str] | None, option(metavar="PATH", help="A file or folder that studies may read.")
    ] = None,
    allow_models: Annotated[
        list[str] | None,
        option("--allow-model", metavar="MODULE:NAME", help="A network or a method that studies may import."),
    ] = None,
    allow_functions: Annotated[
        list[str] | None,
        option(
            "--allow-function", metavar="MODULE:FUNCTION", help="A training function that studies may run."
        ),
    ] = None,
    allow_commands: Annotated[
        list[str] | None,
        option(
            "--allow-command", metavar="COMMAND", help="A `command`, just as written, that studies may run."
        ),
    ] = None,
    allow_trackers: Annotated[
        list[str] | None,
        option(
            "--allow-tracker",
            metavar="NAME",
            help="A tracker that studies may log to, with the server's credentials.",
        ),
    ] = None,
    allow_encoders: Annotated[
        list[str] | None,
        option(
            "--allow-encoder",
            metavar="NAME",
            help="A pretrained encoder, or its folder, that studies may load.",
        ),
    ] = None,
    workers: Workers = None,
    address: Address = None,
    artifacts: Artifacts = None,
    storage: Storage = None,
) -> None:
    """Run the studies that a team submits, from a queue."""
    arguments = forwarded(locals())

    def announce(url: str) -> None:
        token = "ANS_TUNE_TOKEN" if os.environ.get("ANS_TUNE_TOKEN", "").strip() else Path(folder, "token")
        print(f"Serving at {url} with the token in {token} (Ctrl-C stops it)", flush=True)

    log, handler = logging.getLogger("ans_tune.server"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        ans_tune.serve(**arguments, on_ready=announce)
    except Interrupted as stop:
        log.info("%s Unfinished studies go on when the server is started again.", stop)
        raise typer.Exit(128 + stop.signal) from None


def submit(
    study: StudyFile,
    server: Server = None,
    name: NewName = None,
    trials: Trials = None,
    assignments: Set = None,
    task: TaskName = None,
    wait: Annotated[bool, option("--wait", help="Follow the study to its end.")] = False,
    no_upload: Annotated[
        bool, option("--no-upload", help="The server has the data at the same path.")
    ] = False,
) -> None:
    """Send a study and its data to a server."""
    arguments = forwarded(locals(), "assignments", "task", "no_upload", "server")
    overrides = overrides_of(assignments, task)
    follow(ans_tune.submit, **arguments, overrides=overrides, upload=not no_upload, server=server)
