"""The settings of one study: the built-in ones, its plugins', and the keywords of a user's network builder."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ans_tune.catalog.backbones import is_own
from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.methods import BASELINES, METHODS, prefix_of, qualified
from ans_tune.catalog.plugins import Declaration, check_reference, from_stored, installed
from ans_tune.catalog.setting import Setting
from ans_tune.catalog.settings import OF_THE_MODEL, OFFERED, SETTINGS
from ans_tune.errors import suggest
from ans_tune.jobs import Params, Value
from ans_tune.spec.setting_table import BuiltInSettings


class StudySettings(BuiltInSettings):
    """Reading a study imports no plugin. Until one is `declared`, its settings are taken as they are written.

    Raises ValueError if `method` names a plugin wrongly.
    """

    def __init__(self, space: Mapping[str, Any], declared: Mapping[str, Declaration]) -> None:
        methods, offered = methods_in(space), [*installed(), *declared]
        self.plugins = [name for name in dict.fromkeys(methods) if ":" in name or name in offered]
        self.baselines_as_methods = [name for name in BASELINES if name in map(str.lower, methods)]
        self._unset = [name for name in self.baselines_as_methods if name not in space]
        _check_names(self.plugins)
        self.declared: dict[str, Setting] = {}
        for method in (name for name in self.plugins if name in declared):
            self.declared |= qualified(method, from_stored(declared[method]))
        open_to_any = (
            OF_THE_MODEL,
            *(f"{prefix_of(name)}." for name in self.plugins if name not in declared),
        )
        written = {name: _as_written(space[name]) for name in space if name.startswith(open_to_any)}
        words = dict.fromkeys([*SETTINGS["method"].words, *installed(), *self.plugins])
        self._settings = SETTINGS | {"method": replace(SETTINGS["method"], words=tuple(words))}
        self._settings |= self.declared | written

    def names(self) -> Collection[str]:
        return self._settings

    def setting(self, name: str) -> Setting:
        if name.startswith(OF_THE_MODEL):
            keyword = name.removeprefix(OF_THE_MODEL)
            if keyword in OFFERED or not keyword.isidentifier():
                raise ValueError("name a keyword of your function. `width` and `layers` need no `model.`.")
        if name in self._settings:
            return self._settings[name]
        if own := [known for known in self.declared if known.partition(".")[0] == name.partition(".")[0]]:
            raise ValueError(f"there is no such setting. {suggest(name, own)}")
        if self.plugins and "." in name and name.partition(".")[0] not in (*METHODS, *CLASSICAL):
            starts = " or ".join(f"`{prefix_of(method)}.`" for method in self.plugins)
            raise ValueError(f"there is no such setting. Those that a plugin declares begin with {starts}.")
        return super().setting(name)

    def require_use(self, name: str, model: object) -> None:
        """Raises ValueError if this entry of the space could have no effect."""
        if name.startswith(OF_THE_MODEL) and model and not is_own(model):
            raise ValueError(
                f"this is for a network of your own, as in `model: my_module:build`, not the {model}."
            )
        if name == "method" and self._unset:
            raise ValueError(
                f"`{self._unset[0]}` is off unless `space` gives it a value. Add one, such as 0.2."
            )

    def applies(self, name: str, chosen: Params) -> bool:
        if name in self.baselines_as_methods:
            return chosen.get("method") == name
        return super().applies(name, chosen)

    def label(self, name: str) -> str:
        return (name in self.declared and self.declared[name].label) or super().label(name)


def methods_in(space: object) -> list[str]:
    """The words under `method`, in a space that may not be valid."""
    written = space.get("method") if isinstance(space, Mapping) else None
    listed = written if isinstance(written, list | tuple) else [written]
    return [name for name in listed if isinstance(name, str)]


def may_name_a_setting(key: str, space: object) -> bool:
    plugins = [*installed(), *(name for name in methods_in(space) if ":" in name)]
    return key in SETTINGS or key.startswith((OF_THE_MODEL, *(f"{prefix_of(name)}." for name in plugins)))


def _check_names(plugins: list[str]) -> None:
    by_prefix: dict[str, str] = {}
    for name in plugins:
        if ":" in name:
            check_reference(name)
        if (first := by_prefix.setdefault(prefix_of(name), name)) != name:
            raise ValueError(f"the settings of {first} and {name} would have the same names. Rename one.")


class _AnyValue(Setting):
    def parse(self, value: object) -> Value:
        if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        raise ValueError(f"{value!r:.60} is not allowed. Give a finite number, a word, true or false.")


def _as_written(domain: object) -> Setting:
    """A range between whole numbers gives whole numbers. Nothing is negative unless the study says so."""
    if isinstance(domain, Mapping):
        values = [domain[key] for key in ("low", "high", "step") if domain.get(key) is not None]
    else:
        values = list(domain) if isinstance(domain, list | tuple) else [domain]
    numbers = [value for value in values if type(value) in (int, float)]
    low = -math.inf if any(number < 0 for number in numbers) else 0
    if isinstance(domain, Mapping):
        return Setting(0 if all(isinstance(value, int) for value in values) else 0.0, low=low)
    return _AnyValue(0.0, low=low) if numbers == values else _AnyValue("", words=tuple(values))
