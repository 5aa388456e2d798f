"""What a visitor can do with a study, and why not. Each change answers with the address to show `next`."""

import csv
import io
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response, UploadFile

from ans_tune.errors import InputError
from ans_tune.records import Status
from ans_tune.server.http.bodies import upload_of
from ans_tune.server.pages.backend import ServerBackend
from ans_tune.server.pages.rendering import PageRoute, backend_of, link, page, recent_of, render
from ans_tune.server.redaction import Redactor
from ans_tune.tables.features import Unreadable

router = APIRouter(route_class=PageRoute)
_CHANGES = ("stop", "resume", "extend", "rename", "delete")
_ROWS_SHOWN = 10


def obstacles_of(request: Request, status: Status) -> dict[str, str]:
    """By action, why the visitor cannot have it now."""
    obstacles = {}
    if status.state in ("waiting", "running"):
        obstacles = dict.fromkeys(("extend", "rename", "delete"), "Stop the study first.")
    elif not any(status.counts.values()):
        obstacles["extend"] = "The study has not begun."
    if not (status.best or status.model):
        obstacles |= dict.fromkeys(("model", "predict"), "There is no best trial yet.")
    obstacles |= backend_of(request).obstacles(status)
    if restriction := request.scope["visitor"].restriction:
        obstacles |= dict.fromkeys(_CHANGES, restriction)
        obstacles.setdefault("predict", restriction)
    return obstacles


def server_of(request: Request) -> ServerBackend:
    if not isinstance(backend := backend_of(request), ServerBackend):
        raise InputError("The dashboard has no workers. `ans-tune serve` takes studies from a browser.")
    return backend


@router.post("/study/stop")
def stop(request: Request, name: str) -> dict[str, str]:
    backend_of(request).stop(name)
    return _then(request, link("/study", name=name))


@router.post("/study/resume")
def resume(request: Request, name: str, trials: Annotated[int | None, Form()] = None) -> dict[str, str]:
    server_of(request).resume(name, trials)
    return _then(request, link("/study", name=name))


@router.post("/study/rename")
def rename(request: Request, name: str, new: Annotated[str, Form()]) -> dict[str, str]:
    backend_of(request).rename(name, new)
    return _then(request, link("/study", name=new))


@router.post("/study/delete")
def delete(request: Request, name: str) -> dict[str, str]:
    backend_of(request).delete(name)
    return _then(request, "/")


@router.get("/study/report")
def report(request: Request, name: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}.html"
    text = backend_of(request).report(name, Redactor.of(request.scope))
    return Response(text, media_type="text/html", headers={"Content-Disposition": disposition})


@router.post("/study/predict")
def predict(
    request: Request, name: str, data: list[UploadFile], unreadable: Annotated[Unreadable, Form()] = "refuse"
) -> Response:
    answer = server_of(request).predict(name, [upload_of(request, file) for file in data], unreadable)
    header, *rows = csv.reader(io.StringIO(answer["csv"]))
    answer |= {"header": header, "rows": rows[:_ROWS_SHOWN], "count": len(rows)}
    return page(render(request, "predictions", name=name, **answer))


def _then(request: Request, address: str) -> dict[str, str]:
    return recent_of(request).changed({"next": address})
