"""The HTTP status and headers of an error, which the pages and the REST routes share."""

from ans_tune.errors import AnsTuneError, BusyError, InputError, NameTakenError, UnknownStudyError
from ans_tune.server.http.json_body import BadJsonError
from ans_tune.server.http.uploads import TooLargeError

_CODES = {
    BadJsonError: 422,
    TooLargeError: 413,
    UnknownStudyError: 404,
    NameTakenError: 409,
    InputError: 400,
    BusyError: 429,
}
_RETRY_SECONDS = 5


def code_of(error: AnsTuneError, otherwise: int) -> int:
    return next((code for kind, code in _CODES.items() if isinstance(error, kind)), otherwise)


def headers_of(error: AnsTuneError) -> dict[str, str]:
    return {"Retry-After": str(_RETRY_SECONDS)} if isinstance(error, BusyError) else {}
