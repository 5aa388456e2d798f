"""The sections of a study file that are mappings of their own: `data`, `pruning` and `select`."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from ans_tune.catalog.encoders import NO_ENCODER, full_name
from ans_tune.catalog.metrics import MAXIMISED, MINIMISED
from ans_tune.errors import suggest
from ans_tune.limits import LARGEST_SIDE
from ans_tune.sources.dataset import BUILT_IN
from ans_tune.spec.constraints import Bound, Constraints, joined

MOST_EPOCHS = 100_000
MOST_FOLDS = 20
COLUMN_KEYS = ("order_by", "group", "weights", "drop", "categorical", "text")

ANY_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
if TYPE_CHECKING:
    _Maximised = str
    _Minimised = str
    _Score = str
else:
    _Maximised, _Minimised, _Score = Literal[MAXIMISED], Literal[MINIMISED], Literal[MAXIMISED + MINIMISED]
Objective = Annotated[_Score, ANY_CASE]
Share = Annotated[float, Field(ge=0, le=1)]
# YAML reads the name 2024 as a number.
ColumnName = Annotated[
    str, Field(min_length=1), BeforeValidator(lambda one: str(one) if type(one) is int else one)
]


class SettingError(ValueError):
    """A problem with one setting of `space`, which `name` lets the reader point to."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataSpec(Section):
    """A built-in data set by `name`, or a file or folder by `path`."""

    name: str | None = None
    path: str | None = None
    target: str | None = None
    positive: (
        Annotated[
            str,
            Field(min_length=1),
            BeforeValidator(lambda one: str(one) if type(one) in (int, float, bool) else one),
        ]
        | None
    ) = None
    image_size: int | None = Field(None, ge=1, le=LARGEST_SIDE)
    validation: float = Field(0.2, gt=0, lt=1)
    test: float = Field(0.2, ge=0, lt=1)
    folds: int | None = Field(None, ge=2, le=MOST_FOLDS)
    order_by: ColumnName | None = None
    group: ColumnName | None = None
    weights: ColumnName | None = None
    drop: list[ColumnName] | None = None
    categorical: list[ColumnName] | None = None
    text: list[ColumnName] | None = None
    encoder: Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(full_name)] | None = None
    limit: int | None = Field(None, ge=10)
    split: int | None = Field(None, ge=0, le=10_000)
    tasks: int | None = Field(None, ge=2, le=100)
    task_kind: Annotated[Literal["permuted", "classes"], ANY_CASE] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_word(cls, written: Any) -> Any:
        if isinstance(written, str):
            return {"name" if built_in_name(written) else "path": written}
        return written

    @field_validator("drop", "categorical", "text", mode="before")
    @classmethod
    def _one_or_several(cls, written: Any) -> Any:
        return None if written == [] else [written] if type(written) in (str, int) else written

    @field_validator("name")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        if name is not None and not built_in_name(name):
            raise ValueError(f"{name!r} is not a built-in data set. {suggest(name, BUILT_IN)}")
        return name and built_in_name(name)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.name) == bool(self.path):
            raise ValueError("give either `name` (a built-in data set) or `path` (a file or a folder).")
        return self

    @model_validator(mode="after")
    def _plain_tasks(self) -> Self:
        if self.tasks and (self.folds or self.order_by or self.group or self.weights):
            raise ValueError("`tasks` cannot be combined with `folds`, `order_by`, `group` or `weights`.")
        if self.tasks and self.named_encoder:
            raise ValueError("`tasks` cannot be combined with an `encoder`.")
        return self

    @property
    def named_encoder(self) -> str | None:
        return None if self.encoder == NO_ENCODER else self.encoder

    @property
    def splitting(self) -> dict[str, Any]:
        """The keys that say how rows that have been read are split and encoded."""
        return self.model_dump(include={"validation", "test", "limit", "folds", *COLUMN_KEYS})


def built_in_name(word: str) -> str | None:
    """The built-in data set that `word` spells, as in CIFAR-10 or fashion_mnist."""
    plain = re.sub("[-_ ]", "", word.lower())
    return next((name for name in BUILT_IN if name.replace("-", "") == plain), None)


class Pruning(Section):
    first_epoch: int = Field(3, ge=1, le=MOST_EPOCHS)
    factor: int = Field(3, ge=2, le=100)
    rule: Annotated[Literal["gap", "forecast", "overconfidence", "pareto"], ANY_CASE] = "gap"
    scheduler: Annotated[Literal["promotion", "halving"], ANY_CASE] = "promotion"


class Selection(Section):
    """Which COMPLETE trial is the best. With no goal: the least error + ECE, or the highest log-likelihood."""

    maximize: Annotated[_Maximised, ANY_CASE] | None = None
    minimize: Annotated[_Minimised, ANY_CASE] | None = None
    max_ece: Share | None = None
    min_accuracy: Share | None = None
    max_calibration_error: Share | None = None
    _repeats_all: bool = PrivateAttr(False)
    _tie_breakers: Mapping[str, int] = PrivateAttr({})
    _constraints: Constraints = PrivateAttr({})

    @property
    def repeats_all(self) -> bool:
        """Whether every setting is to run on the same several seeds."""
        return self._repeats_all

    @property
    def caps(self) -> Constraints:
        """Constraints that only choose the best trial. They leave the search and the front alone."""
        caps = (
            ("ece", "max", self.max_ece),
            ("accuracy", "min", self.min_accuracy),
            ("calibration_error", "max", self.max_calibration_error),
        )
        return {name: Bound.model_validate({end: cap}) for name, end, cap in caps if cap is not None}

    @property
    def constraints(self) -> Constraints:
        """The study's."""
        return self._constraints

    @property
    def bounds(self) -> Constraints:
        """All that the best trial must meet."""
        return joined(self.caps, self.constraints)

    @property
    def metrics(self) -> list[str]:
        """Those that the rule names."""
        return list(filter(None, [self.maximize, self.minimize, *self.caps]))

    @property
    def tie_breakers(self) -> Mapping[str, int]:
        """Metrics with their signs. Without any, a tie goes by the rule for a study that has no goal."""
        return self._tie_breakers

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.maximize and self.minimize:
            raise ValueError("give `maximize` or `minimize`, not both.")
        return self
