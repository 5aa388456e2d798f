"""`auto`'s options as the fields of a form, for the REST route and the page alike."""

from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import Depends, Form

from ans_tune.errors import InputError
from ans_tune.spec.auto_request import AutoRequest

_Text = Annotated[str | None, Form()]
_Texts = Annotated[list[str] | None, Form()]


def _entered_cost(
    fn: Annotated[float | None, Form()] = None, fp: Annotated[float | None, Form()] = None
) -> str | None:
    return None if fn is None and fp is None else f"fn={1 if fn is None else fn},fp={1 if fp is None else fp}"


EnteredCost = Annotated[str | None, Depends(_entered_cost)]
"""A page has a field for each of the two costs. One that is left empty is 1."""


@dataclass(frozen=True)
class AutoForm:
    """`source` is a built-in name or a path on the server, in place of an upload."""

    source: _Text = None
    target: _Text = None
    task: _Text = None
    name: _Text = None
    metric: _Text = None
    positive: _Text = None
    cost: _Text = None
    order_by: _Text = None
    group: _Text = None
    weights: _Text = None
    drop: _Texts = None
    categorical: _Texts = None
    text: _Texts = None
    encoder: _Text = None
    families: _Texts = None
    time: Annotated[str, Form()] = "5m"
    seed: Annotated[int, Form()] = 0
    onnx: Annotated[bool, Form()] = False

    def request(self, uploaded: str | None) -> AutoRequest:
        """Of the data at the path that they were `uploaded` to, if they were."""
        options = asdict(self)
        if not (data := uploaded or options["source"]):
            raise InputError(
                "Upload `data`, or give `source`: a built-in name, or a path that the server lists."
            )
        del options["source"]
        return AutoRequest.read(data, **options)
