"""Laying out a map for `heatmap --fill`: its grid, the settings that it holds, and the runs that it needs."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from ans_tune.catalog.backbones import backbone_name
from ans_tune.catalog.methods import BASELINES
from ans_tune.errors import InputError
from ans_tune.jobs import Params, Value
from ans_tune.records import Fill, FillPlan, Study, Trial
from ans_tune.search.confirmation import fresh_seeds
from ans_tune.search.ranking import ranked
from ans_tune.spec.space import Dimension, Range, Space, parse_dimension

_MOST_STEPS_KEPT = 8
_MOST_VALUES = 50
_POINTS_BY_PREFERENCE = (5, 6, 4, 7)
_MOST_ROUND_DIGITS = 4


def given_grids(study: Study, x: str, y: str, values: Mapping[str, Any]) -> dict[str, list[Value]]:
    """By axis, the `values` that the user gave. Without any, those of a map that was cut short."""
    space, grids = study.spec.search_space, {}
    if not values:
        plans = (
            fill.plan for fill in study.fills if {fill.plan.x, fill.plan.y} == {x, y} and runs_left(fill)
        )
        return next(map(_grids, plans), {})
    for name, written in values.items():
        if name not in (x, y):
            raise InputError(f"--values {name}: the axes are {x} and {y}. Name one of them.")
        try:
            grids[name] = grid_over(parse_dimension(name, written, space.table))
        except ValueError as error:
            raise InputError(f"--values {name}: {error}") from None
        if len(grids[name]) > _MOST_VALUES:
            raise InputError(f"--values {name}: an axis has at most {_MOST_VALUES} values.")
        if (models := space.table.setting(name).backbones) and backbone_name(study.spec.model) not in models:
            raise InputError(
                f"--values {name}: it is for the model {' or '.join(models)}. Choose another axis."
            )
    if study.spec.workload.has_methods:
        searched = space.dimensions.get("method", ())
        for name in (one for one in BASELINES if one in grids.get("method", ()) and one not in searched):
            raise InputError(
                f"--values method: the study did not try {name} as a method, so it has no strength of its own. "
                f"Make {name} the axis."
            )
    return grids


def plan_fill(
    study: Study,
    x: str,
    y: str,
    where: Mapping[str, Any],
    seed_count: int,
    grids: Mapping[str, list[Value]] | None = None,
) -> FillPlan:
    """The map to train: one that was cut short, or else that of today's best trial. It keeps the seeds it had.

    An axis that is not among the `grids` spans what the study searched.
    """
    if "seed" in (x, y):
        raise InputError("--fill trains every cell on the same seeds, so `seed` is no axis. Choose another.")
    pinned = _pinned(study, (x, y), where)
    earlier = [fill for fill in study.fills if {fill.plan.x, fill.plan.y} == {x, y}]
    new = _new_plan(study, x, y, pinned, grids or {})
    alike = [fill for fill in earlier if _grids(fill.plan) == _grids(new)]
    plan = next((fill.plan for fill in alike if fill.plan.pinned == pinned and runs_left(fill)), None)
    plan = plan or next((fill.plan for fill in alike if fill.plan.held == new.held), new)
    seeds = list(dict.fromkeys([*plan.seeds, *fresh_seeds(study, seed_count)]))
    return replace(plan, pinned=pinned, seeds=seeds[: max(seed_count, len(plan.seeds))])


def runs_of(plan: FillPlan, space: Space) -> list[Params]:
    """The parameters of each run, with its seed.

    A diagonal comes first, so that a row or a column that fails is not taken for a study that cannot run.
    """
    space = space.with_choices(_grids(plan))
    places = itertools.product(enumerate(plan.xs), enumerate(plan.ys))
    diagonals = sorted(places, key=lambda place: (place[1][0] - place[0][0]) % len(plan.ys))
    cells = [_cell(space, plan.held | {plan.x: x, plan.y: y}) for (_, x), (_, y) in diagonals]
    return [cell | {"seed": seed} for seed in plan.seeds for cell in cells if {plan.x, plan.y} <= cell.keys()]


def runs_left(fill: Fill) -> int:
    return sum(not run.finished for run in fill.runs)


def grid_over(dimension: Dimension) -> list[Value]:
    """Every value of a list or of a short range. Otherwise 4 to 7, even on the range's scale, with both ends."""
    if isinstance(dimension, Range) and dimension.size > _MOST_STEPS_KEPT:
        grids = (
            [dimension.point_at(index / (count - 1)) for index in range(count)]
            for count in _POINTS_BY_PREFERENCE
        )
        # One point more or fewer often gives round values: 1, 2, 4, 8 instead of 1, 1.7, 2.8, 4.8, 8.
        low, *inner, high = _rounded(min(grids, key=_digits))
        return list(dict.fromkeys(_allowed(dimension, point) for point in (low, *inner, high)))
    values = list(dimension.values or ())
    return sorted(values) if all(isinstance(value, int | float) for value in values) else values


