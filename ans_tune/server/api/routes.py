"""The routes under /api/v1. Their docstrings are the OpenAPI description."""

import logging
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Form, Query, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from ans_tune.client import PREFIX
from ans_tune.errors import AnsTuneError
from ans_tune.records import Acceptance, Enqueued, Status, Trial
from ans_tune.removal import Removal
from ans_tune.reports.pages.comparison import Comparison
from ans_tune.server.http.bodies import BodyRoute, upload_of
from ans_tune.server.http.recent import RecentAnswers
from ans_tune.server.pages.auto_form import AutoForm
from ans_tune.server.pages.error_codes import code_of, headers_of
from ans_tune.server.queue.submissions import SubmissionService
from ans_tune.server.redaction import Redactor
from ans_tune.studies.compare import compare_studies
from ans_tune.studies.enqueue import enqueue_setting
from ans_tune.studies.logs import read_log
from ans_tune.studies.status import read_status, read_statuses, read_trials, stop_study
from ans_tune.studies.versus import read_experiment
from ans_tune.versus_records import Experiment

_log = logging.getLogger("ans_tune.server")
Origin = Annotated[str, Form(description="The folder that the data came from, for messages.")]


async def _redactor(request: Request) -> Redactor:
    return Redactor.of(request.scope)


Shown = Annotated[Redactor, Depends(_redactor)]


class Resumption(BaseModel):
    trials: int | None = None
    time: str | float | None = None
    overrides: dict[str, Any] = {}
    same_scores: bool = False


class Suggestion(BaseModel):
    settings: dict[str, Any]


class NewName(BaseModel):
    name: str


def build_app(service: SubmissionService) -> FastAPI:
    app = FastAPI(
        title="ans-tune",
        version=version("ans-tune"),
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,
        redoc_url=None,
        exception_handlers={
            AnsTuneError: _explain,
            RequestValidationError: _explain_request,
        },
    )

    @app.get(f"{PREFIX}/health")
    async def health() -> dict[str, str]:
        """The only route that needs no token."""
        return {"status": "ok"}

    app.state.recent, app.state.redactor = RecentAnswers(), service.redactor
    # The guard checks the token. This only declares it.
    app.include_router(
        _studies(service, app.state.recent),
        prefix=PREFIX,
        dependencies=[Depends(HTTPBearer(auto_error=False))],
    )

    @app.api_route(
        PREFIX + "/{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False
    )
    async def no_route() -> Response:
        return JSONResponse({"detail": f"There is no such route. {PREFIX}/openapi.json lists them."}, 404)

    return app


