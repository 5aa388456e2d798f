"""What a reader hands over: rows with their labels, not yet split or measured."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ans_tune.errors import InputError
from ans_tune.sources.dataset import Origin, Split
from ans_tune.tables.files.file_kinds import bare_name

if TYPE_CHECKING:
    from ans_tune.tables.table import Table

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}


def by_split(paths: list[Path]) -> dict[str, Path]:
    """The files or folders that are named after a split."""
    found: dict[str, Path] = {}
    for path in paths:
        split = SPLIT_NAMES.get((path.name if path.is_dir() else bare_name(path)).lower())
        if split and found.setdefault(split, path) != path:
            raise InputError(f"Both {found[split]} and {path.name} could be the {split} data. Keep one.")
    return found


@dataclass(frozen=True)
class Source:
    """`splits` are named train, validation and test; only the first must be there.

    A `table` can be encoded only once its training rows are known. Until then the inputs are its row numbers.
    Images that are left on disk have their paths as inputs, and typically this `image_shape`.
    """

    splits: dict[str, Split]
    origin: Origin = field(default_factory=Origin)
    table: "Table | None" = None
    image_shape: tuple[int, ...] = ()

    @property
    def has_images(self) -> bool:
        return bool(self.image_shape) or self.splits["train"].inputs.ndim == 4

    @property
    def rows(self) -> int:
        return self.splits["train"].rows

    @classmethod
    def of_indices(cls, splits: dict[str, Split]) -> "Source":
        """For labels that are class indices with no other names."""
        classes = 1 + max(int(split.labels.max(initial=0)) for split in splits.values())
        return cls(splits, Origin(list(range(classes))))
