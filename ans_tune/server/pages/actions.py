"""What a visitor can do with a study, and why not now. Each change answers with the address to show `next`."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response

from ans_tune.records import Status
from ans_tune.server.pages.rendering import PageRoute, backend_of, link, server_of, then
from ans_tune.server.redaction import Redactor

router = APIRouter(route_class=PageRoute)
_DOWNLOADS = ("model", "report")
_OF_A_MODEL = ("predict", "evaluate", "model")


def obstacles_of(request: Request, status: Status) -> dict[str, str | None]:
    """By each action that is offered, why it must wait, if it must. One that can never work here is left out."""
    is_active, has_begun = status.state in ("waiting", "running"), any(status.counts.values())
    busy = "Stop the study first." if is_active else None
    obstacles: dict[str, str | None] = {"stop" if is_active else "resume": None}
    if status.state == "finished":
        obstacles = {}
    if has_begun and status.has_best:
        no_model = None if status.best or status.model else "There is no best trial yet."
        obstacles |= {"extend": busy} | dict.fromkeys(_OF_A_MODEL, no_model)
    obstacles |= {"report": None} if has_begun else {}
    obstacles |= {"rename": busy, "delete": busy}
    possible = backend_of(request).actions(status)
    if request.scope["visitor"].restriction:
        possible &= set(_DOWNLOADS)
    return {action: reason for action, reason in obstacles.items() if action in possible}


@router.post("/study/stop")
def stop(request: Request, name: str) -> dict[str, str]:
    backend_of(request).stop(name)
    return then(request, link("/study", name=name))


@router.post("/study/resume")
def resume(
    request: Request,
    name: str,
    trials: Annotated[int | None, Form()] = None,
    time: Annotated[str | None, Form()] = None,
) -> dict[str, str]:
    server_of(request).resume(name, trials, time)
    return then(request, link("/study", name=name))


@router.post("/study/rename")
def rename(request: Request, name: str, new: Annotated[str, Form()]) -> dict[str, str]:
    backend_of(request).rename(name, new)
    return then(request, link("/study", name=new))


@router.post("/study/delete")
def delete(request: Request, name: str) -> dict[str, str]:
    backend_of(request).delete(name)
    return then(request, link("/"))


@router.get("/study/report")
def report(request: Request, name: str) -> Response:
    text = backend_of(request).report(name, Redactor.of(request.scope))
    return _download(text.encode(errors="replace"), "text/html", f"{name}.html")


@router.get("/study/model")
def model(request: Request, name: str) -> Response:
    return _download(server_of(request).model(name), "application/zip", f"{name}-model.zip")


def _download(content: bytes, kind: str, file: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(file, safe='', errors='replace')}"
    return Response(content, media_type=kind, headers={"Content-Disposition": disposition})
