"""What model.json holds of each column."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt


class _Column(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    name: str


class NumberColumn(_Column):
    """`range` is of the training rows. The marks and `day_first` settle cells that could be read two ways.

    `units` are those that its cells had, with '' for none, and `bounds` their signs. With `percent`, 90% is 0.9.
    `stand_ins` are hashes of the cells that held no value. They and the `range` are None where unrecorded.
    `words` are those of them that have a flag each.
    """

    kind: Literal["number", "date"]
    mean: float
    std: PositiveFloat
    flag_empty: bool
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None
    decimal_mark: Literal[".", ","] | None = None
    thousands_mark: Literal[".", ","] | None = None
    day_first: bool | None = None
    calendar: list[Literal["weekday", "month", "hour"]] = []
    units: list[str] = []
    bounds: list[Literal["<", ">"]] = []
    percent: bool = False
    stand_ins: list[str] | None
    words: list[str] = []


class CategoryColumn(_Column):
    """The `rare` values follow the `categories`, as hashes."""

    kind: Literal["category"]
    categories: list[str]
    rare: list[str] = []
    coded: bool = False


class TextColumn(_Column):
    """`terms` are its n-grams, one a line, each after the number of the `rows` that have it."""

    kind: Literal["text"]
    width: PositiveInt
    embedded: bool
    slots: int = Field(ge=0)
    rows: int = Field(ge=0)
    terms: str = Field(pattern=r"^(\d+ [^\n]+(\n\d+ [^\n]+)*)?$")
    stored_as: Literal["text", "hashes", "buckets"]
