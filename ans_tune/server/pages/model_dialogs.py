"""The dialogs that predict with a study's model, and evaluate it, on an uploaded file."""

import csv
import io
from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile

from ans_tune.server.http.bodies import upload_of
from ans_tune.server.pages.auto_form import EnteredCost
from ans_tune.server.pages.rendering import PageRoute, page, render, server_of
from ans_tune.tables.features import Unreadable

router = APIRouter(route_class=PageRoute)
_ROWS_SHOWN = 10
_Number = Annotated[float | None, Form()]
_Text = Annotated[str | None, Form()]


@dataclass(frozen=True)
class _Predicting:
    """Those of `predict`. Without `keep`, every column that the model does not read is kept."""

    keep: _Text = None
    interval: _Number = None
    threshold: _Number = None
    abstain: _Number = None
    unfamiliar: Annotated[bool, Form()] = False
    unreadable: Annotated[Unreadable, Form()] = "refuse"


@dataclass(frozen=True)
class _Evaluating:
    """Those of `evaluate`, but `against` names a study."""

    cost: EnteredCost
    target: _Text = None
    by: _Text = None
    against: _Text = None
    threshold: _Number = None
    importance: Annotated[bool, Form()] = False
    unreadable: Annotated[Unreadable, Form()] = "refuse"


@router.post("/study/predict")
def predict(
    request: Request, name: str, data: list[UploadFile], options: Annotated[_Predicting, Depends()]
) -> Response:
    answer = server_of(request).predict(name, [upload_of(request, file) for file in data], asdict(options))
    header, *rows = csv.reader(io.StringIO(answer["csv"]))
    answer |= {"header": header, "rows": rows[:_ROWS_SHOWN], "count": len(rows)}
    return page(render(request, "predictions", name=name, **answer))


@router.post("/study/evaluate")
def evaluate(
    request: Request, name: str, data: UploadFile, options: Annotated[_Evaluating, Depends()]
) -> Response:
    answer = server_of(request).evaluate(name, upload_of(request, data), asdict(options))
    return page(render(request, "evaluation", name=name, **answer))
