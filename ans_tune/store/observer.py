"""What follows a study's committed changes."""

from collections.abc import Collection
from typing import Protocol


class Observer(Protocol):
    """It is told which trials have changed, and reads them from the store, so it never sees what a kill would undo.

    It is called while the lease is held. It keeps its failures to itself, and only `close` may wait.
    """

    def start(self) -> None:
        """Any stored trial may be new to it."""

    def committed(self, numbers: Collection[int]) -> None: ...

    def close(self, seconds: float) -> None:
        """No trial runs any more. It may take up to so many `seconds` to catch up."""
