"""What `auto` is asked for. Errors name the flags."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ans_tune.catalog.costs import Costs, GivenCosts
from ans_tune.catalog.families import FAMILIES
from ans_tune.catalog.metrics import MAXIMISED, METRICS, MINIMISED, SCORES
from ans_tune.errors import InputError, suggest
from ans_tune.spec.reader import read_study
from ans_tune.spec.sections import COLUMN_KEYS
from ans_tune.spec.study import StudySpec
from ans_tune.tables.files.file_kinds import bare_name

Names = str | Iterable[str] | None
_DATA_KEYS = ("target", "positive", "encoder", *COLUMN_KEYS)
_LEAST_SECONDS = 10


@dataclass(frozen=True)
class AutoRequest:
    """The `study` holds the name, the data, the task, the metric, the seed and the time. A plan adds the rest."""

    study: StudySpec
    families: tuple[str, ...] = FAMILIES
    onnx: bool = False
    cost: Costs | None = None

    @classmethod
    def read(
        cls,
        data: Any,
        *,
        time: str | float,
        families: Names = None,
        onnx: bool = False,
        cost: GivenCosts = None,
        **keys: Any,
    ) -> Self:
        """From the arguments of `auto` that say what is wanted, and not where it runs."""
        return cls(
            _read_study(data, time_limit=time, **keys), _read_families(families), onnx, Costs.read(cost)
        )

    @property
    def seconds(self) -> float:
        return self.study.time_limit or 0

    def arguments(self) -> dict[str, Any]:
        """What `read` makes this request from, in plain JSON. Those that are empty are left out."""
        study = self.study
        arguments = study.data.model_dump(include=set(_DATA_KEYS)) | {
            "data": study.data.name or study.data.path,
            "name": study.name,
            "task": study.task,
            "metric": study.select.maximize or study.select.minimize,
            "families": None if self.families == FAMILIES else list(self.families),
            "cost": self.cost and str(self.cost),
        }
        stated = {key: value for key, value in arguments.items() if value}
        return stated | {"time": self.seconds, "seed": study.seed, "onnx": self.onnx}


def read_seconds(time: str | float) -> float:
    """As `auto` reads its time, whatever the data."""
    return _read_study("digits", time_limit=time).time_limit or 0


def _read_study(data: Any, *, name: str | None = None, metric: str | None = None, **keys: Any) -> StudySpec:
    """It is named after its data."""
    columns = {key: keys.pop(key, None) for key in _DATA_KEYS}
    columns |= {key: _listed(columns[key]) for key in ("drop", "categorical", "text")}
    columns["positive"] = None if columns["positive"] is None else str(columns["positive"])
    goal = _goal_keys(metric, keys.get("task"))
    stated = {f"data.{key}": one for key, one in columns.items() if one}

    def option_for(path: tuple[Any, ...]) -> str:
        key = ".".join(map(str, path[:2]))
        if key in stated:
            return f"--{path[1].replace('_', '-')}"
        return (
            "--time"
            if key == "time_limit"
            else f"DATA{key[4:]}"
            if path[:1] in ((), ("data",))
            else f"--{key}"
        )

    spec = read_study({"data": data} | keys | goal, stated, option_for=option_for)
    name = name or spec.data.name or bare_name(Path(spec.data.path or "")).strip(" -")[:200] or "auto"
    # The first reading knows which keys of `data` were stated.
    spec = read_study(spec.document() | {"name": name}, option_for=option_for).model_copy(
        update={"data": spec.data}
    )
    if not _LEAST_SECONDS <= (spec.time_limit or 0) <= 1e8:
        raise InputError(
            f"--time must be at least {_LEAST_SECONDS}s, since workers take a while to start, and finite."
        )
    return spec


def _goal_keys(metric: str | None, task: str | None) -> dict[str, Any]:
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


def _read_families(families: Names) -> tuple[str, ...]:
    """In their usual order, and all of them if none is named."""
    words = [
        word.strip().lower() for one in _listed(families) for word in str(one).split(",") if word.strip()
    ]
    if unknown := [word for word in words if word not in FAMILIES]:
        raise InputError(f"--families has no '{unknown[0]}'. Give some of {', '.join(FAMILIES)}.")
    return tuple(family for family in FAMILIES if family in words) or FAMILIES


def _listed(names: Names) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
