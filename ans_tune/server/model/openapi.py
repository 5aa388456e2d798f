"""The OpenAPI document of one model, made from its columns, and the page that shows it."""

import datetime
import json
import math
import secrets
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2

from ans_tune.inference.description import Description, Interface
from ans_tune.server.model.bodies import FILE_NAMES

Schema = dict[str, Any]

NOTES_HEADER = "X-Notes"
_MOST_EXAMPLES, _LARGEST_EXAMPLE = 20, 4096
_FILE = {"type": "string", "format": "binary"}
_SHARE = {"type": "number", "minimum": 0, "maximum": 1}
_FLAG, _TEXT = {"type": "boolean", "default": False}, {"type": "string"}
_ERRORS = {
    "401": "The token is missing or wrong.",
    "413": "The request is too large.",
    "422": "A row, a file or an option cannot be used. `detail` names the column.",
}


def document_of(description: Description, *, compares: bool = False) -> Schema:
    """A server `compares` if it has another model to evaluate against."""
    interface = description.interface
    form = {"type": "object", "required": ["data"], "properties": {"data": {"type": "array", "items": _FILE}}}
    kinds = [kind for kind in FILE_NAMES if _takes(interface, kind)]
    bodies = {
        "application/json": {"schema": _list_of("Input"), "example": _example(interface)},
        "multipart/form-data": {"schema": form},
        **{kind: {"schema": _FILE} for kind in kinds},
    }
    rows = {
        "description": "One row for each input, in their order.",
        "headers": {
            NOTES_HEADER: {"description": "A JSON list of notes on the inputs.", "schema": {"type": "string"}}
        },
        "content": {"application/json": {"schema": _list_of("Prediction")}, "text/csv": {"schema": _FILE}},
    }
    error = {"application/json": {"schema": {"type": "object", "properties": {"detail": {"type": "string"}}}}}
    errors = {code: {"description": text, "content": error} for code, text in _ERRORS.items()}
    predict = {
        "operationId": "predict",
        "summary": "Predict from a JSON list, or from a file",
        "parameters": _options(interface),
        "requestBody": {"required": True, "content": bodies},
        "responses": {"200": rows} | errors,
        "security": [{}, {"token": []}],
    }
    scores = {"description": "The evaluation.", "content": {"application/json": {"schema": _evaluation()}}}
    evaluate = predict | {
        "operationId": "evaluate",
        "summary": "Score the model on rows with their true values or, without those, report drift",
        "parameters": _evaluation_options(interface, compares),
        "responses": {"200": scores} | errors,
    }
    health = {"operationId": "health", "responses": {"200": {"description": "The model is loaded."}}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": description.study,
            "version": version("ans-tune"),
            "description": f"Predicts {interface.target or ('a class' if interface.classes else 'a number')}.",
        },
        "paths": {"/predict": {"post": predict}, "/evaluate": {"post": evaluate}, "/health": {"get": health}},
        "components": {
            "schemas": {"Input": _input(interface), "Prediction": _prediction(interface)},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def page_of(document: Schema) -> tuple[bytes, dict[str, str]]:
    """The page, and the headers that let only its own script run."""
    template = (files("ans_tune.dashboards") / "model_api.html").read_text(encoding="utf-8")
    predict, nonce = document["paths"]["/predict"]["post"], secrets.token_hex(16)
    example = predict["requestBody"]["content"]["application/json"]["example"]
    text = jinja2.Template(template, autoescape=True).render(
        info=document["info"],
        schemas=document["components"]["schemas"],
        routes={name: document["paths"][f"/{name}"]["post"] for name in ("predict", "evaluate")},
        example=json.dumps(example, ensure_ascii=False),
        nonce=nonce,
    )
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; "
    policy += "connect-src 'self'; img-src data:"
    return text.encode(errors="replace"), {"Content-Security-Policy": policy}


def _takes_images(interface: Interface) -> bool:
    return len(interface.shape) == 3 or interface.encoded_images


def _takes(interface: Interface, kind: str) -> bool:
    return _takes_images(interface) if kind.startswith("image/") else bool(interface.columns)


def _list_of(name: str) -> Schema:
    return {"type": "array", "items": {"$ref": f"#/components/schemas/{name}"}}


def _options(interface: Interface) -> list[Schema]:
    added = "`set`" if interface.classes else "`lower` and `upper`"
    options = [_option("interval", _SHARE, f"A level such as 0.9. It adds {added}.")]
    if interface.classes:
        text = "An error such as 0.05. It adds `abstain`, so that the answered rows err no more often."
        options.append(_option("abstain", _SHARE, text))
    options.append(_option("unfamiliar", _FLAG, "It adds how unusual each row is, from 0 to 1."))
    if interface.columns:
        names = {"type": "array", "items": _TEXT}
        options.append(
            _option("keep", names, "A column to copy into the answer, such as an ID. It may be repeated.")
        )
    return options + _shared_options(interface)


def _evaluation_options(interface: Interface, compares: bool) -> list[Schema]:
    options = []
    if interface.columns:
        options.append(
            _option("target", _TEXT, "The column of true values, if it has another name than in training.")
        )
        options.append(_option("by", _TEXT, "A column, each of whose groups is scored."))
    if len(interface.classes) == 2:
        options.append(
            _option("cost", _TEXT, "Such as fn=10,fp=1: of a missed positive, and of a false alarm.")
        )
    if compares:
        options.append(
            _option("against", _FLAG, "It compares with the server's other model, on the same rows.")
        )
    return options + _shared_options(interface)


def _shared_options(interface: Interface) -> list[Schema]:
    options = []
    if len(interface.classes) == 2:
        options.append(
            _option("threshold", _SHARE, "The probability from which the positive class is predicted.")
        )
    if interface.columns:
        choices = {"type": "string", "enum": ["refuse", "empty"], "default": "refuse"}
        options.append(
            _option("unreadable", choices, "With `empty`, a cell that cannot be read counts as empty.")
        )
    return options


def _option(name: str, schema: Schema, text: str) -> Schema:
    return {"name": name, "in": "query", "schema": schema, "description": text}


def _evaluation() -> Schema:
    keys = {
        "rows": ("integer", "How many were scored."),
        "scores": ("object", "Each score of the model."),
        "cost": (["number", "null"], "The mean for a row, if there are costs."),
        "groups": (["array", "null"], "With `by`: each group's value, rows, scores and margins."),
        "against": (["object", "null"], "With `against`: the metric's difference, from low to high."),
        "drift": ("array", "The columns that have drifted."),
        "unfamiliar": (["object", "null"], "How many rows are unusual."),
        "notes": ("array", "Remarks on the data."),
    }
    properties = {name: {"type": kind, "description": text} for name, (kind, text) in keys.items()}
    return {"type": "object", "required": list(keys), "properties": properties}


def _input(interface: Interface) -> Schema:
    if interface.columns:
        properties = {column["name"]: _cell(column) for column in interface.encoding}
        text = "A record with these keys. null is an empty cell, and other keys are ignored."
        return {"type": "object", "description": text, "required": list(properties), "properties": properties}
    if interface.encoded_images:
        return {
            "type": "array",
            "items": {},
            "description": "An image, as nested lists of pixels from 0 to 255.",
        }
    schema: Schema = {"type": "number"}
    for size in reversed(interface.shape):
        schema = {"type": "array", "items": schema, "minItems": size, "maxItems": size}
    ends = (raw.low, raw.high) if (raw := interface.pixel_scale) else interface.range
    scale = " In training, from {:g} to {:g}.".format(*ends) if ends else ""
    return schema | {
        "description": f"Nested lists of {' × '.join(map(str, interface.shape))} numbers.{scale}"
    }


def _cell(column: Schema) -> Schema:
    if column["kind"] == "category":
        known = column["categories"]
        text = f"One of {len(known):,} categories. Any other counts as none of them."
        return {
            "type": ["string", "number", "boolean", "null"],
            "description": text,
            "examples": known[:_MOST_EXAMPLES],
        }
    if column["kind"] not in ("number", "date"):
        return {"type": ["string", "null"], "description": "Text.", "examples": [""]}
    spell = _date if column["kind"] == "date" else lambda value: float(f"{value:.6g}")
    return {
        "type": ["string" if column["kind"] == "date" else "number", "null"],
        "description": f"A {column['kind']}."
        + (" In training, from {} to {}.".format(*map(spell, column["range"])) if column["range"] else ""),
        "examples": [spell(column["mean"])],
    }


def _date(days: float) -> str:
    return (datetime.date(1970, 1, 1) + datetime.timedelta(math.floor(days))).isoformat()


def _example(interface: Interface) -> list[Any]:
    if interface.columns:
        return [
            {column["name"]: next(iter(_cell(column)["examples"]), None) for column in interface.encoding}
        ]
    if interface.encoded_images or math.prod(interface.shape) > _LARGEST_EXAMPLE:
        return []
    row: list[Any] = [round(mean, 3) for mean in interface.mean]
    for size in reversed(interface.shape[1:]):
        row = [[part] * size for part in row]
    return [row]


def _prediction(interface: Interface) -> Schema:
    def number(text: str) -> Schema:
        return {"type": "number", "description": text}

    others: dict[str, Schema]
    if classes := interface.classes:
        always = {"prediction": {"enum": classes, "description": "The predicted class."}}
        always |= {f"p_{name}": number(f"The probability of {name}.") for name in classes}
        text = "With `interval`: the plausible classes."
        others = {"set": {"type": "array", "items": {"enum": classes}, "description": text}}
        others["abstain"] = {
            "type": "boolean",
            "description": "With `abstain`: whether to leave the row unanswered.",
        }
    else:
        always = {"prediction": number("The predicted value."), "std": number("Its standard deviation.")}
        others = {end: number(f"With `interval`: its {end} end.") for end in ("lower", "upper")}
    others["unfamiliar"] = number("With `unfamiliar`: the share of held-out rows that were less unusual.")
    if _takes_images(interface):
        others["file"] = {"type": "string", "description": "For an image: its name."}
    return {"type": "object", "required": list(always), "properties": always | others}
