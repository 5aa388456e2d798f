"""A study's `command`: its arguments, and the placeholders in them."""

import re
import shlex
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

from ans_tune.errors import named, suggest

_OF_THE_TRIAL = ("seed", "epochs", "folder")
_ALL_SETTINGS = ("args", "overrides")
_BRACES = re.compile(r"\{(\{[^{}]+\})\}|(?<!\$)\{([^{}]+)\}")
_LIKE_A_NAME = re.compile(r"[^\W\d][\w.-]*(:\.?\d*[defg])?")
_OF_A_SHELL = re.compile(r"\|\|?|&&?|;|[\d&]?>.*|<.*")


class CommandLine:
    """`settings` are the names in the study's space. Raises ValueError."""

    def __init__(self, written: str, settings: Collection[str] = ()) -> None:
        written = written.replace("\\\n", "")
        try:
            words = shlex.split(written)
        except ValueError:
            raise ValueError("it has a quotation mark that is not closed, or ends in a backslash.") from None
        if not words or "\0" in written:
            raise ValueError("give a program and its arguments, as in `python train.py --lr {lr}`.")
        unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "_", written).split()
        if operator := next(filter(_OF_A_SHELL.fullmatch, unquoted), None):
            raise ValueError(
                f"no shell runs it, so `{operator}` would be an argument. Put such lines in a script, and run that."
            )
        self.words = ["env", *words] if re.match(r"\w+=", words[0]) else words
        self._settings = list(settings)
        self._known = {*settings, *_OF_THE_TRIAL}
        self.placeholders = {found[2] for word in words for found in _BRACES.finditer(word) if found[2]}

    def check(self, needless: Collection[str]) -> None:
        """Every setting must reach the command, unless it is `needless`."""
        for word in self.words:
            for name in (found[2] for found in _BRACES.finditer(word)):
                if not name or name in self._known or (name in _ALL_SETTINGS and word == f"{{{name}}}"):
                    continue
                if name in _ALL_SETTINGS:
                    raise ValueError(f"{{{name}}} gives several arguments, so it must stand alone.")
                if _LIKE_A_NAME.fullmatch(name):
                    hint = suggest(name, [*self._settings, *_OF_THE_TRIAL, *_ALL_SETTINGS])
                    raise ValueError(
                        f"{{{name}}} is not in `space`. {hint} For the braces themselves, write {{{{{name}}}}}."
                    )
        unused = [name for name in self._settings if name not in self.placeholders and name not in needless]
        if unused and not (self.placeholders - self._known) & {*_ALL_SETTINGS}:
            raise ValueError(
                f"it is never given {named(unused)}. Add {{{unused[0]}}} or {{args}}, or take that out of `space`."
            )

    def arguments(self, settings: Mapping[str, Any], **of_the_trial: object) -> list[str]:
        """A setting that was not drawn is left out, with the option that it belongs to."""
        values, arguments = {**of_the_trial, **settings}, list[str]()
        rest = {
            name: settings[name]
            for name in self._settings
            if name in settings and name not in self.placeholders
        }

        def filled(found: re.Match[str]) -> str:
            if found[1]:
                return found[1] if _LIKE_A_NAME.fullmatch(found[1][1:-1]) else found[0]
            return _spelled(values.get(found[2], "")) if found[2] in self._known else found[0]

        for before, word in zip(["", *self.words], self.words, strict=False):
            alone = re.fullmatch(r"([^\s{}]*=)?\{([^{}]+)\}", word)
            if alone and alone[2] in self._known - values.keys():
                if not alone[1] and re.fullmatch(r"--?\w[\w.-]*", before):
                    arguments.pop()
            elif word == "{args}" and "args" not in self._known:
                arguments += (f"--{name}={_spelled(value)}" for name, value in rest.items())
            elif word == "{overrides}" and "overrides" not in self._known:
                arguments += (f"{name}={_for_hydra(value)}" for name, value in rest.items())
            else:
                arguments.append(_BRACES.sub(filled, word))
        return arguments


def _spelled(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    # argparse would take -1e-05 for an option.
    return f"{Decimal(str(value)):f}" if isinstance(value, float) and -1 < value < 0 else str(value)


def _for_hydra(value: object) -> str:
    """Hydra reads a comma as a sweep. A list, a mapping and an interpolation are left for it to read."""
    text = _spelled(value)
    if re.fullmatch(r"[\w./+:@-]+|\[.*\]|\$?\{.*\}", text, re.ASCII):
        return text
    return "'" + re.sub(r"(\\*)('|\Z)", lambda found: found[1] * 2 + "\\'" * len(found[2]), text) + "'"
