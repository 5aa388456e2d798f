"""The page for new studies: its previews, and its two ways to start one."""

from collections import defaultdict
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile
from fastapi.responses import JSONResponse

from ans_tune.catalog.families import FAMILIES
from ans_tune.catalog.metrics import ALL_SCORES
from ans_tune.errors import InputError, about
from ans_tune.server.http.bodies import upload_of
from ans_tune.server.http.uploads import Upload
from ans_tune.server.pages.auto_form import AutoForm, EnteredCost
from ans_tune.server.pages.rendering import PageRoute, link, page, render, server_of, then, words_for
from ans_tune.spec.presets import preset_summaries, preset_text
from ans_tune.spec.yaml_text import YamlText
from ans_tune.tables.files.file_kinds import SPELLED

router = APIRouter(route_class=PageRoute)
_Pasted = Annotated[str, Form()]
_LABEL = "The study file"


@router.get("/new")
def show_form(request: Request) -> Response:
    server_of(request)
    presets = [(name, summary, _named(name)) for name, summary in preset_summaries().items()]
    return page(render(request, "new", presets=presets, table_kinds=SPELLED))


@router.post("/new/columns")
def show_columns(
    request: Request, data: UploadFile, target: Annotated[str | None, Form()] = None
) -> Response:
    described = server_of(request).columns(upload_of(request, data), target)
    return page(
        render(request, "columns", file=data.filename, scores=ALL_SCORES, families=FAMILIES, **described)
    )


@router.post("/new/auto")
def start_auto(
    request: Request, data: UploadFile, form: Annotated[AutoForm, Depends()], cost: EnteredCost
) -> dict[str, str]:
    name = server_of(request).submit_auto(replace(form, cost=cost).request, upload_of(request, data))
    return then(request, link("/study", name=name))


@router.post("/new/check")
def show_plan(request: Request, text: _Pasted = "", data: UploadFile | None = None) -> Response:
    try:
        plan = server_of(request).check(text, _attached(request, text, data))
    except InputError as error:
        return _problems(request, text, error)
    return page(render(request, "plan", plan=plan))


@router.post("/new/start")
def start_study(request: Request, text: _Pasted = "", data: UploadFile | None = None) -> Response:
    try:
        name = server_of(request).submit(text, _attached(request, text, data))
    except InputError as error:
        return _problems(request, text, error)
    return JSONResponse(then(request, link("/study", name=name)))


def _attached(request: Request, text: str, data: UploadFile | None) -> Upload | None:
    """An upload takes the place of the study's data, so it must be what the study names, if that names any."""
    if not data or not (file := data.filename):
        return None
    document = YamlText(text.encode(errors="replace"), _LABEL).value
    named = document.get("data") if isinstance(document, dict) else None
    named = named.get("path") or named.get("name") if isinstance(named, dict) else named
    with about("data"):
        if named and str(named).rstrip("/").rpartition("/")[2] not in (file, file.removesuffix(".tar")):
            raise InputError(
                f"The study's data are '{named}', but '{file}' is attached. Remove the file, or name it here."
            )
    return upload_of(request, data)


def _problems(request: Request, text: str, error: InputError) -> Response:
    """Each beside its line, where it has one."""
    line = YamlText(text.encode(errors="replace"), _LABEL).line_of(tuple(error.key)) if error.key else None
    lines, by_line = text.splitlines(), defaultdict(list)
    for number, problem in error.problems or [(line, str(error))]:
        by_line[min(number or 0, len(lines))].append(words_for(request, problem))
    return page(render(request, "problems", lines=lines, others=by_line.pop(0, []), by_line=dict(by_line)))


def _named(preset: str) -> str:
    """A file gives a study its name, and pasted text has no file."""
    text = preset_text(preset)
    return text if "\nname:" in f"\n{text}" else f"name: {preset}\n{text}"
