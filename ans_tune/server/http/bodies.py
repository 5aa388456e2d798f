"""Reads the forms and the JSON that routes declare, within the guard's limit and with errors in our own words."""

import contextlib
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, get_origin

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect

from ans_tune.errors import InputError
from ans_tune.server.http.json_body import parse_json
from ans_tune.server.http.uploads import Upload

# Less than any file takes, with the lines that announce it in a form.
_LEAST_BYTES_A_FILE = 100
_FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")


def content_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def most_bytes(request: Request) -> int:
    """What the guard allows."""
    return request.scope["most_bytes"]


def upload_of(request: Request, file: UploadFile) -> Upload:
    return Upload(file.filename or "", file.file, most_bytes(request))


async def read_body(request: Request) -> bytes:
    with _receiving():
        return await request.body()


async def read_form(request: Request) -> FormData:
    """Only its size limits a form. Starlette's own limit is 1,000 files or fields."""
    most = most_bytes(request)
    with _receiving():
        return await request.form(
            max_files=most // _LEAST_BYTES_A_FILE + 1, max_fields=most, max_part_size=most
        )


@contextlib.contextmanager
def _receiving() -> Iterator[None]:
    try:
        yield
    except ClientDisconnect:
        raise HTTPException(400, "The request was broken off.") from None
    except OSError as error:
        raise HTTPException(
            507, f"The server's temporary folder cannot take the upload: {error.strerror}."
        ) from None


class BodyRoute(APIRoute):
    """Reads the body before FastAPI does, which then finds it in the request."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, declared = super().get_route_handler(), self.dependant.body_params
        single = {one.alias for one in declared if get_origin(one.field_info.annotation) is not list}
        takes_json = bool(self.body_field) and "json" in getattr(
            self.body_field and self.body_field.field_info, "media_type", ""
        )

        async def reading(request: Request) -> Response:
            try:
                if takes_json and (body := await read_body(request)):
                    parse_json(body)
                elif declared and not takes_json and content_type(request) in _FORMS:
                    _refuse_repeats(await read_form(request), single)
                return await handle(request)
            finally:
                await request.close()

        return reading


def _refuse_repeats(form: FormData, single: set[str]) -> None:
    """FastAPI would take the last file, and drop the others in silence."""
    files = Counter(name for name, part in form.multi_items() if isinstance(part, UploadFile))
    if repeated := [name for name, count in files.items() if count > 1 and name in single]:
        raise InputError(
            f"The form has {files[repeated[0]]:,} files as `{repeated[0]}`, which takes one. Send a folder as one "
            "uncompressed .tar."
        )
