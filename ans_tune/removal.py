"""What `delete` and `clean` answer with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Removed:
    """A study's checkpoints, stray checkpoints, cached data, upload or model. `size` is in bytes.

    `study` is empty for cached data that no study used.
    """

    study: str
    kind: str
    files: int
    size: int


@dataclass(frozen=True)
class Removal:
    """The `studies` whose rows have gone and the files `removed`, or that would in a `dry_run`.

    `notes` say what had to stay.
    """

    studies: list[str]
    removed: list[Removed]
    notes: list[str]
    dry_run: bool = False
