"""The model's routes."""

import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import anyio.to_thread
import pandas as pd
from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic_core import to_json

from ans_tune.errors import InputError
from ans_tune.inference.description import Description
from ans_tune.inference.model import Model
from ans_tune.inference.prediction_csv import as_csv
from ans_tune.notes import Vocabulary, worded
from ans_tune.server.http.bodies import content_type, most_bytes, read_body, read_form, upload_of
from ans_tune.server.http.uploads import TooLargeError, Unpacked, Upload, unpack_together
from ans_tune.server.model.bodies import FILE_NAMES, read_json
from ans_tune.server.model.openapi import NOTES_HEADER, document_of, page_of
from ans_tune.sources.images import is_image
from ans_tune.tables.features import Unreadable

# Proxies refuse an answer whose headers pass 4 kB.
_MOST_BYTES_OF_NOTES = 3000
_BYTES_OF_A_SMALL_REQUEST, _IMAGES_OF_A_SMALL_REQUEST = 100_000, 4
# No other request makes progress while a part of an answer is encoded.
_ROWS_A_PART = 5000
_OPTIONS = ("interval", "threshold", "abstain", "unfamiliar", "keep", "target", "by", "cost")
_QUERY = Vocabulary(
    {f"--{name}": f"?{name}" for name in _OPTIONS} | {"--unreadable empty": "?unreadable=empty"}
)

Respond = Callable[[Model, Any, Callable[[str], str]], Response]
"""From a copy of the model, the request's data, and what words a note for the caller."""


def build_app(model: Model, for_large: Model | None = None, against: Model | None = None) -> FastAPI:
    """Large requests go to `for_large`, a second copy of the model, so that small ones need not wait for them.

    So do all evaluations, which may compare it `against` another model.
    """
    app = FastAPI(
        openapi_url=None, exception_handlers={InputError: _explain, RequestValidationError: _explain}
    )
    description = Description.model_validate(model.description)
    document = document_of(description, compares=bool(against))
    page, page_headers = page_of(document)
    # Each copy makes one prediction at a time, since a user's network need not bear threads.
    small = model, anyio.CapacityLimiter(1)
    large = (for_large, anyio.CapacityLimiter(1)) if for_large else small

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

    async def answer(request: Request, respond: Respond, *, may_be_small: bool = True) -> Response:
        async def in_turn(is_small: bool, work: Callable[[Model], Response]) -> Response:
            own, turns = small if is_small and may_be_small else large
            return await anyio.to_thread.run_sync(work, own, limiter=turns)

        if content_type(request) not in (*FILE_NAMES, "multipart/form-data"):
            body = await read_body(request)
            return await in_turn(
                len(body) <= _BYTES_OF_A_SMALL_REQUEST,
                lambda own: respond(own, read_json(body, description.interface), _for_callers),
            )
        scratch = tempfile.TemporaryDirectory(prefix="ans-tune-")
        try:
            folder = Path(scratch.name)
            unpacked = await anyio.to_thread.run_sync(unpack_together, await _uploads_of(request), folder)
            return await in_turn(_is_small(unpacked), lambda own: _of_upload(respond, own, folder, unpacked))
        finally:
            await request.close()
            await anyio.to_thread.run_sync(scratch.cleanup)

    @app.post("/predict")
    async def predict(
        request: Request,
        interval: float | None = None,
        threshold: float | None = None,
        abstain: float | None = None,
        unfamiliar: bool = False,
        keep: Annotated[list[str] | None, Query()] = None,
        unreadable: Unreadable = "refuse",
    ) -> Response:
        def respond(own: Model, data: Any, reworded: Callable[[str], str]) -> Response:
            notes: list[str] = []
            as_text = "text/csv" in request.headers.get("accept", "")
            if isinstance(data, list) and not data:
                return _response(pd.DataFrame(), notes, as_text=as_text)
            frame = own.predict(
                data,
                interval=interval,
                threshold=threshold,
                abstain=abstain,
                unfamiliar=unfamiliar,
                keep=keep or (),
                unreadable=unreadable,
                on_note=notes.append,
            )
            return _response(frame, [*map(reworded, notes)], as_text=as_text)

        return await answer(request, respond)

    @app.post("/evaluate")
    async def evaluate(
        request: Request,
        target: str | None = None,
        by: str | None = None,
        threshold: float | None = None,
        cost: str | None = None,
        unreadable: Unreadable = "refuse",
        compares: Annotated[bool, Query(alias="against")] = False,
    ) -> Response:
        if compares and not against:
            raise InputError("This server was started without another model to compare with.")

        def respond(own: Model, data: Any, reworded: Callable[[str], str]) -> Response:
            other = against if compares else None
            found = own.evaluate(
                data,
                target=target,
                by=by,
                against=other,
                threshold=threshold,
                cost=cost,
                unreadable=unreadable,
            )
            document = found.to_dict() | {"notes": [*map(reworded, found.notes)]}
            return Response(json.dumps(document, allow_nan=False), media_type="application/json")

        return await answer(request, respond, may_be_small=False)

    return app


async def _uploads_of(request: Request) -> list[Upload]:
    if name := FILE_NAMES.get(content_type(request)):
        return [Upload(name, io.BytesIO(await read_body(request)), most_bytes(request))]
    uploads = []
    for name, part in (await read_form(request)).multi_items():
        if isinstance(part, str):
            raise InputError(
                f"The form's {name!r:.60} is no file. Options go in the address, as ?interval=0.9."
            )
        uploads.append(upload_of(request, part))
    return uploads


def _is_small(unpacked: Unpacked) -> bool:
    """An image is one row, whatever its size."""
    return len(unpacked.files) <= _IMAGES_OF_A_SMALL_REQUEST and (
        unpacked.size <= _BYTES_OF_A_SMALL_REQUEST or all(map(is_image, unpacked.files))
    )


def _of_upload(respond: Respond, model: Model, folder: Path, unpacked: Unpacked) -> Response:
    """Errors and notes name the files as their sender knows them."""

    def shortened(text: str) -> str:
        return text.replace(f"{folder}/", "").replace(str(folder), "the upload")

    try:
        return respond(model, folder / unpacked.data, lambda note: _for_callers(shortened(note)))
    except InputError as error:
        raise InputError(shortened(str(error))) from None


def _for_callers(message: str) -> str:
    return worded(message, _QUERY)


def _response(frame: pd.DataFrame, notes: list[str], *, as_text: bool) -> Response:
    shown = [note[:300] for note in notes]
    while len(json.dumps(shown)) > _MOST_BYTES_OF_NOTES:
        shown.pop()
    headers = {NOTES_HEADER: json.dumps(shown)} if shown else {}
    if as_text:
        return Response(as_csv(frame).encode(errors="replace"), headers=headers, media_type="text/csv")
    names, parts = frame.columns.tolist(), []
    for start in range(0, len(frame), _ROWS_A_PART):
        part = frame if len(frame) <= _ROWS_A_PART else frame.iloc[start : start + _ROWS_A_PART]
        records = [
            dict(zip(names, row, strict=True)) for row in part.to_numpy(object, na_value=None).tolist()
        ]
        parts.append(to_json(records, inf_nan_mode="null", fallback=str)[1:-1])
    return Response(b"[" + b",".join(parts) + b"]", headers=headers, media_type="application/json")


async def _explain(_: Request, error: Exception) -> Response:
    message = _for_callers(str(error))
    if isinstance(error, RequestValidationError):
        message = " ".join(f"{one['loc'][-1]}: {one['msg']}." for one in error.errors())
    status = 413 if isinstance(error, TooLargeError) else 422
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status)
