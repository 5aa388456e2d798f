"""Makes Optuna Dashboard's addresses relative, as ours are, so that it too works under a proxy's path."""

from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ans_tune.server.http.guard import root_from

_SCRIPT = "/static/bundle.js"
_PRELUDE = b'const SITE=new URL("..",document.currentScript.src).pathname.slice(0,-1);'
_IN_THE_SCRIPT = {
    b'url_prefix:"/dashboard"': b'url_prefix:SITE+"/dashboard"',
    b"`${this.baseURL}/": b"`${SITE}/",
    b"`/csv/": b"`${SITE}/csv/",
    b"`/artifacts/": b"`${SITE}/artifacts/",
}


class WithRelativeAddresses:
    def __init__(self, application: WSGIApplication) -> None:
        self._application = application

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path, started = environ["PATH_INFO"], []
        if environ["REQUEST_METHOD"] != "GET" or not (path == _SCRIPT or path.split("/")[1] == "dashboard"):
            return self._application(environ, start_response)

        def hold(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
            started.append((status, [one for one in headers if one[0].lower() != "content-length"]))

        body = b"".join(self._application(environ, hold))
        if path == _SCRIPT:
            for old, new in _IN_THE_SCRIPT.items():
                body = body.replace(old, new)
            body = _PRELUDE + body
        else:
            body = body.replace(f'"{_SCRIPT}"'.encode(), f'"{root_from(path)}{_SCRIPT[1:]}"'.encode())
        start_response(*started[-1])
        return [body]
