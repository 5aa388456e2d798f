"""What `auto` is asked for beside its data. Errors name the flags."""

from collections.abc import Iterable, Sequence
from typing import Any

from ans_tune.catalog.families import FAMILIES
from ans_tune.catalog.metrics import MAXIMISED, METRICS, MINIMISED, SCORES
from ans_tune.errors import InputError, suggest
from ans_tune.spec.sections import COLUMN_KEYS
from ans_tune.spec.study import StudySpec

Names = str | Iterable[str] | None


def goal_keys(metric: str | None, task: str | None) -> dict[str, Any]:
    """The `objectives` and the `select` of a study that is after this score."""
    if metric is None:
        return {}
    name = str(metric).strip().lower().replace("-", "_").replace(" ", "_")
    if name not in MAXIMISED + MINIMISED or not (own := METRICS[name].scores):
        raise InputError(f"--metric {metric} is not known. {suggest(name, MAXIMISED + MINIMISED)}")
    if str(task).lower() in SCORES.keys() - {own}:
        raise InputError(f"--metric {name} is for {own}, and --task is {task}. Change one of them.")
    fit, calibration, *_ = SCORES[own]
    return {
        "objectives": [fit if name == calibration else name, calibration],
        "select": {"maximize" if name in MAXIMISED else "minimize": name},
    }


def read_families(families: Names) -> tuple[str, ...]:
    """In their usual order, and all of them if none is named."""
    words = [word.strip().lower() for one in listed(families) for word in str(one).split(",") if word.strip()]
    if unknown := [word for word in words if word not in FAMILIES]:
        raise InputError(f"--families has no '{unknown[0]}'. Give some of {', '.join(FAMILIES)}.")
    return tuple(family for family in FAMILIES if family in words) or FAMILIES


def wishes_of(asked: StudySpec, families: Sequence[str]) -> dict[str, Any]:
    """As `auto`'s arguments. Those not given are left out, so a request from before they existed is the same today."""
    wishes = asked.data.model_dump(include={*COLUMN_KEYS, "encoder"}) | {
        "metric": asked.select.maximize or asked.select.minimize,
        "families": None if tuple(families) == FAMILIES else list(families),
    }
    return {key: wish for key, wish in wishes.items() if wish}


def listed(names: Names) -> list[str]:
    return (
        []
        if names is None
        else list(names)
        if isinstance(names, Iterable) and not isinstance(names, str)
        else [names]
    )
