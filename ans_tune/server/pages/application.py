"""Our pages in front of Optuna Dashboard, as one application."""

import contextlib
from collections.abc import Iterator

from a2wsgi import WSGIMiddleware
from fastapi import FastAPI
from starlette.middleware.gzip import GZipMiddleware

from ans_tune.records import Study
from ans_tune.reports.pages.dashboard import open_application
from ans_tune.server.http.recent import RecentAnswers
from ans_tune.server.http.tokens import Tokens
from ans_tune.server.pages import actions, assets, cell, model_dialogs, new_study, studies, study, trial
from ans_tune.server.pages.backend import StoreBackend
from ans_tune.server.pages.optuna_addresses import WithRelativeAddresses
from ans_tune.server.pages.optuna_changes import WithOurChanges
from ans_tune.server.pages.optuna_redaction import WithRedactedReasons
from ans_tune.server.pages.sign_in import sign_in_routes
from ans_tune.store.fills import read_with_fills
from ans_tune.store.reading import get_entry, study_names


@contextlib.contextmanager
def open_pages(backend: StoreBackend, tokens: Tokens | None) -> Iterator[FastAPI]:
    """It must stand behind a guard, which decides who may write, and leaves a `Visitor` in the scope."""
    database = backend.database

    def our_study(name: str) -> Study | None:
        return read_with_fills(database, get_entry(database, name)) if name in study_names(database) else None

    app = FastAPI(openapi_url=None)
    app.state.backend, app.state.recent = backend, RecentAnswers()
    app.state.redactor = backend.redactor
    app.add_middleware(GZipMiddleware, compresslevel=1)
    for part in (assets, studies, study, trial, cell, actions, model_dialogs, new_study):
        app.include_router(part.router)
    if tokens:
        app.include_router(sign_in_routes(tokens))
    with open_application(database.full_url, our_study) as dashboard:
        adapted = WithRelativeAddresses(WithOurChanges(WithRedactedReasons(dashboard), backend))
        app.mount("/", WSGIMiddleware(adapted))  # type: ignore[arg-type]
        yield app
