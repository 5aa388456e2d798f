"""Which features an encoded column gives. No pandas, since workers and exported networks ask too."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

Column = dict[str, Any]
Kind = Literal["number", "flag", "code", "embedded", "bag"]
Unreadable = Literal["refuse", "empty"]
"""What predicting does with a cell that holds no value of its column's kind."""
# Each part of a date gives its place in its cycle, and the sine and cosine that join the cycle's ends.
FEATURES_A_CYCLE = 3
# Standardised numbers are bent softly to stay within this, so that an outlier cannot swamp the other features.
BOUND = 6.0
EMPTY = "Empty in every row"


def kinds_of(column: Mapping[str, Any]) -> list[Kind]:
    """Of each of the column's features, in their order."""
    if column["kind"] == "text":
        return list[Kind](["embedded"]) * column["width"] + list[Kind](["bag"]) * 2 * column["slots"]
    flag: list[Kind] = ["flag"]
    if column["kind"] == "category":
        return ["code"] if column.get("coded") else flag * category_count(column)
    number: list[Kind] = ["number"]
    calendar = FEATURES_A_CYCLE * len(column.get("calendar") or ())
    marks = len(flagged_units(column)) + len(column.get("bounds", ())) + len(column.get("words", ()))
    return number + flag * int(column["flag_empty"]) + number * calendar + flag * marks


def category_count(column: Mapping[str, Any]) -> int:
    return len(column["categories"]) + len(column.get("rare", ()))


def flagged_units(column: Mapping[str, Any]) -> list[str]:
    """A unit tells something only beside another."""
    units = [unit for unit in column.get("units", ()) if unit]
    return units if len(units) > 1 else []


def width_of(column: Mapping[str, Any]) -> int:
    return len(kinds_of(column))


class Bag(NamedTuple):
    """The features that hold a text's n-grams: their `indices` among so many `terms`, and their `weights`."""

    indices: range
    weights: range
    terms: int


@dataclass(frozen=True)
class Layout:
    """Each feature, by its index, is one of the `numbers`, the `flags` (0 or 1) or the `codes`, or in one of the runs
    that stand for a text or an image: the dense `embedded` ones, and the `bags`.

    `codes` give the number of codes, with the 0 that stands for a rare, unseen or empty cell. `columns` give the
    features of each original column, and are empty for data that are no table.
    """

    numbers: tuple[int, ...] = ()
    flags: tuple[int, ...] = ()
    codes: dict[int, int] = field(default_factory=dict)
    columns: dict[str, range] = field(default_factory=dict)
    embedded: tuple[range, ...] = ()
    bags: tuple[Bag, ...] = ()

    @property
    def plain(self) -> list[int]:
        return sorted([*self.numbers, *self.flags, *self.codes])

    @property
    def bent(self) -> list[int]:
        """The numbers that were bent to stay within the `BOUND`: each such column's first feature."""
        return sorted({places.start for places in self.columns.values()} & {*self.numbers})

    @property
    def dense(self) -> list[int]:
        """All but the bags."""
        return sorted([*self.plain, *(place for run in self.embedded for place in run)])

    @classmethod
    def of(cls, columns: Iterable[Mapping[str, Any]]) -> Self:
        kinds: list[Kind] = []
        codes, places, embedded, bags = {}, {}, [], []
        for column in columns:
            start = len(kinds)
            kinds += kinds_of(column)
            places[column["name"]] = range(start, len(kinds))
            if column.get("coded"):
                codes[start] = category_count(column) + 1
            if column["kind"] == "text":
                embedded.append(range(start, end := start + column["width"]))
                if slots := column["slots"]:
                    terms = column["terms"].count("\n") + 1
                    bags.append(Bag(range(end, end + slots), range(end + slots, len(kinds)), terms))
        numbers, flags = (
            tuple(index for index, one in enumerate(kinds) if one == kind) for kind in ("number", "flag")
        )
        return cls(numbers, flags, codes, places, tuple(embedded), tuple(bags))
