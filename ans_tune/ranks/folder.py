"""A trial's folder, as a rank has it."""

from pathlib import Path

from ans_tune.functions import state
from ans_tune.functions.channel import TrialChannel
from ans_tune.functions.folder import TrialFolder
from ans_tune.jobs import JobUpdate
from ans_tune.ranks.messages import StartAgain


class RankFolder(TrialFolder):
    """All ranks share it. The worker opens and closes it, since a rank may be killed, and rank 0 packs it."""

    def __init__(self, channel: TrialChannel, path: str) -> None:
        super().__init__(channel)
        self._lasting = Path(path)

    @property
    def has_files(self) -> bool:
        """So a function with no loop is never saved: that takes all ranks, and only rank 0 may be reporting."""
        return False

    def open(self, *, as_left: bool = False) -> None:
        self.saved.pop(state.FILES, None)

    def empty(self) -> None:
        """The function is about to be called afresh, which one rank cannot do alone."""
        raise StartAgain

    def close(self, last: JobUpdate | None) -> None:
        pass

    def _pack(self) -> bytes:
        return b"" if self._channel.rank else super()._pack()
