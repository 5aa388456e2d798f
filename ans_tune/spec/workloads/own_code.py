"""What all trials of a user's own training code share: any settings, and any objectives."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, TypeAdapter

from ans_tune.catalog.metrics import METRICS, Metric, metric_named
from ans_tune.errors import suggest
from ans_tune.jobs import Params
from ans_tune.spec.own_settings import OwnSettings
from ans_tune.spec.sections import ANY_CASE, DataSpec, Pruning, Selection
from ans_tune.spec.space import Space
from ans_tune.spec.workloads.workload import Words, Workload

if TYPE_CHECKING:
    from ans_tune.spec.study import StudySpec

NO_METHOD = "function"
"""Stands for the method of all such trials. A setting named `method` is one like any other."""
_BETTER: dict[str, Literal["higher", "lower"]] = {"maximize": "higher", "minimize": "lower"}
_MOST_OBJECTIVES = 8


class OwnSelection(Selection):
    """Which COMPLETE trial is the best. The goal may be any metric that the function reports."""

    maximize: str | None = Field(default=None, min_length=1)
    minimize: str | None = Field(default=None, min_length=1)


class OwnPruning(Pruning):
    """A user's code may hold state that no checkpoint has, so by default it is never paused."""

    scheduler: Annotated[Literal["promotion", "halving"], ANY_CASE] = "halving"
    wait: bool = True
    """Under halving, whether a trial waits at a rung in the same call. Studies from before this key do not."""


def words_for(noun: str, *, same_on_every_seed: str, epochs_if: str) -> Words:
    return Words(
        completed="ran to their end",
        complete_trial="complete trial",
        scores="the scores",
        fingerprinted="code",
        baseline="the study's best",
        same_on_every_seed=same_on_every_seed,
        not_comparable=f"their {noun}s have different goals",
        other_inputs="The code of {others} is not that of {first}. The scores are taken to mean the same.",
        epochs_if=epochs_if,
    )


class OwnCode(Workload):
    forms: ClassVar[Mapping[str, TypeAdapter[Any]]] = {
        "data": TypeAdapter(Any),
        "objectives": TypeAdapter(Annotated[list[str], Field(min_length=1)]),
        "pruning": TypeAdapter(OwnPruning | None),
        "select": TypeAdapter(OwnSelection),
    }
    defaults: ClassVar[Mapping[str, Any]] = {"data": DataSpec.model_construct(), "select": {}, "space": {}}
    reports_itself = True

    directions: dict[str, str] = Field({}, exclude=True)
    """Of each objective, taken from how `objectives` is written."""

    @classmethod
    def completed(cls, written: dict[str, Any]) -> dict[str, Any]:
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

    def valid_space(self, written: dict[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
        return OwnSettings(written).spell()

    def check(self, spec: "StudySpec") -> None:
        if len(spec.objectives) > _MOST_OBJECTIVES:
            raise ValueError(
                f"objectives: there are {len(spec.objectives)}, and a study takes at most {_MOST_OBJECTIVES}. Keep "
                f"those to optimise. Every other metric that the {self.key} reports is still recorded."
            )
        for name in spec.objectives:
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
        if spec.pruning and spec.pruning.rule == "overconfidence":
            raise ValueError(
                "pruning.rule: `overconfidence` is for the built-in loop. Use gap, forecast or pareto."
            )

    def document(self, spec: "StudySpec", keys: dict[str, Any]) -> dict[str, Any]:
        pruning = {"pruning": spec.pruning.model_dump()} if spec.pruning and "pruning" in keys else {}
        return keys | pruning | {"objectives": {name: self.directions[name] for name in spec.objectives}}

    def waits_at_rungs(self, spec: "StudySpec") -> bool:
        return (
            isinstance(spec.pruning, OwnPruning)
            and spec.pruning.wait
            and not spec.promotes
            and bool(spec.rungs)
        )

    def search_space(self, spec: "StudySpec") -> Space:
        table = OwnSettings(spec.space)
        return Space(table.domains, {} if "seed" in spec.space else {"seed": spec.seed}, table)

    def method_of(self, spec: "StudySpec", params: Params) -> str:
        return NO_METHOD

    def scores(self, spec: "StudySpec") -> tuple[str, ...]:
        """The objectives, and any other metric that chooses the best trial."""
        return tuple(dict.fromkeys([*spec.objectives, *spec.select.metrics]))

    def headline(self, spec: "StudySpec") -> tuple[str, ...]:
        return tuple(spec.objectives)

    def metric(self, spec: "StudySpec", name: str) -> Metric:
        directions = {spec.select.maximize: "maximize", spec.select.minimize: "minimize"} | self.directions
        usual = metric_named(name)
        return usual._replace(better=_BETTER[directions[name]]) if name in directions else usual

    def selection(self, spec: "StudySpec") -> Selection:
        """Unless `select` names a goal, it is the first objective, or the least error + ECE."""
        select, first = spec.select, spec.objectives[0]
        is_accuracy_and_ece = self.directions == {"accuracy": "maximize", "ece": "minimize"}
        has_goal = select.maximize or select.minimize or is_accuracy_and_ece
        selection = select.model_copy(update={} if has_goal else {self.directions[first]: first})
        selection._tie_breakers = {} if is_accuracy_and_ece else spec.signs
        return selection

    def own_code(self, spec: "StudySpec") -> list[str]:
        return [spec.model]

    def source(self, spec: "StudySpec") -> str:
        return spec.model