def _grids(plan: FillPlan) -> dict[str, list[Value]]:
    return {plan.x: plan.xs, plan.y: plan.ys}


def _new_plan(study: Study, x: str, y: str, pinned: Params, grids: Mapping[str, list[Value]]) -> FillPlan:
    space, trials = study.spec.search_space.with_choices(grids), _best_first(study)
    if not (users := [trial for trial in trials if {x, y} <= space.settings(trial.params).keys()]):
        raise InputError(
            f"No trial of '{study.spec.name}' has trained with both {x} and {y}, so there is none to hold the "
            "other settings at. Run more with `ans-tune resume`."
        )
    anchor = max(users, key=lambda trial: sum(item in trial.params.items() for item in pinned.items()))
    # Along an axis such as `method`, cells use settings that the anchor lacks. The next best trial gives those.
    values = {name: _middle(dimension) for name, dimension in space.dimensions.items()}
    for params in (*(trial.params for trial in reversed(trials)), anchor.params, pinned):
        values |= params
    xs, ys = (grids.get(name) or grid_over(space.dimensions[name]) for name in (x, y))
    runs = runs_of(FillPlan(x, y, xs, ys, anchor.number, values, pinned, [0]), space)
    used = {name for run in runs for name in run} - {x, y, "seed"}
    if not runs or not pinned.keys() <= used:
        raise InputError(
            f"No run can use {x}, {y} and all that --where names together. Change or drop --where."
        )
    xs, ys = (
        [one for one in grid if any(run[name] == one for run in runs)] for name, grid in ((x, xs), (y, ys))
    )
    return FillPlan(x, y, xs, ys, anchor.number, {k: v for k, v in values.items() if k in used}, pinned, [])


def _best_first(study: Study) -> list[Trial]:
    """The COMPLETE trials, and then the others that have scores: the furthest trained first, and of those the best."""
    spec = study.spec
    partial = [
        replace(trial, state="COMPLETE")
        for trial in study.trials
        if trial.state not in ("COMPLETE", "FAIL") and trial.metrics.keys() >= set(spec.scores)
    ]
    furthest = sorted(ranked(partial, spec.selection), key=lambda trial: -trial.epochs)
    return ranked(study.trials, spec.selection) + furthest


def _pinned(study: Study, axes: tuple[str, str], where: Mapping[str, Any]) -> Params:
    space, pinned = study.spec.search_space, {}
    for name, written in where.items():
        if name in (*axes, "seed"):
            raise InputError(f"--where {name}: a filled map varies it. Drop the condition.")
        try:
            value = space.tidied({name: space.table.setting(name).parse(written)})[name]
        except ValueError as error:
            raise InputError(f"--where {name}: {error}") from None
        if name not in space.dimensions:
            if value != space.fixed[name]:
                raise InputError(
                    f"--where {name}: the study keeps it at {space.fixed[name]}. Fork the study."
                )
        elif value in space.dimensions[name]:
            pinned[name] = value
        else:
            raise InputError(
                f"--where {name}={written} is outside the study's {space.dimensions[name].spell()}."
            )
    return pinned


def _cell(space: Space, values: Params) -> Params:
    # A plan holds nothing for the seed, nor for the settings of cells that it leaves out.
    return space.draw(lambda name, _: values.get(name, ""))


def _middle(dimension: Dimension) -> Value:
    values = grid_over(dimension)
    return values[(len(values) - 1) // 2]


def _digits(points: list[float]) -> int:
    return max(len(Decimal(f"{point:.8g}").normalize().as_tuple().digits) for point in points[1:-1])


def _rounded(points: list[float]) -> list[float]:
    """The inner points, to as few digits as move none by more than a fifth of the way to its neighbour."""
    if _digits(points) <= _MOST_ROUND_DIGITS:
        return points
    for digits in range(2, 12):
        short = [points[0], *(float(f"{point:.{digits}g}") for point in points[1:-1]), points[-1]]
        if all(abs(short[i] - points[i]) <= (points[i] - points[i - 1]) / 5 for i in range(1, len(points))):
            return short
    return points


def _allowed(span: Range, point: float) -> Value:
    if (values := span.values) is None:
        return min(max(point, span.low), span.high)
    return values[min(max(round((point - span.low) / (span.step or 1)), 0), len(values) - 1)]
