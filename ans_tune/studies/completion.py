"""Makes a point of a study's space from the few settings that a user gives."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from ans_tune.errors import InputError, named
from ans_tune.jobs import Params, Value
from ans_tune.records import Study
from ans_tune.search.ranking import ranked
from ans_tune.spec.space import Choice, Dimension, Space


def complete_point(study: Study, written: Mapping[str, Any]) -> Params:
    """The rest is that of the best trial which uses the given settings, or else usual values."""
    space = study.spec.search_space
    given = {name: _checked(space, name, value) for name, value in written.items()}
    conditions = [name for name in space.table.conditions if name in space.dimensions]
    best = [trial.params for trial in ranked(study.trials, study.spec.selection)]
    # A trial of the same method, and the like, is the better guide to the rest.
    best.sort(key=lambda params: any(params.get(name) != given[name] for name in conditions if name in given))
    usual = {name: _usual(space, name, dimension) for name, dimension in space.dimensions.items()}
    usual |= best[0] if best else {}
    branches = itertools.product(*(space.dimensions[name].values or () for name in conditions))
    for guide in itertools.chain(best, [{}], (dict(zip(conditions, one, strict=True)) for one in branches)):
        values = usual | guide | given
        point = space.draw(lambda name, _, values=values: values[name])  # type: ignore[misc]
        if given.keys() <= space.settings(point).keys():
            return point
    raise InputError(
        f"No trial of this study uses {named(given)} {'together' if len(given) > 1 else 'at all'} with these values: "
        "some settings belong to one method, or have a `when`. Leave out those that do not apply."
    )


def _checked(space: Space, name: str, written: Any) -> Value:
    try:
        setting = space.table.setting(name)
        if isinstance(written, list | tuple | Mapping):
            raise ValueError("give one value. To try several, enqueue each.")
        value = space.tidied({name: setting.parse(written)})[name]
    except ValueError as error:
        raise InputError(f"--set {name}: {error}") from None
    dimension = space.dimensions.get(name) or Choice((space.fixed.get(name, setting.default),))
    if value not in dimension:
        allowed = str(dimension.spell()).replace("'", "")
        raise InputError(
            f"--set {name}: {value} is outside the study's space, where it is {allowed}. "
            "`ans-tune fork` makes a study with a wider space."
        )
    return dimension.values[dimension.values.index(value)] if isinstance(dimension, Choice) else value


def _usual(space: Space, name: str, dimension: Dimension) -> Value:
    """The default where the space allows it, and else the middle."""
    if (default := space.table.setting(name).default) in dimension:
        if isinstance(dimension, Choice):
            return dimension.values[dimension.values.index(default)]
        if dimension.low < float(default) < dimension.high:
            return default
    if isinstance(dimension, Choice):
        return dimension.values[(len(dimension.values) - 1) // 2]
    if dimension.log:
        middle = math.sqrt(dimension.low * dimension.high)
        return round(middle) if dimension.is_integer else middle
    steps = dimension.values
    return steps[len(steps) // 2] if steps else (dimension.low + dimension.high) / 2
