"""Where the settings of a study's new trials come from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ans_tune.jobs import Params
from ans_tune.records import Trial
from ans_tune.search.sampling import Sampler


class TrialSource(ABC):
    """The coordinator asks it whenever a worker has nothing else to do, until the budget is drawn."""

    learns = False
    """Whether it chooses by earlier results. If so, it is asked for fewer settings at a time."""
    draws_ahead = True
    """Whether it may be asked before a worker is free, so that drawing overlaps training."""

    @abstractmethod
    def draw(self, wanted: int, trials: Sequence[Trial]) -> Sequence[Params]:
        """About so many settings. If it has none while no job runs, the search ends."""

    def exclude(self, params: Params) -> None:  # noqa: B027
        """A user has enqueued these settings."""


class SampledTrials(TrialSource):
    """The study's own `search`."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self.learns = sampler, sampler.learns

    def draw(self, wanted: int, trials: Sequence[Trial]) -> Sequence[Params]:
        return self._sampler.wave(wanted, trials)

    def exclude(self, params: Params) -> None:
        self._sampler.claim(params)


class GivenTrials(TrialSource):
    """All at once, since they pack best when seen together."""

    def __init__(self, settings: Sequence[Params]) -> None:
        self._settings = settings

    def draw(self, wanted: int, trials: Sequence[Trial]) -> Sequence[Params]:
        return self._settings[len(trials) :]
