"""What the driver asks of a study that is ready to train, whatever its kind of trial."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ans_tune.jobs import Code, Params, Work
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.study import StudySpec
from ans_tune.store.reading import StoredStudy
from ans_tune.workloads.code_changes import refuse_changed_code
from ans_tune.workloads.memory import Need

if TYPE_CHECKING:
    from ans_tune.driver.deadline import Deadline
    from ans_tune.driver.hosting import Cluster
    from ans_tune.driver.progress import ProgressReporter
    from ans_tune.driver.session import ChangeSink
    from ans_tune.search.trial_source import TrialSource
    from ans_tune.store.database import Database


class Steering(NamedTuple):
    """Where a driver's changes go. The others, if given, stand in for the study's `search` and `time_limit`."""

    sink: "ChangeSink"
    source: "TrialSource | None"
    deadline: "Deadline | None"


@dataclass(frozen=True)
class Inputs(ABC):
    """The defaults suit a user's own training code, of which little can be known beforehand."""

    spec: StudySpec
    data: DataSummary

    @classmethod
    @abstractmethod
    def prepare(cls, spec: StudySpec, stored: StoredStudy | None = None) -> "Inputs":
        """Checks the study against what it names, and fingerprints that. It may import the user's code."""

    @abstractmethod
    def for_workers(self) -> Any:
        """What the workload's `trainer` is made from."""

    @classmethod
    def for_runs(cls, entry: StoredStudy, runs: Sequence[Params]) -> "Inputs":
        """For settings that are trained beside a stored study. Refuses what its trials did not have."""
        inputs = cls.prepare(entry.spec, entry)
        refuse_changed_code(entry, inputs.data)
        return inputs

    def completed_on(self, cluster: "Cluster", reporter: "ProgressReporter") -> "Inputs":
        """With the part of the preparation that needs workers."""
        return self

    def steering(
        self, usual: Steering, database: "Database", entry: StoredStudy, reporter: "ProgressReporter"
    ) -> Steering:
        return usual

    @property
    def work(self) -> Work:
        return Work(self.spec.workload.trainer, self.for_workers())

    @property
    def code(self) -> Code:
        """The source files that go with each job."""
        return ()

    def notices(self) -> list[str]:
        unused = self.spec.search_space.unused()
        return [f"No trial uses `{name}`: its conditions never hold together." for name in unused]

    def fixed(self) -> Params:
        """The settings that `space` leaves out, and that have an effect."""
        return self.spec.search_space.fixed

    def need(self, *, least: bool = False) -> Need:
        """The memory that the study's largest trial takes, or its smallest."""
        return self.need_at({})

    def need_at(self, settings: Params) -> Need:
        return Need(0, 0, settings)
