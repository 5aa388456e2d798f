"""A conditional search space: which values each setting may take, and which settings a trial draws."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from ans_tune.catalog.setting import Setting
from ans_tune.errors import suggest
from ans_tune.jobs import Params, Value
from ans_tune.spec.setting_table import BUILT_IN_SETTINGS, SettingTable

_MOST_STEPS = 100_000
_FINEST_STEP = 1e-9
# Just above the rounding error of a float32.
_SLACK = 1e-7


@dataclass(frozen=True)
class Choice:
    """A list of values. A fixed setting is a choice of one."""

    values: tuple[Value, ...]

    @property
    def size(self) -> float:
        return len(self.values)

    def __contains__(self, value: Value) -> bool:
        return value in self.values

    def spell(self) -> Any:
        return list(self.values) if len(self.values) > 1 else self.values[0]


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool
    step: float | None
    is_integer: bool

    @property
    def size(self) -> float:
        step = self.step or self.is_integer
        return round((self.high - self.low) / step) + 1 if step else math.inf

    @cached_property
    def values(self) -> Sequence[Value] | None:
        """Every value, or None for a continuous range."""
        if self.is_integer:
            return range(int(self.low), int(self.high) + 1, int(self.step or 1))
        if self.step is None:
            return None
        return [self._after(steps) for steps in range(int(self.size))]

    def point_at(self, share: float) -> float:
        """The point so far along, on the range's own scale."""
        low, high = self.low, self.high
        # Rounding error must not move a point such as 0.01 or 0 past the value that the user means by it.
        if self.log:
            return float(f"{low ** (1 - share) * high**share:.12g}")
        return round(low + share * (high - low), 11 - Decimal(max(-low, high)).adjusted()) + 0.0

    def tidy(self, value: Value) -> Value:
        """The step that the value stands for but for rounding error, as 0.1 + 0.2 does for 0.3. Any other stays."""
        if not self.step or self.is_integer or not isinstance(value, float):
            return value
        nearest = self._after(round((min(max(value, self.low), self.high) - self.low) / self.step))
        return nearest if math.isclose(value, nearest, rel_tol=_SLACK, abs_tol=_SLACK * self.step) else value

    def _after(self, steps: int) -> float:
        """In decimal, as the user wrote the range: in binary, -0.3 + 3 × 0.1 is not 0."""
        return float(Decimal(str(self.low)) + steps * Decimal(str(self.step)))

    def __contains__(self, value: Value) -> bool:
        if not isinstance(value, int | float):
            return False
        steps = self.values
        return self.low <= float(value) <= self.high if steps is None else value in steps

    def spell(self) -> Any:
        optional = {"log": self.log, "step": self.step}
        return {"low": self.low, "high": self.high} | {key: value for key, value in optional.items() if value}


Dimension = Choice | Range


def parse_dimension(name: str, written: object, table: SettingTable = BUILT_IN_SETTINGS) -> Dimension:
    """Read a scalar, a list or a mapping. Raises ValueError with a message for the user."""
    setting = table.setting(name)
    if isinstance(written, Mapping):
        return _parse_range(setting, written)
    listed = written if isinstance(written, list | tuple) else [written]
    values = tuple(setting.parse(value) for value in listed)
    if not values:
        raise ValueError("the list is empty. Give at least one value.")
    if len(set(values)) < len(values):
        raise ValueError("the list holds a value twice. Remove the repeat.")
    return Choice(values)


def _parse_range(setting: Setting, written: Mapping[str, Any]) -> Range:
    keys = ("low", "high", "log", "step")
    if setting.words:
        raise ValueError("this setting takes a value or a list, not a range.")
    for key in written:
        if key not in keys:
            raise ValueError(f"a range has no key {key!r}. {suggest(key, keys)}")
    if "low" not in written or "high" not in written:
        raise ValueError("a range needs both `low` and `high`.")
    low: Any = setting.parse(written["low"])
    high: Any = setting.parse(written["high"])
    log, step = written.get("log", False), written.get("step")
    if low >= high:
        raise ValueError(f"`low` ({low}) must be less than `high` ({high}).")
    if not isinstance(log, bool):
        raise ValueError(f"`log` must be true or false, not {log!r}.")
    if log and (low <= 0 or step is not None):
        raise ValueError("a log range needs `low` above 0, and takes no `step`.")
    if step is not None:
        step = float(Setting(setting.default, above_low=True).parse(step))
        _check_step(low, high, step, setting.is_integer)
        step = int(step) if setting.is_integer else step
    return Range(low, high, log, step, setting.is_integer)


