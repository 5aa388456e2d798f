"""Writes the parts of the manual that follow from the code: the schema, the settings and the API reference.

python docs/generate.py
"""

import dataclasses
import inspect
import json
import re
from pathlib import Path

import ans_tune
from ans_tune.catalog.metrics import METRICS
from ans_tune.catalog.settings import SETTINGS

DOCS = Path(__file__).parent
# These classes also serve the built-in methods. Only what a plugin uses of them is public.
DESCRIBED_ELSEWHERE = {"Method": "plugins.md#what-to-override", "Setting": "plugins.md#settings"}


def spell(value: object) -> str:
    return f"`{str(value).lower()}`" if isinstance(value, bool | str) else f"{value:g}"


def settings_table() -> str:
    rows = ["| Setting | Default | Values | Meaning |", "|---|---|---|---|"]
    for name, setting in SETTINGS.items():
        values = ", ".join(map(spell, setting.words)) or setting.describe()
        rows.append(f"| `{name}` | {spell(setting.default)} | {values} | {setting.meaning} |")
    return "\n".join(rows)


def objectives_table() -> str:
    rows = ["| Objective | Is | Task | Better |", "|---|---|---|---|"]
    scores = {name: metric for name, metric in METRICS.items() if metric.scores}
    return "\n".join(
        rows + [f"| `{name}` | {m.title} | {m.scores} | {m.better} |" for name, m in scores.items()]
    )


def call(name: str, function) -> str:
    given = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in given if one.name != "self"]
    return f"{name}{inspect.Signature(bare)}".replace(repr(print), "print")


def described(thing) -> str:
    """Its own docstring. A dataclass that has none is given its signature as one."""
    text = inspect.cleandoc(thing.__doc__ or "")
    return "" if text.startswith(f"{getattr(thing, '__name__', '')}(") else text


def entry(name: str) -> str:
    thing = getattr(ans_tune, name)
    if name in DESCRIBED_ELSEWHERE:
        return f"### {name}\n\nSee [Your own regulariser]({DESCRIBED_ELSEWHERE[name]})."
    if not inspect.isclass(thing):
        return f"### {name}\n\n`{call(name, thing)}`\n\n{described(thing)}"
    parts = [f"### {name}", described(thing)]
    if dataclasses.is_dataclass(thing):
        fields = (field.name for field in dataclasses.fields(thing) if not field.name.startswith("_"))
        parts.append(f"Fields: {', '.join(f'`{field}`' for field in fields)}.")
    elif "forward" in vars(thing) and "__init__" in vars(thing):
        parts.insert(1, f"`{call(name, thing.__init__)}`")
    members = [
        " ".join(
            [f"- `{own if isinstance(member, property) else call(own, member)}`", *described(member).split()]
        )
        for own, member in vars(thing).items()
        if not own.startswith("_") and (isinstance(member, property) or inspect.isfunction(member))
    ]
    return "\n\n".join(filter(None, [*parts, "\n".join(members)]))


def reference() -> str:
    kinds = {"Functions": str.islower, "Classes": str.isupper}
    return "\n\n".join(
        "\n\n".join([f"## {title}", *(entry(name) for name in ans_tune.__all__ if begins(name[0]))])
        for title, begins in kinds.items()
    )


def filled(page: str, **parts: str) -> str:
    text = (DOCS / page).read_text(encoding="utf-8")
    for name, part in parts.items():
        before, _, after = re.split(f"<!-- /?generated: {name} -->", text)
        text = f"{before}<!-- generated: {name} -->\n{part}\n<!-- /generated: {name} -->{after}"
    return text


def pages() -> dict[str, str]:
    return {
        "study.schema.json": json.dumps(ans_tune.schema(), indent=1) + "\n",
        "study-file.md": filled("study-file.md", settings=settings_table(), objectives=objectives_table()),
        "api.md": filled("api.md", reference=reference()),
    }


if __name__ == "__main__":
    for page, text in pages().items():
        (DOCS / page).write_text(text, encoding="utf-8")
