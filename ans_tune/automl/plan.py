"""What differs between `auto`'s kinds of study. Each kind is a subclass of `AutoPlan`."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar

from ans_tune.catalog.families import FAMILIES
from ans_tune.driver.hosting import RunOptions
from ans_tune.sources.dataset import DataSummary
from ans_tune.sources.source import Source
from ans_tune.workloads.built_in import StudyInputs

_SHARE_FOR_NETWORKS = 0.6


@dataclass(frozen=True)
class SearchBudget:
    """Each of `workers` has `seconds`, for trials of these `families`."""

    seconds: float
    workers: int
    families: Collection[str] = FAMILIES
    on_gpu: bool = False

    @property
    def for_networks(self) -> float:
        """The seconds of a core that size the networks. More workers run more trials, and no longer ones."""
        share = _SHARE_FOR_NETWORKS if "trees" in self.families else 1
        return share * min(self.workers, 2) * self.seconds


class AutoPlan(ABC):
    only_networks: ClassVar[bool]
    weighs_members: ClassVar[bool]
    """Whether the model is a weighted mixture of unlike trials, and not the mean of the best few."""

    def suits_cores(self, inputs: StudyInputs) -> bool:
        """Whether a worker on each core trains more than a worker on each GPU."""
        return False

    @abstractmethod
    def overhead(self, data: DataSummary, seconds: float) -> float:
        """Of the run's `seconds`, those in which workers come up and the model is made."""

    @abstractmethod
    def study_keys(self, inputs: StudyInputs, source: Source, budget: SearchBudget) -> dict[str, Any]:
        """Those of a new study's file, but for its name and the source of its data."""

    @abstractmethod
    def searching(
        self, inputs: StudyInputs, budget: SearchBudget, options: RunOptions, end: float, seconds: float
    ) -> AbstractContextManager[RunOptions]:
        """The `options` with the search's deadline and its source of trials. The run's `seconds` are over at `end`."""


def loss_of(classes: int) -> str:
    return "nll" if classes else "rmse"
