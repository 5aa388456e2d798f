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
_ERRORS = {
    "401": "The token is missing or wrong.",
    "413": "The request is too large.",
    "422": "A row, a file or an option cannot be used. `detail` names the column.",
}


def document_of(description: Description) -> Schema:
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
    predict = {
        "operationId": "predict",
        "summary": "Predict from a JSON list, or from a file",
        "parameters": _options(interface),
        "requestBody": {"required": True, "content": bodies},
        "responses": {"200": rows}
        | {code: {"description": text, "content": error} for code, text in _ERRORS.items()},
        "security": [{}, {"token": []}],
    }
    health = {"operationId": "health", "responses": {"200": {"description": "The model is loaded."}}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": description.study,
            "version": version("ans-tune"),
            "description": f"Predicts {interface.target or ('a class' if interface.classes else 'a number')}.",
        },
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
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
        predict=predict,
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
    share = {"type": "number", "minimum": 0, "maximum": 1}
    added = "`set`" if interface.classes else "`lower` and `upper`"
    options: list[tuple[str, Schema, str]] = [("interval", share, f"A level such as 0.9. It adds {added}.")]
    if len(interface.classes) == 2:
        options.append(("threshold", share, "The probability from which the positive class is predicted."))
    if interface.columns:
        names = {"type": "array", "items": {"type": "string"}}
        options.append(
            ("keep", names, "A column to copy into the answer, such as an ID. It may be repeated.")
        )
        choices = {"type": "string", "enum": ["refuse", "empty"], "default": "refuse"}
        options.append(("unreadable", choices, "With `empty`, a cell that cannot be read counts as empty."))
    return [
        {"name": name, "in": "query", "schema": schema, "description": text} for name, schema, text in options
    ]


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

    if classes := interface.classes:
        always = {"prediction": {"enum": classes, "description": "The predicted class."}}
        always |= {f"p_{name}": number(f"The probability of {name}.") for name in classes}
        text = "With `interval`: the plausible classes."
        others = {"set": {"type": "array", "items": {"enum": classes}, "description": text}}
    else:
        always = {"prediction": number("The predicted value."), "std": number("Its standard deviation.")}
        others = {end: number(f"With `interval`: its {end} end.") for end in ("lower", "upper")}
    if _takes_images(interface):
        others["file"] = {"type": "string", "description": "For an image: its name."}
    return {"type": "object", "required": list(always), "properties": always | others}
