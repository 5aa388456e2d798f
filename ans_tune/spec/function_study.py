"""The schema of a study whose trials are calls of a user's function."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, field_validator, model_validator

from ans_tune.catalog.metrics import METRICS, Metric, metric_named
from ans_tune.catalog.tasks import Task
from ans_tune.errors import suggest
from ans_tune.jobs import Params
from ans_tune.spec.own_settings import OwnSettings
from ans_tune.spec.sections import DataSpec, Selection
from ans_tune.spec.space import Space
from ans_tune.spec.study import StudySpec

NO_METHOD = "function"
"""Stands for the method of all a function's trials. A setting named `method` is one like any other."""
BUILT_IN_KEYS = ("data", "task", "model", "model_folder", "equal_budget", "precision")
_BETTER: dict[str, Literal["higher", "lower"]] = {"maximize": "higher", "minimize": "lower"}
_MOST_OBJECTIVES = 8


def _reference(written: str) -> str:
    module, _, name = written.partition(":")
    parts = [*module.split("."), *name.split(".")]
    if module.endswith(".py") or not all(part.strip("<>").isidentifier() for part in parts):
        raise ValueError(
            f"{written!r:.60} is not allowed. Name a module and a function in it, as in my_module:train."
        )
    return written


class OwnSelection(Selection):
    """Which COMPLETE trial is the best. The goal may be any metric that the function reports."""

    maximize: str | None = Field(default=None, min_length=1)
    minimize: str | None = Field(default=None, min_length=1)
    _tie_breakers: Mapping[str, int] = PrivateAttr({})

    @property
    def tie_breakers(self) -> Mapping[str, int]:
        return self._tie_breakers


class FunctionSpec(StudySpec):
    """A study with `function` in place of `data` and `model`. docs/functions.md describes it.

    The function is held as `model`, since it is found, moved and fingerprinted as a user's network is.
    """

    data: DataSpec = DataSpec.model_construct()
    model: Annotated[str, AfterValidator(_reference)] = Field(alias="function")
    model_folder: str | None = Field(None, alias="function_folder")
    objectives: list[str] = Field(["accuracy", "ece"], min_length=1)
    select: OwnSelection = OwnSelection()
    space: dict[str, Any] = Field({}, validate_default=True)
    directions: dict[str, str] = Field({}, exclude=True)
    """Of each objective, taken from how `objectives` is written."""

    @model_validator(mode="before")
    @classmethod
    def _take_directions(cls, written: Any) -> Any:
        objectives = written.get("objectives", ["accuracy", "ece"])
        if isinstance(objectives, dict):
            directions = {str(name): str(direction).lower() for name, direction in objectives.items()}
            return written | {"objectives": list(objectives), "directions": directions}
        known = {
            name: "maximize" if metric.better == "higher" else "minimize"
            for name, metric in METRICS.items()
            if metric.better and isinstance(objectives, list) and name in objectives
        }
        return written | {"directions": known}

    @field_validator("space")
    @classmethod
    def _valid_space(cls, written: dict[str, Any]) -> dict[str, Any]:  # type: ignore[override]
        return OwnSettings(written).spell()

    @model_validator(mode="after")
    def _one_task(self) -> Self:
        """A function may report the scores of any task, or of none."""
        if len(self.objectives) > _MOST_OBJECTIVES:
            raise ValueError(
                f"objectives: there are {len(self.objectives)}, and a study takes at most {_MOST_OBJECTIVES}. Keep "
                "those to optimise. Every other metric that the function reports is still recorded."
            )
        for name in self.objectives:
            if name == "epoch" or not name.isprintable() or not 0 < len(name) <= 100:
                raise ValueError(f"objectives: {name!r:.60} cannot name an objective. Choose another name.")
            if name not in self.directions:
                raise ValueError(
                    f"objectives: say which way is better, as in objectives: {{{name}: maximize}}."
                )
            if (direction := self.directions[name]) not in _BETTER:
                raise ValueError(
                    f"objectives.{name}: {direction!r:.60} is not allowed. {suggest(direction, _BETTER)}"
                )
        if self.pruning and self.pruning.rule == "overconfidence":
            raise ValueError(
                "pruning.rule: `overconfidence` is for the built-in loop. Use gap, forecast or pareto."
            )
        return self

    @property
    def named_task(self) -> None:
        return None

    def for_task(self, task: Task | None) -> Self:
        return self

    @property
    def is_accuracy_and_ece(self) -> bool:
        return self.directions == {"accuracy": "maximize", "ece": "minimize"}

    @property
    def scores(self) -> tuple[str, ...]:
        """The objectives, and any other metric that chooses the best trial."""
        chosen_by = filter(None, [self.select.maximize, self.select.minimize, *self.select.caps])
        return tuple(dict.fromkeys([*self.objectives, *chosen_by]))

    @property
    def headline(self) -> tuple[str, ...]:
        return tuple(self.objectives)

    @property
    def least_epochs(self) -> int:
        return 1

    def method_of(self, params: Params) -> str:
        return NO_METHOD

    def metric(self, name: str) -> Metric:
        directions = {self.select.maximize: "maximize", self.select.minimize: "minimize"} | self.directions
        usual = metric_named(name)
        return usual._replace(better=_BETTER[directions[name]]) if name in directions else usual

    def _with_goal(self) -> Selection:
        """Unless `select` names a goal, it is the first objective, or the least error + ECE."""
        select, first = self.select, self.objectives[0]
        has_goal = select.maximize or select.minimize or self.is_accuracy_and_ece
        selection = select.model_copy(update={} if has_goal else {self.directions[first]: first})
        selection._tie_breakers = {} if self.is_accuracy_and_ece else self.signs
        return selection

    @cached_property
    def search_space(self) -> Space:
        table = OwnSettings(self.space)
        return Space(table.domains, {} if "seed" in self.space else {"seed": self.seed}, table)

    def document(self) -> dict[str, Any]:
        keys = self.model_dump(
            by_alias=True, exclude_none=True, exclude={*BUILT_IN_KEYS} - {"model", "model_folder"}
        )
        objectives = {name: self.directions[name] for name in self.objectives}
        return keys | {"objectives": objectives} | ({} if self.pruning else {"pruning": False})


def spec_class(document: Mapping[str, Any]) -> type[StudySpec]:
    return FunctionSpec if "function" in document else StudySpec
