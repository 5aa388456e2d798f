"""The web server behind every `--host`, with or without TLS."""

import os
import socket
import ssl
from pathlib import Path
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from ans_tune.errors import InputError
from ans_tune.reports.sockets import address_of


class Certificate(NamedTuple):
    """PEM files. Without a `key`, the first holds that too."""

    file: str
    key: str | None


def read_certificate(
    tls_cert: str | os.PathLike[str] | None, tls_key: str | os.PathLike[str] | None
) -> Certificate | None:
    """Tries the files now, since the web server would do so only after its address has been announced."""
    if tls_cert is None:
        if tls_key is not None:
            raise InputError("--tls-key needs its certificate. Give --tls-cert too.")
        return None
    file, key = (None if one is None else str(Path(one).expanduser()) for one in (tls_cert, tls_key))
    for flag, path in (("--tls-cert", file), ("--tls-key", key)):
        if path and not (Path(path).is_file() and os.access(path, os.R_OK)):
            raise InputError(f"{flag} {path}: there is no such readable file.")
    try:
        # Without a password, OpenSSL would ask for one on the terminal.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(str(file), key, password="")
    except ssl.SSLError as error:
        if error.reason == "KEY_VALUES_MISMATCH":
            raise InputError(f"The key in {key or file} is not that of the certificate {file}.") from None
        raise InputError(
            "--tls-cert takes a certificate, and --tls-key its private key, each as a PEM file without a password."
        ) from None
    return Certificate(str(file), key)


def web_server(app: ASGIApp, certificate: Certificate | None = None) -> uvicorn.Server:
    file, key = certificate or (None, None)
    config = uvicorn.Config(
        app,
        log_level="warning",
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=5,
        ssl_certfile=file,
        ssl_keyfile=key,
    )
    return uvicorn.Server(config)


def url_of(listener: socket.socket, certificate: Certificate | None) -> str:
    return address_of(listener, "https" if certificate else "http")
