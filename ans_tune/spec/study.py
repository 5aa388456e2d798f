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
    ValidationInfo,
    field_validator,
    model_validator,
)

from ans_tune.catalog.backbones import BACKBONES, backbone_of, is_own
from ans_tune.catalog.encoders import is_pretrained
from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.methods import METHODS
from ans_tune.catalog.metrics import ALL_SCORES, MAXIMISED, SCORES, Metric, metric_named
from ans_tune.catalog.plugins import Declaration, installed
from ans_tune.catalog.settings import SETTINGS, SGD_LEARNING_RATE
from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, suggest
from ans_tune.jobs import Params
from ans_tune.spec.sections import (
    ANY_CASE,
    MOST_EPOCHS,
    DataSpec,
    Objective,
    Pruning,
    Section,
    Selection,
    Share,
)
from ans_tune.spec.space import Space, parse_dimension
from ans_tune.spec.study_settings import StudySettings

MOST_TRIALS = 1_000_000
DEFAULT_SPACE: dict[str, Any] = {
    "method": list(METHODS),
    "lr": {"low": 1e-4, "high": 1e-1, "log": True},
    "optimizer": "adamw",
    "batch_size": 64,
    "width": [32, 64, 128],
    "layers": 3,
    "dropout.rate": {"low": 0.1, "high": 0.6},
    "ans.alpha": [0.5, 1, 2],
    "ans.beta": [0.5, 1, 2],
    "depth.alpha": {"low": 0.5, "high": 8, "log": True},
    "depth.beta": {"low": 0.5, "high": 8, "log": True},
    "depth.truncation": [5, 10, 25],
}


