"""The studies that ship with the package."""

from importlib.resources import files

from ans_tune.errors import InputError, suggest

_PACKAGE = "ans_tune.search_spaces"


def preset_names() -> list[str]:
    names = (entry.name for entry in files(_PACKAGE).iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def preset_text(name: str) -> str:
    if name not in preset_names():
        raise InputError(f"There is no preset named '{name}'. {suggest(name, preset_names())}")
    return (files(_PACKAGE) / f"{name}.yaml").read_text(encoding="utf-8")


def preset_summaries() -> dict[str, str]:
    """Each preset's first line, which is a comment that says what it is for."""
    return {name: preset_text(name).splitlines()[0].removeprefix("# ") for name in preset_names()}
