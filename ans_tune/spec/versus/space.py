"""The space of a comparison's trials. Beside its settings, each has parameters that say what it is for."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ans_tune.catalog.setting import Setting
from ans_tune.catalog.settings import REPEAT
from ans_tune.errors import suggest
from ans_tune.jobs import Params, Value
from ans_tune.spec.setting_table import SettingTable
from ans_tune.spec.space import Choice, Dimension, Range, Space, parse_dimension
from ans_tune.spec.versus.section import MOST_REPEATS, VersusSpec, spelled

ARM, ROLE, SEED = "versus.method", "versus.role", "versus.seed"
SEARCH, RUN, MAP = ROLES = ("search", "run", "map")
OWN_REPEAT = "repeat"
"""A setting of this name tells a user's own code which repeat it is in, so that it can split its data anew."""


class _Table:
    """The study's settings, and those of the comparison."""

    def __init__(self, plain: SettingTable, own: dict[str, Setting]) -> None:
        self._plain, self._own, self.conditions = plain, own, plain.conditions

    def names(self) -> Collection[str]:
        return [*self._plain.names(), *self._own]

    def setting(self, name: str) -> Setting:
        return self._own.get(name) or self._plain.setting(name)

    def applies(self, name: str, chosen: Params) -> bool:
        return name in self._own or self._plain.applies(name, chosen)

    def label(self, name: str) -> str:
        return name.removeprefix("versus.") if name in self._own else self._plain.label(name)


class VersusSpace(Space):
    """Searches draw from the `plain` space. This one also holds the cells of the `maps`. Raises ValueError."""

    def __init__(self, plain: Space, versus: VersusSpec) -> None:
        vars(self).update(vars(plain))
        self.plain, self._naming = plain, versus.setting
        self.values = {arm.name: self._value_of(arm.method) for arm in versus.arms}
        """By the name of each method, its value of the setting that names methods."""
        self.maps = {
            arm: {name: self._axis(arm, name, written) for name, written in axes.items()}
            for arm, axes in versus.maps.items()
        }
        self.dimensions = dict(plain.dimensions)
        for axes in self.maps.values():
            for name, values in axes.items():
                known = self.dimensions.get(name) or Choice((plain.fixed[name],))
                self.dimensions[name] = _widened(known, values)
        if OWN_REPEAT in plain.dimensions:
            self.dimensions[OWN_REPEAT] = Range(0, MOST_REPEATS, False, None, True)
        own = {
            ARM: Setting("", words=tuple(self.values)),
            ROLE: Setting(SEARCH, words=ROLES),
            REPEAT: Setting(0, high=MOST_REPEATS),
            SEED: Setting(0, high=2**32 - 1),
        }
        self.table = _Table(plain.table, own)
        for name, one in own.items():
            self.dimensions[name] = Choice(one.words) if one.words else Range(0, one.high, False, None, True)

    def settings(self, params: Params) -> Params:
        """Workers need only the repeat, and the seed under its usual name."""
        settings = {name: one for name, one in super().settings(params).items() if name not in (ARM, ROLE)}
        if SEED in settings:
            settings["seed"] = settings.pop(SEED)
        return settings

    def chosen(self, params: Params) -> Params:
        """The settings that a study without the comparison would train with, but for the seed."""
        return {name: one for name, one in self.settings(params).items() if name not in (REPEAT, "seed")}

    def _value_of(self, method: str) -> Value:
        if not isinstance(choice := self.plain.dimensions.get(self._naming), Choice):
            raise ValueError(
                f"`space` needs a setting that names the method, as in {self._naming}: [plain, mine]. If yours has "
                "another name, give that with --setting."
            )
        known = {spelled(value): value for value in choice.values}
        if method not in known:
            raise ValueError(f"{method!r:.60} is not a value of `{self._naming}`. {suggest(method, known)}")
        return known[method]

    def _axis(self, arm: str, name: str, written: list[Any]) -> list[Value]:
        try:
            values = list(parse_dimension(name, written, self.plain.table).values or ())
        except ValueError as error:
            raise ValueError(f"maps: {name}: {error}") from None
        uses = self.plain.table.applies(name, self.plain.fixed | {self._naming: self.values[arm]})
        is_ours = name in (self._naming, "seed", OWN_REPEAT)
        if is_ours or not uses or any(type(value) not in (int, float) for value in values):
            raise ValueError(
                f"maps: {name} is no number that every trial of {arm} has. Choose another setting."
            )
        return values


def _widened(dimension: Dimension, values: list[Any]) -> Dimension:
    if isinstance(dimension, Choice):
        return Choice(tuple(dict.fromkeys([*dimension.values, *values])))
    low, high = min(dimension.low, *values), max(dimension.high, *values)
    is_integer = dimension.is_integer and all(isinstance(value, int) for value in values)
    return replace(
        dimension, low=low, high=high, log=dimension.log and low > 0, step=None, is_integer=is_integer
    )
