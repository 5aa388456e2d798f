"""The command `serve-model`, a call into the function of the same name."""

import os
from typing import Annotated

import typer

import ans_tune
from ans_tune.cli.model_commands import Against, Folder, OwnCode
from ans_tune.cli.options import Host, Port, forwarded
from ans_tune.cli.service_commands import TlsCert, TlsKey
from ans_tune.errors import Interrupted


def serve_model(
    folder: Folder,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    max_upload: Annotated[int, typer.Option(metavar="MB", help="The largest request, once unpacked.")] = 20,
    against: Against = None,
    model: OwnCode = None,
) -> None:
    """Answer HTTP requests with an exported model's predictions."""
    arguments = forwarded(locals())

    def announce(url: str) -> None:
        token = " with the token in ANS_TUNE_MODEL_TOKEN" * bool(
            os.environ.get("ANS_TUNE_MODEL_TOKEN", "").strip()
        )
        print(f"Serving at {url}{token} (Ctrl-C stops it)", flush=True)

    try:
        ans_tune.serve_model(**arguments, on_ready=announce)
    except Interrupted as stop:
        raise typer.Exit(128 + stop.signal) from None
