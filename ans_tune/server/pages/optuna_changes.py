"""Renames and deletes our studies for Optuna Dashboard, which would leave their curves and checkpoints behind."""

import json
import re
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ans_tune.errors import AnsTuneError
from ans_tune.notes import worded
from ans_tune.server.pages.backend import StoreBackend
from ans_tune.server.pages.vocabulary import PLAIN
from ans_tune.server.redaction import Redactor
from ans_tune.store.reading import StoredStudy, get_entry, study_names

_CHANGE = re.compile(r"POST /api/studies/(\d+)/rename/*|DELETE /api/studies/(\d+)/*")


class WithOurChanges:
    def __init__(self, application: WSGIApplication, backend: StoreBackend) -> None:
        self._application, self._backend = application, backend

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        asked = _CHANGE.fullmatch(f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}")
        if not asked or not (entry := self._ours(int(asked[1] or asked[2]))):
            return self._pass_on(environ, start_response)
        try:
            if asked[2]:
                self._backend.delete(entry.spec.name)
            status, answer = ("200 OK", {}) if asked[2] else ("201 Created", self._rename(entry, environ))
        except AnsTuneError as error:
            status, answer = (
                "400 Bad Request",
                {"reason": worded(Redactor.of(environ["asgi.scope"]).message(str(error)), PLAIN)},
            )
        start_response(status, [("Content-Type", "application/json")])
        return [json.dumps(answer).encode()]

    def _pass_on(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Its script reads every answer as JSON, and so takes its own empty 204 for a failure."""
        if environ["REQUEST_METHOD"] == "GET":
            return self._application(environ, start_response)
        started: list[Any] = []
        body = b"".join(self._application(environ, lambda *given: started.extend(given[:2])))  # type: ignore[arg-type]
        if started[0].startswith("204"):
            started, body = ["200 OK", [("Content-Type", "application/json")]], b"{}"
        start_response(*started)
        return [body]

    def _ours(self, optuna_id: int) -> StoredStudy | None:
        entries = (get_entry(self._backend.database, name) for name in study_names(self._backend.database))
        return next((entry for entry in entries if entry.optuna_id == optuna_id), None)

    def _rename(self, entry: StoredStudy, environ: WSGIEnvironment) -> dict[str, Any]:
        try:
            new = str(json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))["study_name"])
        except (KeyError, TypeError, ValueError):
            raise AnsTuneError('Send the new name as {"study_name": NAME}.') from None
        self._backend.rename(entry.spec.name, new)
        directions = ["maximize" if sign < 0 else "minimize" for sign in entry.spec.signs.values()]
        return {"study_id": entry.optuna_id, "study_name": new, "directions": directions, "user_attrs": []}
