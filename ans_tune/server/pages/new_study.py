"""The page for new studies, and its previews. It submits through the REST routes, as the command does."""

import re
from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response, UploadFile

from ans_tune.catalog.metrics import ALL_SCORES
from ans_tune.errors import InputError
from ans_tune.server.http.bodies import upload_of
from ans_tune.server.pages.actions import server_of
from ans_tune.server.pages.rendering import PageRoute, message_of, page, render
from ans_tune.spec.presets import preset_summaries, preset_text
from ans_tune.tables.files.file_kinds import SPELLED

router = APIRouter(route_class=PageRoute)
_PLACE = re.compile(r"study\.yaml, line (\d+)[^:]*: (.*)")


@router.get("/new")
def show_form(request: Request) -> Response:
    server_of(request)
    presets = [(name, summary, _named(name)) for name, summary in preset_summaries().items()]
    return page(render(request, "new", presets=presets, table_kinds=SPELLED))


@router.post("/new/columns")
def show_columns(request: Request, data: UploadFile) -> Response:
    described = server_of(request).columns(upload_of(request, data))
    return page(render(request, "columns", file=data.filename, scores=ALL_SCORES, **described))


@router.post("/new/check")
def show_plan(
    request: Request, text: Annotated[str, Form()] = "", data: UploadFile | None = None
) -> Response:
    try:
        plan = server_of(request).check(text, upload_of(request, data) if data and data.filename else None)
    except InputError as error:
        lines, by_line, others = text.splitlines(), defaultdict(list), []
        for problem in message_of(request, error).splitlines():
            if found := _PLACE.fullmatch(problem):
                by_line[min(int(found[1]), len(lines))].append(found[2])
            else:
                others.append(problem)
        return page(render(request, "problems", lines=lines, by_line=dict(by_line), others=others))
    return page(render(request, "plan", plan=plan))


def _named(preset: str) -> str:
    """A file gives a study its name, and pasted text has no file."""
    text = preset_text(preset)
    return text if re.search(r"^name:", text, re.MULTILINE) else f"name: {preset}\n{text}"
