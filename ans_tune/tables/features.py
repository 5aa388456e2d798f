"""Which features an encoded column gives. No pandas, since workers and exported networks ask too."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

Kind = Literal["number", "flag", "code"]
# Each part of a date gives its place in its cycle, and the sine and cosine that join the cycle's ends.
FEATURES_A_CYCLE = 3


def kinds_of(column: Mapping[str, Any]) -> list[Kind]:
    """Of each of the column's features, in their order."""
    flag: list[Kind] = ["flag"]
    if column["kind"] == "category":
        return ["code"] if column.get("coded") else flag * len(column["categories"])
    number: list[Kind] = ["number"]
    calendar = FEATURES_A_CYCLE * len(column.get("calendar") or ())
    return number + flag * int(column["flag_empty"]) + number * calendar


def width_of(column: Mapping[str, Any]) -> int:
    return len(kinds_of(column))


@dataclass(frozen=True)
class Layout:
    """Each feature, by its index, is one of the `numbers`, the `flags` (0 or 1) or the `codes`.

    `codes` give the number of codes, with the 0 that stands for a rare, unseen or empty cell. `columns` give the
    features of each original column, and are empty for data that are no table.
    """

    numbers: tuple[int, ...] = ()
    flags: tuple[int, ...] = ()
    codes: dict[int, int] = field(default_factory=dict)
    columns: dict[str, range] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Iterable[Mapping[str, Any]]) -> Self:
        kinds: list[Kind] = []
        codes, places = {}, {}
        for column in columns:
            start = len(kinds)
            kinds += kinds_of(column)
            places[column["name"]] = range(start, len(kinds))
            if column.get("coded"):
                codes[start] = len(column["categories"]) + 1
        numbers, flags = (
            tuple(index for index, one in enumerate(kinds) if one == kind) for kind in ("number", "flag")
        )
        return cls(numbers, flags, codes, places)
