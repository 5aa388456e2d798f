"""The model card, in Markdown."""

import json
import re

from ans_tune.catalog.encoders import is_pretrained
from ans_tune.catalog.methods import BASELINES, method_label
from ans_tune.errors import named
from ans_tune.inference.description import Description, MemberDescription
from ans_tune.reports.findings import shipped
from ans_tune.reports.labels import spell_params
from ans_tune.scoring.calibrator import Calibrator

_SETTINGS_SHOWN = ("width", "layers", "lr", "weight_decay", "bins", "seed")


def write_card(description: Description) -> str:
    interface, facts = description.interface, description.facts
    assert facts, "only a finished model is written"
    inputs = f"inputs of {'×'.join(map(str, interface.shape))}"
    if interface.encoded_images:
        inputs = "images"
    if interface.columns:
        inputs = f"the columns {named([column.name for column in interface.columns], 30)}"
    own, folder = ",".join(description.own_code), "FOLDER"
    loading = f", model={json.dumps(own)}" if own else ""
    commands = "\n".join(shipped.commands(folder, description.own_code))
    counts = [f"{count:,} {split}" for split, count in description.rows.items() if count]
    if description.members[0].fold is not None:
        counts[1] = "each held out in one fold"
    sections = [
        f"# {_text(description.study)}",
        _text(f"{shipped.purpose(facts)} It takes {inputs}."),
        f"**{shipped.headline(facts.assessment, facts.metric)}.**",
        *map(_part, shipped.verdict(facts)),
        "## How to predict",
        f"{folder} is the folder of this card. {shipped.answer_columns(facts)}",
        f"```sh\n{commands}\n```",
        f'```python\nimport ans_tune\n\nans_tune.load("{folder}"{loading}).predict(data, interval=0.9)\n```',
        *_encoder(description),
        "## Notes on the data",
        "\n".join(f"- {_part(note.strip())}" for note in [f"Rows: {', '.join(counts)}.", *facts.notes]),
        *(part for one in shipped.passages(facts) for part in (f"## {one.title}", *map(_part, one.parts))),
        "## Members",
        *[f"Their mean gets {Calibrator.restored(vars(description)).words(of_classes=True)}."]
        * bool(interface.classes),
        _part(_members(description)),
    ]
    return "\n\n".join(sections) + "\n"


def _encoder(description: Description) -> list[str]:
    if not (encoder := description.encoder):
        return []
    use = (
        "Its networks are fine-tuned from"
        if is_pretrained(description.model)
        else f"It reads {encoder.reads} with"
    )
    size = (
        f"images as squares of {encoder.side} pixels"
        if encoder.side
        else f"{encoder.tokens} tokens of a text"
    )
    return [
        "## Encoder",
        _text(f"{use} the pretrained {encoder}, which takes {size}. That licence applies to this model too."),
        "It travels in this folder, and needs no network, only `pip install 'ans-tune[encoders]'`.",
    ]


def _members(description: Description) -> shipped.Grid:
    by_trial: dict[int, list[MemberDescription]] = {}
    for member in description.members:
        by_trial.setdefault(member.trial, []).append(member)
    rows, total = [], sum(member.weight for member in description.members)
    for trial, own in by_trial.items():
        settings = own[0].settings
        shown = {
            name: value
            for name, value in settings.items()
            if name in _SETTINGS_SHOWN or "." in name or (name in BASELINES and value)
        }
        weight = f"{sum(member.weight for member in own) / total:.0%}"
        method, spelled = method_label(str(settings["method"])), ", ".join(spell_params(shown))
        rows.append([str(trial), method, spelled, str(len(own)), weight])
    return shipped.Grid(["Trial", "Method", "Settings", "Models", "Weight"], rows, 3)


def _part(part: str | shipped.Grid) -> str:
    if isinstance(part, str):
        pieces = enumerate(shipped.split_at_code(part))
        return "".join(f"`{piece}`" if index % 2 else _escaped(piece) for index, piece in pieces)
    rule = ["---" if index < part.words else "--:" for index in range(len(part.header))]
    rows = [map(_text, part.header), rule, *(map(_text, row) for row in part.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(words: str) -> str:
    return _escaped(words).strip()


def _escaped(words: str) -> str:
    """Users' words, which Markdown must not read as markup."""
    return (
        re.sub(r"([\\`*\[\]|#!~]|\b_|_\b)", r"\\\1", re.sub(r"\s+", " ", words))
        .replace("&", "&amp;")
        .replace("<", "&lt;")
    )
