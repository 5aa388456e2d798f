"""Adds our heatmaps and curves to Optuna Dashboard's answers. Nothing is written to the store for it."""

import json
import re
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ans_tune.records import Study
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.figures.theme import as_text, titled
from ans_tune.reports.labels import metric_title
from ans_tune.reports.pages.dashboard_repairs import add_time_zones

_LEAST_SECONDS = 2.0
_MOST_TIME_SPENT = 0.1


class WithFigures:
    """`read` gives the study of a name, or None if it is not ours."""

    def __init__(self, application: WSGIApplication, read: Callable[[str], Study | None]) -> None:
        self._application, self._read = application, read
        self._drawn: dict[str, tuple[float, list[dict[str, str]]]] = {}
        self._lock = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] != "GET" or not re.fullmatch(r"/api/studies/\d+", environ["PATH_INFO"]):
            return self._application(environ, start_response)
        statuses: list[str] = []

        def keep_status(status: str, *_: Any) -> Any:
            statuses.append(status)

        body = b"".join(self._application(environ, keep_status))
        if statuses[-1].startswith("200"):
            detail = json.loads(body)
            add_time_zones(detail)
            detail["plotly_graph_objects"][:0] = self._figures(detail["name"])
            body = json.dumps(detail).encode()
        start_response(statuses[-1], [("Content-Type", "application/json"), ("Cache-Control", "no-store")])
        return [body]

    def _figures(self, name: str) -> list[dict[str, str]]:
        """A large study is drawn less often, since the dashboard may share its process with the driver."""
        with self._lock:
            if (started := time.monotonic()) >= self._drawn.get(name, (0, []))[0]:
                figures = _draw(study) if (study := self._read(name)) else []
                wait = max(_LEAST_SECONDS, (time.monotonic() - started) / _MOST_TIME_SPENT)
                self._drawn[name] = started + wait, figures
            return self._drawn[name][1]


def _draw(study: Study) -> list[dict[str, str]]:
    objects = []
    for name, figure in StudyFigures(study).heatmaps_and_curves().items():
        if name.startswith("curves-"):
            titled(figure, as_text(f"Learning curves: {metric_title(name.removeprefix('curves-'))}"))
            # In a narrow card the legend wraps, and above the plot it would run into the title.
            figure.update_layout(legend={"yref": "container", "y": 0, "yanchor": "bottom"}, margin={"t": 44})
        figure.update_layout(height=None)
        objects.append({"id": f"ans-tune-{name.replace('.', '-')}", "graph_object": figure.to_json()})
    return objects