class SettingError(ValueError):
    """A problem with one setting of `space`, which `name` lets the reader point to."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def parse_seconds(written: object) -> float:
    match = re.fullmatch(r"((?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?) ?([smhd]?)", str(written).lower())
    if not match:
        raise ValueError(f"{written!r:.60} is not a length of time. Write it like 90s, 15m, 2h or 1d.")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]


def valid_name(name: str) -> str:
    if not 0 < len(name) <= 200 or not name.isprintable() or name != name.strip() or name.startswith("-"):
        raise ValueError("a name has 1 to 200 printable characters, no space at its ends and no leading '-'.")
    return name


def _model(written: str) -> str:
    if written.lower() in BACKBONES:
        return written.lower()
    if is_pretrained(written):
        return written
    if ":" not in written:
        raise ValueError(
            f"{written!r:.60} is not allowed. {suggest(written, BACKBONES)} Your own is my_module:build. A "
            "pretrained one is like timm/resnet18.a1_in1k."
        )
    if (
        written.count(":") > 1
        or ".py:" in written
        or not all(map(str.isidentifier, re.split("[.:]", written)))
    ):
        raise ValueError(
            f"{written!r:.60} is not allowed. Name a module and a function in it, as in my_module:build."
        )
    return written


def _pack(written: object) -> object:
    if written != "auto" and not (type(written) is int and 1 <= written <= 1024):
        raise ValueError(f"{written!r:.60} is not allowed. Give auto, or a whole number from 1 to 1024.")
    return written


Seconds = Annotated[float, BeforeValidator(parse_seconds)]


class StudySpec(Section):
    """A study file, validated whole. docs/study-file.md describes every key."""

    name: Annotated[str, AfterValidator(valid_name)]
    data: DataSpec
    task: Annotated[Task, ANY_CASE] | None = None
    model: Annotated[str, AfterValidator(_model)] = "mlp"
    model_folder: str | None = None
    objectives: list[Objective] = Field(["accuracy", "ece"], min_length=1)
    search: Annotated[Literal["tpe", "random", "grid", "nsga2", "gp", "forest"], ANY_CASE] = "forest"
    equal_budget: bool = False
    trials: int | None = Field(None, ge=1, le=MOST_TRIALS)
    epochs: int = Field(27, ge=1, le=MOST_EPOCHS)
    pruning: Pruning | None = Field(True, validate_default=True)
    select: Selection = Selection()
    seed: int = Field(0, ge=0, lt=2**32)
    precision: Annotated[Literal["auto", "float32", "float64"], ANY_CASE] = "auto"
    plugins: dict[str, Declaration] = Field({}, exclude=True)
    """The settings that each plugin method declares. They are stored, so that reading a study imports none."""
    space: dict[str, Any] = Field(DEFAULT_SPACE, validate_default=True)

    time_limit: Annotated[Seconds, Field(gt=0)] | None = None
    trial_time_limit: Annotated[Seconds, Field(gt=0)] | None = None
    checkpoint_every: Seconds = 10.0
    keep_weights: int = Field(20, ge=1)
    pack: Annotated[Any, AfterValidator(_pack)] = "auto"
    gpus_per_worker: Share | None = None
    wait_for_workers: Seconds = 0.0

    defaults: Params = Field({}, exclude=True)
    """The defaults when the study was made. They are stored, so a later release cannot change its trials."""

    @model_validator(mode="before")
    @classmethod
    def _comparisons_are_not_pruned(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        is_sequence = isinstance(data := written.get("data"), dict) and data.get("tasks")
        compares = str(written.get("search")).lower() == "grid" or written.get("equal_budget") or is_sequence
        return {"pruning": False} | written if compares else written

    @model_validator(mode="before")
    @classmethod
    def _objectives_follow_the_task(cls, written: Any) -> Any:
        regresses = isinstance(written, dict) and str(written.get("task")).lower() == "regression"
        return {"objectives": list(SCORES["regression"][:2])} | written if regresses else written

    @field_validator("pruning", mode="before")
    @classmethod
    def _switch(cls, written: Any) -> Any:
        if isinstance(written, bool):
            return {} if written else None
        if not isinstance(written, dict | Pruning | None):
            allowed = "true, false or {first_epoch: 3, factor: 3}"
            raise ValueError(f"{written!r:.60} is not allowed. Give {allowed}.")
        return written

    @field_validator("objectives")
    @classmethod
    def _distinct(cls, objectives: list[str]) -> list[str]:
        if len(set(objectives)) < len(objectives):
            raise ValueError("an objective is named twice. Remove the repeat.")
        return objectives

    @field_validator("space")
    @classmethod
    def _valid_space(cls, written: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        named = [
            one
            for one in (*METHODS, *CLASSICAL, *installed())
            if any(name.startswith(f"{one}.") for name in written)
        ]
        if named and "method" not in written:
            written = written | {"method": named}
        space, name = {}, "method"
        try:
            table = StudySettings(written, info.data.get("plugins", {}))
            for name, value in written.items():
                space[name] = parse_dimension(name, value, table).spell()
                table.require_use(name, info.data.get("model"))
        except ValueError as error:
            raise SettingError(name, str(error)) from None
        if info.data.get("search", "grid") != "grid" and isinstance(space.get("seed"), list | dict):
            raise SettingError("seed", "a sampler must not optimise the seed. Repeats need `search: grid`.")
        return space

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

    @model_validator(mode="after")
    def _one_task(self) -> Self:
        if len(self._tasks_named()) > 1:
            scores = "; ".join(f"{task} has {', '.join(names)}" for task, names in ALL_SCORES.items())
            raise ValueError(f"`task`, `objectives` and `select` must agree on the task: {scores}.")
        return self

    @model_validator(mode="after")
    def _equal_shares(self) -> Self:
        if (tasks := self.data.tasks or 1) > 1 and self.epochs % tasks:
            raise ValueError(f"the {tasks} tasks share the epochs equally. Give a multiple of {tasks}.")
        if self.data.task_kind and tasks == 1:
            raise ValueError("`data.task_kind` needs `data.tasks`, the number of tasks.")
        if self.equal_budget and (self.search == "grid" or self.pruning):
            raise ValueError("`equal_budget` needs `pruning: false`, and a search other than `grid`.")
        return self

    def _scores_named(self) -> set[str | None]:
        given = self.objectives if "objectives" in self.model_fields_set else []
        return {*given, self.select.maximize, self.select.minimize, *self.select.caps}

    def _tasks_named(self) -> set[Task]:
        scores = self._scores_named()
        return {task for task, names in ALL_SCORES.items() if scores & set(names) or task == self.task}

    @property
    def named_task(self) -> Task | None:
        """The task, if the study states it or one of its scores. Otherwise the data decide."""
        return next(iter(self._tasks_named()), None)

    def for_task(self, task: Task | None) -> Self:
        """The study with its task and its objectives written out."""
        if not task:
            return self
        if self.named_task not in (None, task):
            raise InputError(f"The study is one of {self.named_task}, and its data are for {task}.")
        objectives = self.objectives if "objectives" in self.model_fields_set else list(SCORES[task][:2])
        return self.model_copy(update={"task": task, "objectives": objectives})

    @property
    def scores(self) -> tuple[str, ...]:
        """The task's usual ones, and then any other that the study names."""
        task, named = self.named_task or "classification", self._scores_named()
        return SCORES[task] + tuple(name for name in ALL_SCORES[task] if name in named - {*SCORES[task]})

    @property
    def headline(self) -> tuple[str, ...]:
        """The scores that a summary shows."""
        return self.scores[:2]

    def method_of(self, params: Params) -> str:
        """Empty for a trial that has not drawn its settings."""
        return str(params.get("method") or self.search_space.fixed.get("method", ""))

    def metric(self, name: str) -> Metric:
        return metric_named(name)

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
        selection = self._with_goal().model_copy()
        selection._repeats_all = self.search == "grid" and self.seed_count > 1
        return selection

    def _with_goal(self) -> Selection:
        """Without a `select`, a lone objective is the goal."""
        if len(self.objectives) > 1 or self.select != Selection():
            return self.select
        (goal,) = self.objectives
        return Selection(maximize=goal) if goal in MAXIMISED else Selection(minimize=goal)

    @property
    def least_epochs(self) -> int:
        """Of a COMPLETE trial."""
        return self.epochs

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copied = super().model_copy(update=update, deep=deep)
        # pydantic copies cached properties too, and this one may not fit the updated keys.
        vars(copied).pop("search_space", None)
        return copied

    @cached_property
    def search_space(self) -> Space:
        table = StudySettings(self.space, self.plugins)
        known = SETTINGS | table.declared
        fixed = {name: one.unstated if self.defaults else one.default for name, one in known.items()}
        fixed |= backbone_of(self.model).defaults
        fixed["seed"] = self.seed
        if self.space.get("optimizer") == "sgd":
            fixed["lr"] = SGD_LEARNING_RATE
        fixed |= self.defaults
        fixed = {name: value for name, value in fixed.items() if name not in self.space}
        return Space(self.space, fixed, table, off=dict.fromkeys(table.baselines_as_methods, 0.0))

    @property
    def plugin_methods(self) -> list[str]:
        return table.plugins if isinstance(table := self.search_space.table, StudySettings) else []

    @property
    def own_code(self) -> list[str]:
        """All that training imports from outside this package."""
        return [*[self.model] * is_own(self.model), *self.plugin_methods]

    @property
    def encoders(self) -> list[str]:
        """The pretrained networks that it loads."""
        return [*[self.model] * is_pretrained(self.model), *filter(None, [self.data.named_encoder])]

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
        wanted = trials or self.trials or (MOST_TRIALS if self.search == "grid" else 60)
        return int(min(wanted, self.search_space.size()))

    def document(self) -> dict[str, Any]:
        """A study file that gives this study, with every key written out."""
        undecided = set() if self.task or "objectives" in self.model_fields_set else {"objectives"}
        return self.model_dump(exclude_none=True, exclude=undecided) | (
            {} if self.pruning else {"pruning": False}
        )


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
    "wait_for_workers",
)
