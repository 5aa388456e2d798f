"""Optuna Dashboard on a store, as a WSGI application."""

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from wsgiref.types import WSGIApplication

import optuna_dashboard
from optuna.exceptions import OptunaError
from optuna.storages import RDBStorage
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from ans_tune.errors import AnsTuneError
from ans_tune.records import Study
from ans_tune.reports.pages.dashboard_figures import WithFigures
from ans_tune.reports.pages.dashboard_repairs import WithFreshCaches, WithRepairedScript

_SQLITE_WAIT_SECONDS = 60


@contextmanager
def open_application(url: str, read: Callable[[str], Study | None]) -> Iterator[WSGIApplication]:
    """`read` gives the study of a name, or None if it is not ours."""
    # Every conditional space sets this off, each time that a page asks for the importances.
    warnings.filterwarnings("ignore", "Some regimes for parameter")
    with _open_storage(url) as storage:

        def build() -> WSGIApplication:
            return WithFigures(optuna_dashboard.wsgi(storage), read)

        yield WithRepairedScript(WithFreshCaches(build, functools.partial(_identity, storage)))


def _identity(storage: RDBStorage, number: int) -> object:
    """The attributes of a study of ours hold its uid."""
    try:
        return storage.get_study_name_from_id(number), storage.get_study_system_attrs(number)
    except KeyError:
        return None


@contextmanager
def _open_storage(url: str) -> Iterator[RDBStorage]:
    options: dict[str, Any] = {"pool_pre_ping": True}
    try:
        if make_url(url).get_backend_name() == "sqlite":
            options["connect_args"] = {"timeout": _SQLITE_WAIT_SECONDS}
        storage = RDBStorage(url, engine_kwargs=options, skip_table_creation=True)
    except (SQLAlchemyError, OptunaError, ImportError, RuntimeError, ValueError) as error:
        # The error's own words may quote the URL, password and all.
        raise AnsTuneError(
            f"The dashboard cannot open the store ({type(error).__name__}). `ans-tune status` says why."
        ) from None
    try:
        yield storage
    finally:
        storage.engine.dispose()
