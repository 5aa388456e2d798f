"""Optuna Dashboard reads a failed trial's reason from the store itself. This redacts it in the answers."""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ans_tune.reports.output import csv_text
from ans_tune.server.redaction import Redactor

_COLUMN = "UserAttribute reason"


class WithRedactedReasons:
    def __init__(self, application: WSGIApplication) -> None:
        self._application = application

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not environ["PATH_INFO"].startswith(("/api/studies/", "/csv/")):
            return self._application(environ, start_response)
        started: list[Any] = []

        def keep(*status_and_headers: Any) -> Any:
            started[:] = status_and_headers[:2]

        body, redactor = b"".join(self._application(environ, keep)), Redactor.of(environ["asgi.scope"])
        status, headers = started
        if status.startswith("200") and body:
            body = (_in_csv if environ["PATH_INFO"].startswith("/csv/") else _in_json)(body, redactor)
        start_response(status, [header for header in headers if header[0].lower() != "content-length"])
        return [body]


def _in_json(body: bytes, redactor: Redactor) -> bytes:
    if redactor.role == "local" or b'"reason"' not in body:
        return body

    def redacted(entry: dict[str, Any]) -> dict[str, Any]:
        is_reason = entry.get("key") == "reason" and isinstance(entry.get("value"), str)
        return entry | {"value": redactor.reason(entry["value"])} if is_reason else entry

    return json.dumps(json.loads(body, object_hook=redacted)).encode()


def _in_csv(body: bytes, redactor: Redactor) -> bytes:
    """Written anew for every visitor, so that a spreadsheet takes no cell for a formula."""
    header, *rows = csv.reader(io.StringIO(body.decode(), newline=""))
    redacted = (
        [redactor.reason(cell) if name == _COLUMN else cell for name, cell in zip(header, row, strict=False)]
        for row in rows
    )
    return csv_text(header, redacted).encode()
