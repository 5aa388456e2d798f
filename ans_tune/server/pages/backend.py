"""What the pages can do to studies: in a store alone, or also through a server's queue."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ans_tune.records import Status
from ans_tune.server.http.uploads import Upload
from ans_tune.server.redaction import Redactor
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry
from ans_tune.studies.lifecycle import delete_study, rename_study
from ans_tune.studies.status import stop_study


class StoreBackend:
    """That of `dashboard`."""

    def __init__(self, database: Database) -> None:
        self.database, self.redactor = database, Redactor("local")

    def actions(self, status: Status) -> set[str]:
        """Those that this study can ever have here."""
        return {"stop", "report", "rename", "delete"}

    def stop(self, name: str) -> None:
        stop_study(self.database, name)

    def rename(self, name: str, new: str) -> None:
        rename_study(self.database, name, new)

    def delete(self, name: str) -> None:
        delete_study(self.database, name)

    def report(self, name: str, redactor: Redactor) -> str:
        from ans_tune.reports.pages.report import write_report
        from ans_tune.studies.report import read_figures
        from ans_tune.studies.versus import Versus, read_experiment

        if (entry := get_entry(self.database, name)).spec.versus:
            return Versus(redactor.experiment(read_experiment(self.database, entry))).html()
        figures = read_figures(self.database, name)
        obstacle = figures.obstacle and redactor.text(figures.obstacle)
        figures = replace(figures, study=redactor.study(figures.study), obstacle=obstacle)
        with tempfile.TemporaryDirectory() as folder:
            file = write_report(figures, Path(folder, "report.html"))
            return file.read_text(encoding="utf-8")


class ServerBackend(StoreBackend, ABC):
    """That of `serve`."""

    @abstractmethod
    def resume(self, name: str, trials: int | None, time: str | None) -> None: ...

    @abstractmethod
    def model(self, name: str) -> bytes:
        """As a zip file."""

    @abstractmethod
    def columns(self, table: Upload, target: str | None) -> dict[str, Any]:
        """What `describe_columns` says of a table."""

    @abstractmethod
    def check(self, text: str, data: Upload | None) -> dict[str, Any]:
        """The fields of a study file's `Plan`, if `submit` would take it."""

    @abstractmethod
    def submit(self, text: str, data: Upload | None) -> str:
        """Returns the study's name."""

    @abstractmethod
    def submit_auto(self, request_for: Callable[[str | None], AutoRequest], data: Upload) -> str:
        """Returns the study's name."""

    @abstractmethod
    def predict(self, name: str, data: list[Upload], options: dict[str, Any]) -> dict[str, Any]:
        """The predictions as `csv`, and the `notes` on their inputs."""

    @abstractmethod
    def evaluate(self, name: str, data: Upload, options: dict[str, Any]) -> dict[str, Any]:
        """The evaluation's `headline`, `notes` and `passages`, and its JSON as `document`."""
