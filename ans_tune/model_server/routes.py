"""The model's routes."""

import contextlib
import io
import json
from collections.abc import Callable
from typing import Annotated, Any

import anyio.to_thread
import pandas as pd
from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic_core import to_json

from ans_tune.errors import InputError
from ans_tune.inference.description import Description
from ans_tune.inference.model import Model, as_csv
from ans_tune.model_server.bodies import FILE_NAMES, on_disk, read_json
from ans_tune.model_server.openapi import NOTES_HEADER, document_of, page_of
from ans_tune.service.uploads import Upload
from ans_tune.tables.columns import UNREAD_CELLS

# Proxies refuse an answer whose headers pass 4 kB.
_MOST_BYTES_OF_NOTES = 3000


def build_app(model: Model) -> FastAPI:
    app = FastAPI(
        openapi_url=None, exception_handlers={InputError: _explain, RequestValidationError: _explain}
    )
    description = Description.model_validate(model.description)
    document = document_of(description)
    page, page_headers = page_of(document)
    # One prediction at a time, since a user's network need not bear threads. /health answers meanwhile.
    in_turn = anyio.CapacityLimiter(1)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/openapi.json")
    async def openapi() -> Response:
        return JSONResponse(document)

    @app.get("/")
    @app.get("/docs")
    async def docs() -> Response:
        return HTMLResponse(page, headers=page_headers)

    @app.post("/predict")
    async def predict(
        request: Request,
        interval: float | None = None,
        threshold: float | None = None,
        keep: Annotated[list[str] | None, Query()] = None,
    ) -> Response:
        notes: list[str] = []

        def rows_of(data: Any) -> pd.DataFrame:
            return model.predict(
                data, interval=interval, threshold=threshold, keep=keep or (), on_note=notes.append
            )

        def answer(body: bytes | list[Upload]) -> Response:
            if isinstance(body, list):
                frame = _from_files(body, rows_of, notes)
            elif isinstance(rows := read_json(body, description.interface), list) and not rows:
                return JSONResponse([])
            else:
                frame = rows_of(rows)
            return _response(frame, notes, as_text="text/csv" in request.headers.get("accept", ""))

        async with contextlib.AsyncExitStack() as stack:
            return await anyio.to_thread.run_sync(answer, await _body_of(request, stack), limiter=in_turn)

    return app


async def _body_of(request: Request, stack: contextlib.AsyncExitStack) -> bytes | list[Upload]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind in FILE_NAMES:
        return [Upload(FILE_NAMES[kind], io.BytesIO(await request.body()))]
    if kind != "multipart/form-data":
        return await request.body()
    uploads = []
    for name, part in (await stack.enter_async_context(request.form())).multi_items():
        if isinstance(part, str):
            raise InputError(
                f"The form's {name!r:.60} is no file. Options go in the address, as ?interval=0.9."
            )
        uploads.append(Upload(part.filename or "", part.file))
    return uploads


def _from_files(
    uploads: list[Upload], rows_of: Callable[[Any], pd.DataFrame], notes: list[str]
) -> pd.DataFrame:
    with on_disk(uploads) as (path, folder):

        def as_sent(text: str) -> str:
            return text.replace(f"{folder}/", "").replace(folder, "the upload")

        try:
            frame = rows_of(path)
        except InputError as error:
            raise InputError(as_sent(str(error))) from None
        notes[:] = map(as_sent, notes)
        return frame


def _response(frame: pd.DataFrame, notes: list[str], *, as_text: bool) -> Response:
    # `predict` says so to a person, and goes on. A program would never read it.
    if unread := [note for note in notes if note.startswith(UNREAD_CELLS)]:
        refusals = " ".join(note.replace(", count as empty:", ", are in") for note in unread)
        raise InputError(f"{refusals} Mend them, or leave them empty.")
    shown = [note[:300] for note in notes]
    while len(json.dumps(shown)) > _MOST_BYTES_OF_NOTES:
        shown.pop()
    headers = {NOTES_HEADER: json.dumps(shown)} if shown else {}
    if as_text:
        return Response(as_csv(frame).encode(errors="replace"), headers=headers, media_type="text/csv")
    names = frame.columns.tolist()
    records = [dict(zip(names, row, strict=True)) for row in frame.to_numpy(object, na_value=None).tolist()]
    content = to_json(records, inf_nan_mode="null", fallback=str)
    return Response(content, headers=headers, media_type="application/json")


async def _explain(_: Request, error: Exception) -> Response:
    message = str(error)
    if isinstance(error, RequestValidationError):
        message = " ".join(f"{one['loc'][-1]}: {one['msg']}." for one in error.errors())
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, 422)
