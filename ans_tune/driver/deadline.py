"""When a session must end."""

from ans_tune.jobs import Job
from ans_tune.search.trial_table import TrialTable


class Deadline:
    """`at` is on the monotonic clock, and a subclass may move it."""

    grace = 0.0
    """The seconds past it for which running jobs are waited for."""

    def __init__(self, at: float) -> None:
        self.at = at

    def holds(self, table: TrialTable) -> bool:
        """Whether the study has results enough to end with. Until then it gets overtime."""
        return bool(table.counts["COMPLETE"])

    def limit(self, job: Job, table: TrialTable, now: float) -> Job:
        """The job, with the seconds that it may take."""
        return job

    def on_training(self) -> None:
        """Called at each report of a worker."""
