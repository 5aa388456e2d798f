"""The settings of a user's training code: any names, known only from how `space` spells them."""

import graphlib
import math
from collections.abc import Collection, Mapping
from typing import Any

from ans_tune.catalog.setting import Setting
from ans_tune.catalog.settings import SETTINGS
from ans_tune.errors import suggest
from ans_tune.jobs import Params
from ans_tune.spec.sections import SettingError
from ans_tune.spec.space import Choice, Dimension, parse_dimension

_LONGEST_NAME = 100
# Optuna stores every number as a double.
_LARGEST_WHOLE = 2**53


class _AsWritten(Setting):
    """A choice reaches the function just as it was written."""

    def parse(self, value: Any) -> Any:
        if not (value is None or isinstance(value, str | int) or _is_number(value)):
            raise ValueError(
                f"{value!r:.60} is not allowed. A choice is a finite number, text, true, false or null. Name "
                "anything else, such as 64x64 for a list, and look it up in the function."
            )
        return value


class OwnSettings:
    """A `SettingTable`. `domains` is the space without its conditions. Raises SettingError."""

    def __init__(self, written: Mapping[str, Any]) -> None:
        self.domains: dict[str, Any] = {}
        self._settings: dict[str, Setting] = {}
        self._dimensions: dict[str, Dimension] = {}
        self._when: dict[str, dict[str, list[Any]]] = {}
        for read in (self._read_domain, self._read_condition):
            for name, entry in written.items():
                try:
                    read(name, entry)
                except ValueError as error:
                    raise SettingError(name, str(error)) from None
        try:
            order = list(graphlib.TopologicalSorter(self._when).static_order())
        except graphlib.CycleError as error:
            circle = error.args[1]
            raise SettingError(circle[0], f"the conditions go in a circle: {' -> '.join(circle)}.") from None
        self.conditions = tuple(name for name in order if any(name in when for when in self._when.values()))

    def names(self) -> Collection[str]:
        return self._settings

    def setting(self, name: str) -> Setting:
        if name not in self._settings:
            raise ValueError(f"there is no such setting. {suggest(name, self._settings)}")
        return self._settings[name]

    def applies(self, name: str, chosen: Params) -> bool:
        when = self._when.get(name, {})
        return all(key in chosen and chosen[key] in values for key, values in when.items())

    def label(self, name: str) -> str:
        return name

    def spell(self) -> dict[str, Any]:
        """The space as a study file has it."""
        space = {name: dimension.spell() for name, dimension in self._dimensions.items()}
        for name, when in self._when.items():
            domain = space[name] if isinstance(space[name], dict) else {"choices": space[name]}
            space[name] = domain | {"when": {key: Choice(tuple(own)).spell() for key, own in when.items()}}
        return space

    def _read_domain(self, name: str, entry: Any) -> None:
        if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
            raise ValueError(f"a setting's name has 1 to {_LONGEST_NAME} printable characters.")
        if isinstance(entry, Mapping):
            entry = {key: value for key, value in entry.items() if key != "when"}
            if entry.keys() == {"choices"}:
                entry = entry["choices"]
            elif not entry.keys() & {"low", "high"}:
                raise ValueError("give `low` and `high`, or `choices`. Either may have a `when` beside it.")
        self.domains[name] = entry
        self._settings[name] = SETTINGS["seed"] if name == "seed" else _setting_for(entry)
        self._dimensions[name] = parse_dimension(name, entry, self)

    def _read_condition(self, name: str, entry: Any) -> None:
        if not isinstance(entry, Mapping) or "when" not in entry:
            return
        if name == "seed":
            raise ValueError("every trial has a seed, so it takes no `when`.")
        if not isinstance(when := entry["when"], Mapping) or not when:
            raise ValueError("`when` names other settings and their values, as in when: {optimizer: sgd}.")
        self._when[name] = {}
        for key, wanted in when.items():
            if key not in self._dimensions:
                raise ValueError(
                    f"`when` names {key!r}, which is not in `space`. {suggest(key, self._dimensions)}"
                )
            if not isinstance(choice := self._dimensions[key], Choice):
                raise ValueError(f"`when` names {key!r}, which is a range. Write its values as a list.")
            values = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
            if not values or any(value not in choice.values for value in values):
                allowed = ", ".join(map(str, choice.values))
                raise ValueError(f"`when` wants {key} to be {wanted!r:.60}, and its values are: {allowed}.")
            self._when[name][key] = values


def _setting_for(domain: Any) -> Setting:
    """Its `low` is 0 unless the study goes below that, so that a report does not suggest a negative rate."""
    if not isinstance(domain, Mapping):
        values = tuple(domain) if isinstance(domain, list | tuple) else (domain,)
        if all(map(_is_number, values)):
            return _AsWritten(0.0, low=0 if min(values, default=0) >= 0 else -math.inf)
        return _AsWritten("", words=values)
    numbers = {key: domain[key] for key in ("low", "high", "step") if domain.get(key) is not None}
    for key, number in numbers.items():
        if not _is_number(number):
            raise ValueError(f"`{key}` must be a finite number, not {number!r:.60}.")
    whole = all(isinstance(number, int) for number in numbers.values())
    return Setting(0 if whole else 0.0, low=0 if min(numbers.values(), default=0) >= 0 else -math.inf)


def _is_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return type(value) is int and abs(value) <= _LARGEST_WHOLE
