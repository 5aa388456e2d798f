"""What a reader hands over: rows with their labels, not yet split or measured."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ans_tune.data.dataset import Origin, Split

if TYPE_CHECKING:
    from ans_tune.data.table_file import Table

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


@dataclass(frozen=True)
class Source:
    """`splits` are named train, validation and test; only the first must be there.

    A `table` can be encoded only once its training rows are known. Until then the inputs are its row numbers.
    """

    splits: dict[str, Split]
    origin: Origin = field(default_factory=Origin)
    table: "Table | None" = None

    @property
    def rows(self) -> int:
        return self.splits["train"].rows

    @classmethod
    def of_indices(cls, splits: dict[str, Split]) -> "Source":
        """For labels that are class indices with no other names."""
        classes = 1 + max(int(split.labels.max(initial=0)) for split in splits.values())
        return cls(splits, Origin(list(range(classes))))
