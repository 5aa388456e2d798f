"""The schema of a study file."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    SerializeAsAny,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from ans_tune.catalog.metrics import SCORES, Metric
from ans_tune.catalog.plugins import Declaration
from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError
from ans_tune.jobs import Params
from ans_tune.spec.constraints import Bound, joined
from ans_tune.spec.sections import (
    ANY_CASE,
    MOST_EPOCHS,
    DataSpec,
    Objective,
    Pruning,
    Section,
    Selection,
    SettingError,
)
from ans_tune.spec.space import Space
from ans_tune.spec.study_settings import StudySettings
from ans_tune.spec.versus.section import VersusSpec
from ans_tune.spec.versus.space import VersusSpace
from ans_tune.spec.workloads import foreign_keys, workload_of
from ans_tune.spec.workloads.workload import Workload

MOST_TRIALS = 1_000_000


def parse_seconds(written: object) -> float:
    match = re.fullmatch(r"((?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?) ?([smhd]?)", str(written).lower())
    if not match:
        raise ValueError(f"{written!r:.60} is not a length of time. Write it like 90s, 15m, 2h or 1d.")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]


def valid_name(name: str) -> str:
    if not 0 < len(name) <= 200 or not name.isprintable() or name != name.strip() or name.startswith("-"):
        raise ValueError("a name has 1 to 200 printable characters, no space at its ends and no leading '-'.")
    return name


def _pack(written: object) -> object:
    if written != "auto" and not (type(written) is int and 1 <= written <= 1024):
        raise ValueError(f"{written!r:.60} is not allowed. Give auto, or a whole number from 1 to 1024.")
    return written


def _gpus(count: float) -> float:
    if count > 1 and count % 1:
        raise ValueError(
            f"{count:g} is not allowed. Give a share of one GPU, from 0 to 1, or a whole number."
        )
    return count


Seconds = Annotated[float, BeforeValidator(parse_seconds)]
Tracker = Literal["mlflow", "tensorboard", "wandb"]


class StudySpec(Section):
    """A study file, validated whole. docs/study-file.md describes every key."""

    workload: SkipJsonSchema[Workload] = Field(exclude=True)
    """Whatever depends on the kind of trial is asked of it."""
    name: Annotated[str, AfterValidator(valid_name)]
    data: DataSpec
    task: Annotated[Task, ANY_CASE] | None = None
    model: str = "mlp"
    """What the trials train, under whichever key the workload has for it."""
    model_folder: str | None = None
    objectives: list[Objective] = Field(["accuracy", "ece"], min_length=1)
    search: Annotated[Literal["tpe", "random", "grid", "nsga2", "gp", "forest"], ANY_CASE] = "forest"
    equal_budget: bool = False
    trials: int | None = Field(None, ge=1, le=MOST_TRIALS)
    epochs: int = Field(27, ge=1, le=MOST_EPOCHS)
    pruning: Pruning | None = Field(True, validate_default=True)
    select: SerializeAsAny[Selection] = Selection()
    constraints: dict[str, Bound] = Field({}, max_length=100)
    versus: VersusSpec | None = None
    seed: int = Field(0, ge=0, lt=2**32)
    precision: Annotated[Literal["auto", "float32", "float64"], ANY_CASE] = "auto"
    plugins: dict[str, Declaration] = Field({}, exclude=True)
    """The settings that each plugin method declares. They are stored, so that reading a study imports none."""
    space: dict[str, Any]

    time_limit: Annotated[Seconds, Field(gt=0)] | None = None
    trial_time_limit: Annotated[Seconds, Field(gt=0)] | None = None
    checkpoint_every: Seconds = 10.0
    keep_weights: int = Field(20, ge=1)
    pack: Annotated[Any, AfterValidator(_pack)] = "auto"
    gpus_per_worker: Annotated[float, Field(ge=0, le=1024), AfterValidator(_gpus)] | None = None
    cpus_per_worker: int | None = Field(None, ge=1, le=4096)
    wait_for_workers: Seconds = 0.0
    log_to: list[Annotated[Tracker, ANY_CASE]] | None = None

    defaults: Params = Field({}, exclude=True)
    """The defaults when the study was made. They are stored, so a later release cannot change its trials."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _in_the_workloads_form(
        cls, written: Any, usual: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        form = info.data and info.data["workload"].forms.get(info.field_name)
        return form.validate_python(written, strict=True) if form else usual(written)

    @field_validator("pruning", mode="before")
    @classmethod
    def _switch(cls, written: Any) -> Any:
        if isinstance(written, bool):
            return {} if written else None
        if not isinstance(written, dict | Pruning | None):
            allowed = "true, false or {first_epoch: 3, factor: 3}"
            raise ValueError(f"{written!r:.60} is not allowed. Give {allowed}.")
        return written

    @field_validator("constraints", mode="before")
    @classmethod
    def _without_lifted(cls, written: Any) -> Any:
        """`null` lifts a constraint, or all of them."""
        if isinstance(written, dict):
            return {name: bound for name, bound in written.items() if bound is not None}
        if written is not None:
            raise ValueError(f"{written!r:.60} is not allowed. Write it like {{latency_ms: {{max: 5}}}}.")
        return {}

    @field_validator("constraints")
    @classmethod
    def _on_metrics(cls, constraints: dict[str, Bound], info: ValidationInfo) -> dict[str, Bound]:
        for name in constraints:
            if name == "epoch" or not name.isprintable() or not 0 < len(name) <= 100:
                raise ValueError(f"{name!r:.60} cannot name a metric. Choose another name.")
        joined(info.data.get("select", Selection()).caps, constraints)
        return constraints

    @field_validator("log_to", mode="before")
    @classmethod
    def _one_or_several(cls, written: Any) -> Any:
        return [written] if isinstance(written, str) else written

    @field_validator("log_to")
    @classmethod
    def _each_once(cls, trackers: list[Tracker] | None) -> list[Tracker] | None:
        return list(dict.fromkeys(trackers)) if trackers else None

    @field_validator("objectives")
    @classmethod
    def _distinct(cls, objectives: list[str]) -> list[str]:
        if len(set(objectives)) < len(objectives):
            raise ValueError("an objective is named twice. Remove the repeat.")
        return objectives

    @field_validator("space")
    @classmethod
    def _valid_space(cls, written: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        workload: Workload = info.data["workload"]
        return workload.valid_space(written, info.data)

    @model_validator(mode="after")
    def _countable_grid(self) -> Self:
        if self.search != "grid":
            return self
        space = self.search_space
        for name, dimension in space.dimensions.items():
            if dimension.size == math.inf and name not in space.unused():
                raise SettingError(name, "a grid cannot cover a continuous range. Give a list or a `step`.")
        if space.size() > MOST_TRIALS:
            raise ValueError(f"the grid has {space.size():,} cells; the limit is {MOST_TRIALS:,}.")
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _with_workload(cls, written: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(written, dict):
            return validate(written)
        kind = workload_of(written)
        fields = kind.completed(written)
        if str(written.get("search")).lower() == "grid":  # A comparison trains every cell to its end.
            fields = {"pruning": False} | fields
        workload = kind.model_validate({key: fields.pop(key) for key in kind.model_fields if key in fields})
        names = {kind.key_for(name): name for name in cls.model_fields}
        fields = {names.get(key, key): value for key, value in fields.items()}
        spec = validate({**kind.defaults, **fields, "workload": workload})
        spec.model_fields_set.intersection_update(fields)  # The workload's defaults were not stated.
        workload.check(spec)
        if spec.versus:
            spec._check_comparison()
        return spec

    def _check_comparison(self) -> None:
        if self.search != "random" or self.pruning:
            raise ValueError("`versus` needs `search: random` and `pruning: false`.")
        try:
            self.search_space  # noqa: B018 - making it checks the methods and the maps
        except ValueError as error:
            raise ValueError(f"versus: {error}") from None

    @property
    def states_objectives(self) -> bool:
        return "objectives" in self.model_fields_set

    @property
    def named_task(self) -> Task | None:
        """The task, if the study states it or one of its scores. Otherwise the data decide."""
        return self.workload.named_task(self)

    def for_task(self, task: Task | None) -> Self:
        """The study with its task and its objectives written out."""
        if not (task and self.workload.has_data):
            return self
        if self.named_task not in (None, task):
            raise InputError(f"The study is one of {self.named_task}, and its data are for {task}.")
        objectives = self.objectives if self.states_objectives else list(SCORES[task][:2])
        return self.model_copy(update={"task": task, "objectives": objectives})

    @property
    def scores(self) -> tuple[str, ...]:
        return self.workload.scores(self)

    @property
    def headline(self) -> tuple[str, ...]:
        return self.workload.headline(self)

    def method_of(self, params: Params) -> str:
        return self.workload.method_of(self, params)

    def metric(self, name: str) -> Metric:
        return self.workload.metric(self, name)

    @property
    def signs(self) -> dict[str, int]:
        return self.signs_of(self.objectives)

    def signs_of(self, metrics: Iterable[str]) -> dict[str, int]:
        """For each, the factor that makes less better."""
        return {name: -1 if self.metric(name).better == "higher" else 1 for name in metrics}

    @property
    def seed_count(self) -> float:
        """How many seeds a setting may be repeated on."""
        return seeds.size if (seeds := self.search_space.dimensions.get("seed")) else 1

    @property
    def selection(self) -> Selection:
        """The rule for the best trial: `select`, with what it leaves to the rest of the study."""
        selection = self.workload.selection(self).model_copy()
        selection._repeats_all = self.search == "grid" and self.seed_count > 1
        selection._constraints = self.constraints
        return selection

    @property
    def least_epochs(self) -> int:
        return self.workload.least_epochs(self)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copied = super().model_copy(update=update, deep=deep)
        # pydantic copies cached properties too, and this one may not fit the updated keys.
        vars(copied).pop("search_space", None)
        return copied

    @cached_property
    def search_space(self) -> Space:
        plain = self.workload.search_space(self)
        return VersusSpace(plain, self.versus) if self.versus else plain

    @property
    def plugin_methods(self) -> list[str]:
        table = (space.plain if isinstance(space := self.search_space, VersusSpace) else space).table
        return table.plugins if isinstance(table, StudySettings) else []

    @property
    def own_code(self) -> list[str]:
        return self.workload.own_code(self)

    @property
    def encoders(self) -> list[str]:
        return self.workload.encoders(self)

    @property
    def is_stored(self) -> bool:
        return "defaults" in self.model_fields_set

    def to_store(self) -> dict[str, Any]:
        return self.document() | ({"plugins": self.plugins} if self.plugins else {})

    @property
    def rungs(self) -> list[int]:
        """The epochs at which trials may be pruned."""
        if not self.pruning:
            return []
        rungs, rung = [], self.pruning.first_epoch
        while rung < self.epochs:
            rungs.append(rung)
            rung *= self.pruning.factor
        return rungs

    @property
    def promotes(self) -> bool:
        """Whether a trial that was passed over at a rung may yet go on."""
        return bool(self.pruning and self.pruning.scheduler == "promotion" and self.rungs)

    def budget(self, trials: int | None = None) -> int:
        """The study's total: `trials`, else the file's, and never more than the space holds."""
        if self.versus:
            return self.versus.total()
        wanted = trials or self.trials or (MOST_TRIALS if self.search == "grid" else 60)
        return int(min(wanted, self.search_space.size()))

    def document(self, *, exclude_unset: bool = False) -> dict[str, Any]:
        """A study file that gives this study, with every key written out, or only those that were stated."""
        workload, foreign = self.workload, foreign_keys(type(self.workload))
        fields = self.model_dump(exclude_none=True, exclude_unset=exclude_unset)
        if not self.constraints:
            fields.pop("constraints", None)
        keys = {
            key: value for name, value in fields.items() if (key := workload.key_for(name)) not in foreign
        }
        keys |= workload.model_dump(exclude_none=True, exclude_unset=exclude_unset)
        return workload.document(self, keys | ({} if self.pruning else {"pruning": False}))


# Keys that say how to run a study. Changing them leaves its finished trials comparable.
OPERATIONAL_KEYS = (
    "trials",
    "model_folder",
    "time_limit",
    "trial_time_limit",
    "checkpoint_every",
    "keep_weights",
    "pack",
    "gpus_per_worker",
    "cpus_per_worker",
    "wait_for_workers",
    "log_to",
)