def _check_step(low: float, high: float, step: float, is_integer: bool) -> None:
    # Rounding error would blur neighbouring steps.
    if not is_integer and step < high * _FINEST_STEP:
        raise ValueError(f"`step` ({step:g}) is too fine for values near {high:g}. Leave it out.")
    steps = (high - low) / step
    # Optuna divides in decimal, and moves `high` down by a step if anything is left over.
    if not 0.5 < steps < _MOST_STEPS + 0.5 or (Decimal(str(high)) - Decimal(str(low))) % Decimal(str(step)):
        raise ValueError(f"`step` ({step:g}) must divide `high` − `low` into 1 to {_MOST_STEPS:,} steps.")


class Space:
    """The `dimensions` that a study names, and `fixed` values for every other setting of its `table`.

    A trial that does not draw a dimension lacks that setting, unless `off` has a value for it.
    """

    def __init__(
        self,
        written: Mapping[str, Any],
        fixed: Params,
        table: SettingTable = BUILT_IN_SETTINGS,
        off: Params | None = None,
    ) -> None:
        order = dict.fromkeys([*table.conditions, *table.names(), *written])
        self.dimensions = {
            name: parse_dimension(name, written[name], table) for name in order if name in written
        }
        self.fixed, self.table, self._off = fixed, table, off or {}
        self._fixed_conditions = {name: fixed[name] for name in table.conditions if name in fixed}

    def draw(self, pick: Callable[[str, Dimension], Value]) -> Params:
        """One point. `pick` is asked only for the settings that apply, given the conditions drawn."""
        params: Params = {}
        for name, dimension in self.dimensions.items():
            if self._uses(name, params):
                params[name] = pick(name, dimension)
        return params

    def settings(self, params: Params) -> Params:
        """A trial's parameters with every setting that it uses filled in."""
        used = {name: value for name, value in self.fixed.items() if self._uses(name, params)}
        return self._off | used | params

    def with_choices(self, choices: Mapping[str, Sequence[Value]]) -> "Space":
        """A copy in which these settings take these values, whether or not the study searches them."""
        space, given = copy.copy(self), {name: Choice(tuple(own)) for name, own in choices.items()}
        known = self.dimensions | given
        space.dimensions = {name: known[name] for name in (*self.table.conditions, *known) if name in known}
        return space

    def tidied(self, params: Params) -> Params:
        """With `Range.tidy` applied. Stores hold steps that were added up in binary, such as 5.55e-17 for 0."""
        ranges = {name: one for name, one in self.dimensions.items() if isinstance(one, Range)}
        return {name: ranges[name].tidy(value) if name in ranges else value for name, value in params.items()}

    def params_for(self, settings: Params) -> Params | None:
        """The point that trains with exactly these settings, or None if the space holds no such point."""
        params = {
            name: settings[name]
            for name in self.dimensions
            if name in settings and self._uses(name, settings)
        }
        inside = all(value in self.dimensions[name] for name, value in params.items())
        whole = params.keys() == {name for name in self.dimensions if self._uses(name, params)}
        return params if inside and whole and self.settings(params) == settings else None

    def size(self, only: Callable[[str], bool] = lambda name: True) -> float:
        """The number of points, counting `only` some settings. Infinite with a continuous range."""
        return sum(
            math.prod(self.dimensions[name].size for name in names if only(name))
            for _, names in self._branches()
        )

    def points(self) -> Iterator[Params]:
        """Every point of a finite space, with those that can be stacked next to each other."""
        for conditions, names in self._branches():
            names.sort(key=lambda name: self.table.setting(name).per_member)
            for values in itertools.product(*(self.dimensions[name].values or () for name in names)):
                yield conditions | dict(zip(names, values, strict=True))

    def unused(self) -> list[str]:
        """Settings that the study names but none of its trials can draw."""
        used = {name for conditions, names in self._branches() for name in (*conditions, *names)}
        return [name for name in self.dimensions if name not in used]

    def uses_together(self, *names: str) -> bool:
        """Whether some trial uses all of these settings, be they drawn or fixed."""
        return any(all(self._uses(name, conditions) for name in names) for conditions, _ in self._branches())

    def _uses(self, name: str, params: Params) -> bool:
        return self.table.applies(name, self._fixed_conditions | params)

    def _branches(self) -> Iterator[tuple[Params, list[str]]]:
        """Each combination of the conditions, with the other settings that it draws."""
        keys = [key for key in self.table.conditions if key in self.dimensions]
        for conditions in self._combinations(keys, {}):
            yield conditions, [n for n in self.dimensions if n not in keys and self._uses(n, conditions)]

    def _combinations(self, keys: list[str], chosen: Params) -> Iterator[Params]:
        if not keys:
            yield chosen
        elif not self._uses(keys[0], chosen):
            yield from self._combinations(keys[1:], chosen)
        else:
            for value in self.dimensions[keys[0]].values or ():
                yield from self._combinations(keys[1:], chosen | {keys[0]: value})
