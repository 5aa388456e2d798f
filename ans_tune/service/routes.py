"""The routes under /api/v1. Their docstrings are the OpenAPI description."""

import functools
import logging
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Form, Query, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from ans_tune.client import PREFIX
from ans_tune.errors import AnsTuneError, InputError
from ans_tune.records import Acceptance, Enqueued, Status, Trial
from ans_tune.removal import Removal
from ans_tune.reports.pages.comparison import Comparison
from ans_tune.service.status_cache import StatusCache
from ans_tune.service.submissions import SubmissionService
from ans_tune.service.uploads import Upload
from ans_tune.web.error_codes import code_of, headers_of
from ans_tune.workflows.compare import compare_studies
from ans_tune.workflows.enqueue import enqueue_setting
from ans_tune.workflows.status import read_trials, stop_study

_log = logging.getLogger("ans_tune.service")
Text = Annotated[str | None, Form()]
Texts = Annotated[list[str] | None, Form()]
Origin = Annotated[str, Form(description="The folder that the data came from, for messages.")]


class Resumption(BaseModel):
    trials: int | None = None
    overrides: dict[str, Any] = {}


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
            AnsTuneError: functools.partial(_explain, service.for_users),
            RequestValidationError: _explain_request,
        },
    )

    @app.get(f"{PREFIX}/health")
    async def health() -> dict[str, str]:
        """The only route that needs no token."""
        return {"status": "ok"}

    # `AuthMiddleware` checks the token. This only declares it.
    app.include_router(_studies(service), prefix=PREFIX, dependencies=[Depends(HTTPBearer(auto_error=False))])

    @app.api_route(
        PREFIX + "/{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False
    )
    async def no_route() -> Response:
        return JSONResponse({"detail": f"There is no such route. {PREFIX}/openapi.json lists them."}, 404)

    return app


def _studies(service: SubmissionService) -> APIRouter:
    router, statuses = APIRouter(), StatusCache(service.database)

    @router.post("/studies")
    def submit(
        study: UploadFile,
        data: UploadFile | None = None,
        trials: Annotated[int | None, Form()] = None,
        origin: Origin = "",
    ) -> Acceptance:
        """Queue a study file. `data` is a table, an npz file or an uncompressed .tar of a folder."""
        return statuses.changed(
            service.submit(_upload(study), trials, _upload(data) if data else None, origin)
        )

    @router.post("/auto")
    def auto(
        data: UploadFile | None = None,
        source: Text = None,
        target: Text = None,
        task: Text = None,
        name: Text = None,
        metric: Text = None,
        order_by: Text = None,
        group: Text = None,
        weights: Text = None,
        drop: Texts = None,
        categorical: Texts = None,
        text: Texts = None,
        encoder: Text = None,
        families: Texts = None,
        time: Annotated[str, Form()] = "5m",
        seed: Annotated[int, Form()] = 0,
        onnx: Annotated[bool, Form()] = False,
        origin: Origin = "",
    ) -> Acceptance:
        """Queue an `auto` job on `data`, or on `source`: a built-in name, or a path that the operator lists."""
        asked: dict[str, Any] = {
            "target": target,
            "task": task,
            "name": name,
            "time_limit": time,
            "seed": seed,
        }
        asked |= {"metric": metric, "order_by": order_by, "group": group, "weights": weights}
        asked |= {
            "drop": drop,
            "categorical": categorical,
            "text": text,
            "encoder": encoder,
            "families": families,
        }
        return statuses.changed(
            service.submit_auto(source, onnx, _upload(data) if data else None, origin, **asked)
        )

    @router.get("/studies")
    def studies() -> list[Status]:
        """The status of every study."""
        return statuses.read(None)

    @router.get("/studies/{name}")
    def status(name: str) -> Status:
        """A study's place in the queue, progress, front and best trial."""
        return statuses.read(name)[0]

    @router.get("/studies/{name}/trials")
    def trials(name: str) -> list[Trial]:
        """Every trial, with its curve."""
        return read_trials(service.database, name)

    @router.get("/compare")
    def compare(name: Annotated[list[str], Query()]) -> Comparison:
        """The fronts, best trials and progress of several studies. Repeat `name` for each."""
        return compare_studies(service.database, name)

    @router.post("/studies/{name}/stop")
    def stop(name: str) -> Status:
        """Stop a study, or take it out of the queue."""
        return statuses.changed(stop_study(service.database, name))

    @router.post("/studies/{name}/resume")
    def resume(name: str, wishes: Resumption | None = None) -> Status:
        """Queue a study again, or extend it to a total of `trials`."""
        wishes = wishes or Resumption()
        return statuses.changed(service.resume(name, wishes.trials, wishes.overrides))

    @router.post("/studies/{name}/enqueue")
    def enqueue(name: str, suggestion: Suggestion) -> Enqueued:
        """Have a study try these settings next. One that has ended does so when it is resumed."""
        service.own_ticket(name)
        service.begun(name)
        return statuses.changed(enqueue_setting(service.database, name, suggestion.settings))

    @router.post("/studies/{name}/rename")
    def rename(name: str, new: NewName) -> Status:
        """Give a study another name, unless it waits or runs."""
        return statuses.changed(service.rename(name, new.name))

    @router.delete("/studies/{name}")
    def delete(name: str) -> Removal:
        """Delete a study, its checkpoints, its model and any upload that it alone uses, unless it waits or runs."""
        return statuses.changed(service.delete(name))

    @router.post("/clean")
    def clean(dry_run: bool = False) -> Removal:
        """Remove the files and rows that no study uses any more."""
        return service.clean(dry_run=dry_run)

    @router.get("/studies/{name}/report", response_class=HTMLResponse)
    def report(name: str) -> Response:
        """The report, as one HTML file."""
        return HTMLResponse(service.report(name))

    @router.get(
        "/studies/{name}/model",
        response_class=Response,
        responses={200: {"content": {"application/zip": {}}}},
    )
    def model(name: str, trial: int | None = None, ensemble: bool = False, onnx: bool = False) -> Response:
        """The exported model's folder, as a zip file. That of an `auto` job is the one that the job made."""
        return Response(service.model(name, trial, ensemble, onnx), media_type="application/zip")

    return router


def _upload(file: UploadFile) -> Upload:
    return Upload(file.filename or "", file.file)


async def _explain(for_users: Callable[[str], str], _: Request, error: AnsTuneError) -> Response:
    code = code_of(error, 500)
    if code == 500:
        _log.error("%s", error)
    detail = for_users(str(error)).encode(errors="replace").decode()
    return JSONResponse({"detail": detail}, code, headers_of(error))


async def _explain_request(request: Request, invalid: RequestValidationError) -> Response:
    return await _explain(
        str, request, InputError("\n".join(f"{one['loc'][-1]}: {one['msg']}." for one in invalid.errors()))
    )
