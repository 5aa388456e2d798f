"""The schema of a study file."""

import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ans_tune.data.dataset import BUILT_IN
from ans_tune.errors import suggest
from ans_tune.jobs import Params
from ans_tune.spec.settings import METHODS, SETTINGS, SGD_LEARNING_RATE
from ans_tune.spec.space import Space, parse_dimension

MAXIMISED = frozenset({"accuracy"})
MOST_TRIALS = 1_000_000
MOST_EPOCHS = 100_000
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


def _seconds(written: object) -> float:
    match = re.fullmatch(r"((?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?) ?([smhd]?)", str(written).lower())
    if not match:
        raise ValueError(f"{written!r:.60} is not a length of time. Write it like 90s, 15m, 2h or 1d.")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]


def _name(name: str) -> str:
    if not 0 < len(name) <= 200 or not name.isprintable() or name != name.strip() or name.startswith("-"):
        raise ValueError("a name has 1 to 200 printable characters, no space at its ends and no leading '-'.")
    return name


def _pack(written: object) -> object:
    if written != "auto" and not (type(written) is int and 1 <= written <= 1024):
        raise ValueError(f"{written!r:.60} is not allowed. Give auto, or a whole number from 1 to 1024.")
    return written


_any_case = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
Metric = Annotated[Literal["accuracy", "ece", "nll", "brier"], _any_case]
Seconds = Annotated[float, BeforeValidator(_seconds)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataSpec(_Section):
    """A built-in data set by `name`, or a folder by `path`."""

    name: str | None = None
    path: str | None = None
    validation: float = Field(0.2, gt=0, lt=1)
    limit: int | None = Field(None, ge=10)

    @model_validator(mode="before")
    @classmethod
    def _from_word(cls, written: Any) -> Any:
        if isinstance(written, str):
            return {"name" if built_in_name(written) else "path": written}
        return written

    @field_validator("name")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        if name is not None and not built_in_name(name):
            raise ValueError(f"'{name}' is not a built-in data set. {suggest(name, BUILT_IN)}")
        return name and built_in_name(name)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.name) == bool(self.path):
            raise ValueError("give either `name` (a built-in data set) or `path` (a folder).")
        return self


def built_in_name(word: str) -> str | None:
    """The built-in data set that `word` spells, as in CIFAR-10 or fashion_mnist."""
    plain = re.sub("[-_ ]", "", word.lower())
    return next((name for name in BUILT_IN if name.replace("-", "") == plain), None)


class Pruning(_Section):
    first_epoch: int = Field(3, ge=1, le=MOST_EPOCHS)
    factor: int = Field(3, ge=2, le=100)
    rule: Annotated[Literal["forecast", "overconfidence", "pareto"], _any_case] = "forecast"


class Selection(_Section):
    """Which COMPLETE trial is the best. With no goal, it is the one with the least error + ECE."""

    maximize: Annotated[Literal["accuracy"], _any_case] | None = None
    minimize: Annotated[Literal["ece", "nll", "brier"], _any_case] | None = None
    max_ece: Share | None = None
    min_accuracy: Share | None = None

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.maximize and self.minimize:
            raise ValueError("give `maximize` or `minimize`, not both.")
        return self


class StudySpec(_Section):
    """A study file, validated whole. docs/study-file.md describes every key."""

    name: Annotated[str, AfterValidator(_name)]
    data: DataSpec
    model: Annotated[Literal["mlp", "cnn", "resnet50"], _any_case] = "mlp"
    objectives: list[Metric] = Field(["accuracy", "ece"], min_length=1)
    search: Annotated[Literal["tpe", "random", "grid", "nsga2", "gp"], _any_case] = "tpe"
    trials: int | None = Field(None, ge=1, le=MOST_TRIALS)
    epochs: int = Field(27, ge=1, le=MOST_EPOCHS)
    pruning: Pruning | None = Field(True, validate_default=True)
    select: Selection = Selection()
    seed: int = Field(0, ge=0, lt=2**32)
    precision: Annotated[Literal["auto", "float32", "float64"], _any_case] = "auto"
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
    def _grids_are_not_pruned(cls, written: Any) -> Any:
        is_grid = isinstance(written, dict) and str(written.get("search")).lower() == "grid"
        return {"pruning": False} | written if is_grid else written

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
        space = {}
        for name, value in written.items():
            try:
                space[name] = parse_dimension(name, value).spell()
            except ValueError as error:
                raise SettingError(name, str(error)) from None
        if info.data.get("search", "grid") != "grid" and isinstance(space.get("seed"), list | dict):
            raise SettingError("seed", "a sampler must not optimise the seed. Repeats need `search: grid`.")
        named = [method for method in METHODS if any(name.startswith(f"{method}.") for name in space)]
        if named and "method" not in space:
            space["method"] = parse_dimension("method", named).spell()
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

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copied = super().model_copy(update=update, deep=deep)
        # pydantic copies cached properties too, and this one may not fit the updated keys.
        vars(copied).pop("search_space", None)
        return copied

    @cached_property
    def search_space(self) -> Space:
        fixed = {name: setting.default for name, setting in SETTINGS.items()} | {"seed": self.seed}
        if self.space.get("optimizer") == "sgd":
            fixed["lr"] = SGD_LEARNING_RATE
        fixed |= self.defaults
        return Space(self.space, {name: value for name, value in fixed.items() if name not in self.space})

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

    def budget(self, trials: int | None = None) -> int:
        """The study's total: `trials`, else the file's, and never more than the space holds."""
        wanted = trials or self.trials or (MOST_TRIALS if self.search == "grid" else 60)
        return int(min(wanted, self.search_space.size()))

    def document(self) -> dict[str, Any]:
        """A study file that gives this study, with every key written out."""
        return self.model_dump(exclude_none=True) | ({} if self.pruning else {"pruning": False})


# Keys that say how to run a study. Changing them leaves its finished trials comparable.
OPERATIONAL_KEYS = (
    "trials",
    "time_limit",
    "trial_time_limit",
    "checkpoint_every",
    "keep_weights",
    "pack",
    "gpus_per_worker",
    "wait_for_workers",
)