def _studies(service: SubmissionService, recent: RecentAnswers) -> APIRouter:
    router, database = APIRouter(route_class=BodyRoute), service.database

    def accepted(acceptance: Acceptance, shown: Redactor) -> Acceptance:
        return recent.changed(
            Acceptance(shown.status(acceptance.status), list(map(shown.text, acceptance.notices)))
        )

    @router.post("/studies")
    def submit(
        request: Request,
        shown: Shown,
        study: UploadFile,
        data: UploadFile | None = None,
        trials: Annotated[int | None, Form()] = None,
        origin: Origin = "",
    ) -> Acceptance:
        """Queue a study file. `data` is a table, an npz file or an uncompressed .tar of a folder."""
        request.state.origin, upload = origin, upload_of(request, data) if data else None
        return accepted(service.submit(upload_of(request, study), trials, upload, origin), shown)

    @router.post("/auto")
    def auto(
        request: Request,
        shown: Shown,
        form: Annotated[AutoForm, Depends()],
        data: UploadFile | None = None,
        origin: Origin = "",
    ) -> Acceptance:
        """Queue an `auto` job on `data`, or on `source`: a built-in name, or a path that the operator lists."""
        request.state.origin, upload = origin, upload_of(request, data) if data else None
        return accepted(service.submit_auto(form.request, upload, origin), shown)

    @router.get("/studies")
    def studies(shown: Shown) -> list[Status]:
        """The status of every study."""
        return list(map(shown.status, recent.get("statuses", lambda: read_statuses(database))))

    @router.get("/studies/{name}")
    def status(name: str, shown: Shown) -> Status:
        """A study's place in the queue, progress, front and best trial."""
        return shown.status(recent.get(("status", name), lambda: read_status(database, name)))

    @router.get("/studies/{name}/trials")
    def trials(name: str, shown: Shown) -> list[Trial]:
        """Every trial, with its curve."""
        return shown.trials(read_trials(database, name))

    @router.get("/studies/{name}/trials/{trial}/log", response_class=PlainTextResponse)
    def log(name: str, trial: int, shown: Shown) -> str:
        """What a trial of a command or a function has printed. The read-only token is shown none of it."""
        return shown.log(read_log(database, name, trial))

    @router.get("/studies/{name}/versus")
    def versus(name: str, shown: Shown) -> Experiment:
        """What a comparison of methods has measured so far."""
        return shown.experiment(read_experiment(database, service.begun(name)))

    @router.get("/compare")
    def compare(name: Annotated[list[str], Query()], shown: Shown) -> Comparison:
        """The fronts, best trials and progress of several studies. Repeat `name` for each."""
        return shown.comparison(compare_studies(database, name))

    @router.post("/studies/{name}/stop")
    def stop(name: str, shown: Shown) -> Status:
        """Stop a study, or take it out of the queue."""
        return recent.changed(shown.status(stop_study(database, name)))

    @router.post("/studies/{name}/resume")
    def resume(name: str, shown: Shown, resumption: Resumption | None = None) -> Status:
        """Queue a study again, or extend it: to a total of `trials` or, if `auto` made it, by `time`."""
        return recent.changed(shown.status(service.resume(name, **dict(resumption or Resumption()))))

    @router.post("/studies/{name}/enqueue")
    def enqueue(name: str, suggestion: Suggestion, shown: Shown) -> Enqueued:
        """Have a study try these settings next. One that has ended does so when it is resumed."""
        service.own_queued(name)
        service.begun(name)
        enqueued = enqueue_setting(database, name, suggestion.settings)
        return recent.changed(replace(enqueued, status=shown.status(enqueued.status)))

    @router.post("/studies/{name}/rename")
    def rename(name: str, new: NewName, shown: Shown) -> Status:
        """Give a study another name, unless it waits or runs."""
        return recent.changed(shown.status(service.rename(name, new.name)))

    @router.delete("/studies/{name}")
    def delete(name: str) -> Removal:
        """Delete a study, its checkpoints, its model and any upload that it alone uses, unless it waits or runs."""
        return recent.changed(service.delete(name))

    @router.post("/clean")
    def clean(dry_run: bool = False) -> Removal:
        """Remove the files and rows that no study uses any more."""
        return service.clean(dry_run=dry_run)

    @router.get("/studies/{name}/report", response_class=HTMLResponse)
    def report(name: str, shown: Shown) -> Response:
        """The report, as one HTML file."""
        return HTMLResponse(service.report(name, shown.role).encode(errors="replace"))

    @router.get(
        "/studies/{name}/model",
        response_class=Response,
        responses={200: {"content": {"application/zip": {}}}},
    )
    def model(name: str, trial: int | None = None, ensemble: bool = False, onnx: bool = False) -> Response:
        """The study's model as a zip file: the one that `auto` last shipped, or else its best trial."""
        return Response(service.model(name, trial, ensemble, onnx), media_type="application/zip")

    return router


async def _explain(request: Request, error: AnsTuneError) -> Response:
    code, shown = code_of(error, 500), Redactor.of(request.scope)
    message = shown.without_private(str(error))
    if code == 500:
        _log.error("%s", error)
    # The folder that the data came from is the sender's own, and stays.
    origin = getattr(request.state, "origin", "").rstrip("/")
    parts = message.split(f"{origin}/") if origin else [message]
    detail = f"{origin}/".join(map(shown.text, parts)).encode(errors="replace").decode()
    return JSONResponse({"detail": detail}, code, headers_of(error))


async def _explain_request(_: Request, invalid: RequestValidationError) -> Response:
    detail = "\n".join(f"{one['loc'][-1]}: {one['msg']}." for one in invalid.errors())
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, 400)
