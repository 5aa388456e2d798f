"""Corrects what Optuna Dashboard gets wrong about our trials, a deleted study, and the reader's time zone."""

import functools
import re
import sys
from collections.abc import Callable, Iterable
from datetime import datetime
from importlib import resources
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

_SCRIPT = "/static/bundle.js"
_NEAR = 5000
# Each is a text of the script, a pattern near it, and what replaces that. The names are those of minified code.
_REPAIRS = (
    # The contour plot lists the settings of all trials, and then looks them up by a trial's position among the
    # complete ones. So each score lands on the settings of another trial.
    (
        "connectgaps:!0",
        r'(?P<before>(?P<complete>[\w$]+)=(?P<all>[\w$]+)\.filter\([^;]*"Complete"[^;]*;var [\w$]+\}\);if\('
        r"(?P=complete)\.length<2[^;]*;const [\w$]+=(?P<axis>[\w$]+)\()(?P=all)"
        r"(?P<between>,[\w$]+\),[\w$]+=(?P=axis)\()(?P=all),",
        r"\g<before>\g<complete>\g<between>\g<complete>,",
    ),
    # It keeps the last of the trials at one point, such as a setting's seeds. This takes their mean.
    (
        "connectgaps:!0",
        r";([\w$]+)\[([\w$]+)\]\[([\w$]+)\]=([\w$]+)(?=\}\}\),![\w$]+\.is_preferential)",
        r";const atPoint=(\1.atPoints??={})[[\2,\3]]??=[];atPoint.push(\4);"
        r"\1[\2][\3]=atPoint.reduce((sum,one)=>sum+one)/atPoint.length",
    ),
    # It leaves out a trial whose setting is 0.
    (
        "connectgaps:!0",
        r"if\(([\w$]+\.values\[[\w$]+\])&&([\w$]+\.values\[[\w$]+\])(?=&&[\w$]+\.values\)\{[\w$]+\.constraints)",
        r"if(null!=\1&&null!=\2",
    ),
    # An open tab asks only for the trials from the first unfinished one on, but a pruned trial may go on after all.
    (
        "updateStudyDetail:",
        r'(\["Running","Waiting"\]\.includes\([\w$]+\.state\)\);[\w$]+=)-1===[^}]*',
        r"\g<1>0",
    ),
    ("Failed to rename study", r"(\.renameStudy\([^`]*`Success to )delete", r"\1rename"),
)


class WithRepairedScript:
    def __init__(self, application: WSGIApplication) -> None:
        self._application = application

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if (environ["REQUEST_METHOD"], environ["PATH_INFO"]) != ("GET", _SCRIPT):
            return self._application(environ, start_response)
        start_response(
            "200 OK", [("Content-Type", "text/javascript"), ("Cache-Control", "private, max-age=3600")]
        )
        return [_repaired_script()]


class WithFreshCaches:
    """It caches settings and importances by a study's id, which SQLite gives to the next study after a `delete`."""

    def __init__(self, build: Callable[[], WSGIApplication], identify: Callable[[int], object]) -> None:
        self._build, self._identify, self._application = build, identify, build()
        self._seen: dict[int, object] = {}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if asked := re.match(r"/api/studies/(\d{1,9})\b", environ["PATH_INFO"]):
            identity = self._identify(number := int(asked[1]))
            if self._seen.setdefault(number, identity) != identity:
                self._application, self._seen = self._build(), {number: identity}
                # The importances outlast the application, under a name that a later version may change.
                getattr(sys.modules.get("optuna_dashboard._importance"), "param_importance_cache", {}).clear()
        return self._application(environ, start_response)


@functools.cache
def _repaired_script() -> bytes:
    script = bytearray((resources.files("optuna_dashboard") / "public" / "bundle.js").read_bytes())
    for text, pattern, replacement in _REPAIRS:
        start = max(script.find(text.encode()) - _NEAR, 0)
        near = slice(start, start + 2 * _NEAR)
        script[near] = re.sub(pattern.encode(), replacement.encode(), bytes(script[near]), count=1)
    return bytes(script)


def add_time_zones(detail: dict[str, Any]) -> None:
    """Optuna gives the server's local time with no zone, which a browser takes for its own."""
    for trial in (*detail["trials"], *detail["best_trials"]):
        for key in trial.keys() & {"datetime_start", "datetime_complete"}:
            trial[key] = datetime.fromisoformat(trial[key]).astimezone().isoformat()
