"""What a comparison trains next: repeat after repeat, each with its searches and then its runs, and last the maps."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ans_tune.jobs import Params
from ans_tune.records import Trial
from ans_tune.search.trial_source import TrialSource
from ans_tune.search.versus.draws import fresh_run, map_cells, search_trial
from ans_tune.search.versus.standing import Standing
from ans_tune.spec.study import StudySpec
from ans_tune.spec.versus.space import MAP, RUN, SEARCH

_SMALLEST_SEARCH = 2
# The maps give way before the searches get smaller than this.
_SMALLEST_BESIDE_MAPS = 4


class TimeLeft(Protocol):
    def __call__(self, trials: Sequence[Trial]) -> float:
        """How many more of the trials' own seconds fit in the time, at the pace so far."""


def seconds_of(trial: Trial) -> float:
    """By its last epoch."""
    return float(trial.metrics.get("seconds", 0) * trial.epochs)


class VersusTrials(TrialSource):
    """With a limit on the `time_left`, the first repeat's searches grow by rounds while all the rest still fits.

    `on_cut` hears the size of a search and the study's total, if that leaves them smaller than planned.
    """

    def __init__(
        self,
        spec: StudySpec,
        time_left: TimeLeft | None = None,
        on_cut: Callable[[int, int], None] = lambda size, total: None,
    ) -> None:
        self._spec, self._time_left, self._on_cut = spec, time_left, on_cut

    def draw(self, wanted: int, trials: Sequence[Trial]) -> Sequence[Params]:
        standing = Standing(self._spec, trials)
        drawn = len(standing.of(SEARCH, standing.arms[0], 0))
        if drawn < standing.size:
            return self._first_searches(standing, drawn, trials)
        return self._runs(standing, standing.size) or self._next_searches(standing) or self._maps(standing)

    def _first_searches(self, standing: Standing, drawn: int, trials: Sequence[Trial]) -> list[Params]:
        size = standing.size
        if self._time_left and drawn < _SMALLEST_SEARCH:
            size = min(size, _SMALLEST_SEARCH)
        elif self._time_left and not all(trial.finished for trial in trials):
            return []
        elif self._time_left:
            # The first pace is the least sure, so a search at most triples at a time.
            size = min(size, 3 * drawn, _affordable(standing, drawn, self._time_left(trials)))
            if size <= drawn:
                self._on_cut(drawn, standing.total(drawn))
                return self._runs(standing, drawn)
        return [
            search_trial(self._spec, arm, 0, index) for index in range(drawn, size) for arm in standing.arms
        ]

    def _runs(self, standing: Standing, size: int) -> list[Params]:
        """Of every search that has ended."""
        return [
            fresh_run(self._spec, arm, standing.winner(arm, repeat), index)
            for repeat in range(standing.versus.repeats)
            for arm in standing.arms
            if sum(trial.finished for trial in standing.of(SEARCH, arm, repeat)) >= size
            for index in range(len(standing.of(RUN, arm, repeat)), standing.versus.seeds)
        ]

    def _next_searches(self, standing: Standing) -> list[Params]:
        """A whole repeat's pack best. Against the clock it is one method's, which holds up earlier runs the least."""
        for repeat in range(1, standing.versus.repeats):
            if arms := [arm for arm in standing.arms if not standing.of(SEARCH, arm, repeat)]:
                return [
                    search_trial(self._spec, arm, repeat, index)
                    for index in range(standing.size)
                    for arm in arms[: 1 if self._time_left else None]
                ]
        return []

    def _maps(self, standing: Standing) -> list[Params]:
        """Against the clock they wait until every run is on its way, since the verdict comes first."""
        runs = (
            standing.of(RUN, arm, repeat)
            for arm in standing.arms
            for repeat in range(standing.versus.repeats)
        )
        if self._time_left and not all(runs):
            return []
        return [
            cell
            for arm in standing.arms
            if standing.of(RUN, arm, 0) and not standing.of(MAP, arm, 0)
            for cell in map_cells(self._spec, arm, standing.winner(arm, 0))
        ]


def _affordable(standing: Standing, drawn: int, seconds: float) -> int:
    """The largest size of a search at which the whole comparison needs no more than so many further seconds."""
    versus = standing.versus
    each = {arm: sum(map(seconds_of, standing.of(SEARCH, arm, 0))) / drawn for arm in standing.arms}
    if not (a_round := sum(each.values())):
        return versus.trials

    def size(spare: float) -> int:
        return int(min((spare / a_round + drawn) / versus.repeats - versus.seeds, versus.trials))

    maps = sum(standing.cells(arm) * each[arm] for arm in standing.arms)
    return max(size(seconds - maps), min(size(seconds), _SMALLEST_BESIDE_MAPS))
