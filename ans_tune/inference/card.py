"""The model card, in Markdown."""

import json
import re

from ans_tune.catalog.methods import BASELINES, method_label
from ans_tune.catalog.metrics import SCORES
from ans_tune.errors import named
from ans_tune.inference.description import Description
from ans_tune.reports.labels import counted, metric_title, spell_params, spell_score

_SETTINGS_SHOWN = ("width", "layers", "lr", "weight_decay", "bins", "seed")


def write_card(description: Description) -> str:
    interface = description.interface
    what = f"one of {len(interface.classes):,} classes" if interface.classes else "a number"
    target = f" ({_text(interface.target)})" if interface.target else ""
    inputs = f"inputs of {'×'.join(map(str, interface.shape))}"
    if interface.columns:
        inputs = f"the columns {_text(named([column.name for column in interface.columns], 30))}"
    own = f", model={json.dumps(','.join(description.own_code))}" if description.own_code else ""
    sections = [
        f"# {_text(description.study)}",
        f"Predicts {what}{target} from {inputs}.",
        f'```python\nimport ans_tune\n\nans_tune.load("FOLDER"{own}).predict(data)\n```',
        "## Scores",
        _table(score_rows(description)),
        " ".join(caveats(description)),
        "## Networks",
        f"The mean of {counted(len(description.members), 'network')}, of the model `{description.model}`.",
        _members_table(description),
        "## Data",
        "\n".join(f"- {_text(note)}" for note in [_rows_line(description), *description.notes]),
        "The scores hold for rows like these. Calibration does not carry over to other populations.",
    ]
    return "\n\n".join(sections) + "\n"


def score_rows(description: Description) -> list[list[str]]:
    """A header, and a row for each split before and after scaling."""
    names = SCORES["classification" if description.interface.classes else "regression"]
    rows = [["Rows", *map(metric_title, names), f"{metric_title(names[1])} if perfect"]]
    for split, scores in description.scores.items():
        for words, suffix in (("before scaling", ""), ("after scaling", "_scaled")):
            values = [spell_score(scores.get(name + suffix, scores[name]), name) for name in names]
            floor = f"{scores[f'{names[1]}_perfect']:.4f}" if suffix else ""
            rows.append([f"{description.rows[split]:,} {split}, {words}", *values, floor])
    return rows


def caveats(description: Description) -> list[str]:
    kind = "The temperature" if description.interface.classes else "The factor on the standard deviation"
    lines = [
        f"{kind} is {description.scaling:.3f}. It was fitted, and the networks were chosen, on the validation rows, "
        "whose scores are therefore flattering."
    ]
    if any(member.refitted for member in description.members):
        lines.append(
            "Every score, and the scaling, was measured before networks were refitted on all rows. "
            "No rows are left to score the final model on."
        )
    return lines


def _rows_line(description: Description) -> str:
    return "Rows: " + ", ".join(f"{count:,} {split}" for split, count in description.rows.items()) + "."


def _members_table(description: Description) -> str:
    rows = [["Trial", "Method", "Epochs", "Trained on", "Settings"]]
    for member in description.members:
        shown = {
            name: value
            for name, value in member.settings.items()
            if name in _SETTINGS_SHOWN or "." in name or (name in BASELINES and value)
        }
        method, trained_on = (
            method_label(member.settings["method"]),
            "all" if member.refitted else "training",
        )
        rows.append(
            [
                str(member.trial),
                method,
                str(member.epochs),
                f"{trained_on} rows",
                _text(", ".join(spell_params(shown))),
            ]
        )
    return _table(rows)


def _table(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def _text(words: str) -> str:
    """Users' words, which Markdown must not read as markup."""
    return (
        re.sub(r"([\\`*\[\]|#!~]|\b_|_\b)", r"\\\1", " ".join(words.split()))
        .replace("&", "&amp;")
        .replace("<", "&lt;")
    )
