"""Tells when a study's trials fail so regularly that it should be given up."""

from collections.abc import Iterable, Sequence

from ans_tune.records import Trial, cause_of
from ans_tune.search.packing import Segment
from ans_tune.search.ranking import ALIKE_TO_STOP, HOPELESS_AFTER
from ans_tune.search.trial_table import TrialTable

_LAST_CHANCES = 6


class FailureWatch:
    """With `suspects_a_bug`, as in a user's function, it is enough that this run's first few trials fail alike."""

    def __init__(self, table: TrialTable, *, suspects_a_bug: bool) -> None:
        self._table, self._suspects_a_bug = table, suspects_a_bug
        self._failed_before = table.counts["FAIL"]
        self._first_begun: dict[int, Trial] = {}
        self._last_chances: list[Trial] | None = None

    @property
    def sees_a_bug(self) -> bool:
        first = self._first_begun.values()
        failed_alike = all(t.state == "FAIL" for t in first) and len(set(map(cause_of, first))) == 1
        return self._suspects_a_bug and len(first) == ALIKE_TO_STOP and failed_alike

    @property
    def hopeless(self) -> bool:
        """Many trials have failed, and so has a last sample of the others. None has trained and lived."""
        return self.sees_a_bug or (
            self._last_chances is not None
            and all(trial.state == "FAIL" for trial in self._last_chances)
            and self._only_failures()
        )

    def begun(self, trial: Trial) -> None:
        if len(self._first_begun) < ALIKE_TO_STOP:
            self._first_begun[trial.number] = trial

    def last_chances(self, waiting: Sequence[Segment], running: Iterable[Segment]) -> set[int]:
        """Trials are not run in a random order, so those that failed may be just the largest, or one corner."""
        if self._last_chances is None and self._only_failures():
            by_cost = sorted(waiting, key=lambda segment: segment.seconds)
            spread = [*by_cost[:: max(1, len(by_cost) // _LAST_CHANCES)], *by_cost[-1:]]
            self._last_chances = [self._table.trials[segment.number] for segment in (*spread, *running)]
        return {trial.number for trial in self._last_chances or []}

    def _only_failures(self) -> bool:
        counts = self._table.counts
        if counts["COMPLETE"] or counts["PRUNED"] or counts["FAIL"] - self._failed_before < HOPELESS_AFTER:
            return False
        return not any(trial.epochs for trial in self._table.trials if not trial.finished)
