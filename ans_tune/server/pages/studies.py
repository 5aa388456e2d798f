"""The list of studies, and the comparison of those that were ticked."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ans_tune.records import Status
from ans_tune.server.pages.rendering import PageRoute, backend_of, page, recently, render
from ans_tune.server.redaction import Redactor
from ans_tune.store.activity import Activity, read_activity
from ans_tune.studies.compare import compare_studies
from ans_tune.studies.status import read_statuses

router = APIRouter(route_class=PageRoute)


@router.get("/")
def show_studies(request: Request, q: str = "") -> Response:
    database = backend_of(request).database
    statuses, activity = recently(
        request,
        ("all",),
        lambda redactor: ([*map(redactor.status, read_statuses(database))], read_activity(database)),
    )
    words = q.casefold().split()
    found = [one for one in reversed(statuses) if all(word in _searched(one) for word in words)]
    found.sort(key=lambda one: (one.state != "running", one.state != "waiting", one.place or 0))
    rows = [(one, activity.get(one.name, Activity())) for one in found]
    return page(render(request, "studies", rows=rows, total=len(statuses), q=q))


@router.get("/compare")
def show_comparison(request: Request, name: Annotated[list[str] | None, Query()] = None) -> Response:
    comparison = compare_studies(backend_of(request).database, name or [])
    return page(render(request, "compare", comparison=Redactor.of(request.scope).comparison(comparison)))


def _searched(status: Status) -> str:
    return f"{status.name} {status.state_words} {status.task or ''} {status.error or ''}".casefold()
