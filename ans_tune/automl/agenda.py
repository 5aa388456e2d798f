"""What `auto` tries next on a table, and for how long. It is told the time that is left, and reads no clock.

The floor comes first: the well-known models that take moments. Networks then take turns with each other kind of model.
A kind tries its part of the portfolio, and then what a sampler of its own suggests. Its share of the time shrinks as
its best loss falls behind, but never to nothing, since a mixture gains most from models that are unlike. A kind that
is dear on this table waits, gets a longer trial, or is left out.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ans_tune.automl.network_portfolio import TableSize, lengthened
from ans_tune.automl.plan import SearchBudget, loss_of
from ans_tune.automl.table_portfolio import first_settings, is_wide
from ans_tune.automl.trial_costs import needed_seconds
from ans_tune.catalog.backbones import backbone_of
from ans_tune.catalog.families import family_of, kind_of
from ans_tune.jobs import Params, Value
from ans_tune.records import Trial
from ans_tune.search.sampling import Sampler
from ans_tune.spec.space import Choice, Dimension, Range
from ans_tune.spec.study import StudySpec


class _Kind(NamedTuple):
    """Its `share` of the time if it leads, the usual most of a worker's time for one trial, and its most trials.

    So many `opening` trials come before all others, if they are cheap on this table.
    """

    share: float
    longest: float
    most_trials: float = math.inf
    opening: int = 0


# In the order of their opening trials.
_KINDS = {
    "discriminant": _Kind(0.03, 0.08, 2, opening=2),
    "linear": _Kind(0.03, 0.04, 4, opening=1),
    "neighbours": _Kind(0.03, 0.04, 1, opening=1),
    "boosting": _Kind(0.6, 0.4, opening=1),
    "networks": _Kind(1.0, 0.7),
    "kernel": _Kind(0.25, 0.25, 8),
    "extra_trees": _Kind(0.1, 0.12, 10),
}
# With nearly as many features as rows, a linear model is often the best, and only a trial tells under which penalty.
_LINEAR_IF_WIDE = _Kind(0.3, 0.4, 4, opening=2)
# With text or an encoder's features, only the SVM opens, and networks follow it.
_FOR_EMBEDDINGS = {kind: one._replace(opening=0) for kind, one in _KINDS.items()} | {
    "svm": _Kind(0.6, 0.4, 12, opening=1),
    "linear": _Kind(0.2, 0.3, 2),
}
# Of a worker's time: the most that an opening trial may need, and the most that any is given for its need.
_CHEAP, _MOST_FOR_A_NEED = 0.25, 0.6
# As multiples of what a kind needs: how long its trial may take, and how much a leading kind is served before it.
_SLACK, _WAIT_FOR_A_NEED = 1.5, 2.0
# A kind's share falls by a factor of e for each tenth by which its loss exceeds the least.
_TOLERATED_GAP, _LEAST_OF_A_SHARE = 0.1, 0.1
# A kind is judged once its portfolio is through, or it has had this share of its longest trial's time.
_FAIR_HEARING = 0.5
# A trial begins only if this share of its kind's usual time is left, and a first one if all that it needs is.
# It is then hurried to end in time.
_LEAST_OF_A_TRIAL = 0.25
_FAILURES_TO_GIVE_UP = 3
_SHORTEST_TRIAL = 1.0


def seconds_of(trial: Trial) -> float:
    return float(trial.metrics.get("seconds", 0) * trial.epochs)


class Agenda:
    def __init__(self, spec: StudySpec, size: TableSize, budget: SearchBudget) -> None:
        """Settings of the portfolio that lie outside the study's space are left out."""
        self._spec, self._seconds = spec, budget.seconds
        self._loss = "mae" if spec.selection.minimize == "mae" else loss_of(size.classes)
        self._kinds = _KINDS | ({"linear": _LINEAR_IF_WIDE} if is_wide(size) else {})
        if size.embedded:
            self._kinds = _FOR_EMBEDDINGS
        points = [_point(spec, settings) for settings in first_settings(size, budget, spec.epochs)]
        self._portfolio = [one for place, one in enumerate(points) if one and one not in points[:place]]
        families = budget.families
        methods = [
            one for one in spec.search_space.dimensions["method"].values or () if family_of(one) in families
        ]
        by_kind = {kind: [one for one in methods if kind_of({"method": one}) == kind] for kind in self._kinds}
        self._methods = {kind: own for kind, own in by_kind.items() if own}
        self._needs = {kind: needed_seconds(kind, size) for kind in self._methods}
        self._opening = self._opening_trials()
        self._samplers: dict[str, Sampler] = {}

    def next_trial(
        self, trials: Sequence[Trial], left: float, before_drawing: Callable[[], None] = lambda: None
    ) -> Params | None:
        """None if nothing is worth beginning in the seconds that are `left`."""
        tried = [trial.params for trial in trials]
        if due := [one for one in self._opening if one not in tried]:
            return due[0]
        by_kind = {kind: [one for one in trials if kind_of(one.params) == kind] for kind in self._methods}
        losses = {kind: min(map(self._loss_of, own), default=math.inf) for kind, own in by_kind.items()}
        least = max(min(losses.values(), default=0), 1e-300)

        def served(kind: str) -> tuple[float, float]:
            """A kind that has had no turn waits the longer, the more it needs. A cheap one does not wait."""
            own, need = by_kind[kind], self._needs[kind]
            if not own:
                return _WAIT_FOR_A_NEED * need * (need > _SHORTEST_TRIAL), need
            is_judged = math.isfinite(losses[kind]) and self._is_heard(kind, own)
            gap = losses[kind] / least - 1 if is_judged else 0
            share = self._kinds[kind].share * max(math.exp(-gap / _TOLERATED_GAP), _LEAST_OF_A_SHARE)
            return len(own) * self._usual_seconds(kind, own) / share, need

        for kind in sorted(by_kind, key=served):
            if self._is_open(kind, own := by_kind[kind], left):
                due = [*self._longer_trial(kind, own), *self._portfolio]
                untried = (one for one in due if kind_of(one) == kind and one not in tried)
                if not (params := next(untried, None)):
                    before_drawing()
                return params or self._draw(kind, own)
        return None

    def longest(self, params: Params) -> float:
        """The seconds after which a trial should have ended. A kind that has no rival may take longer."""
        together, kind = min(1, sum(self._kinds[kind].longest for kind in self._methods)), kind_of(params)
        for_need = min(_SLACK * self._needs[kind], _MOST_FOR_A_NEED * self._seconds)
        return max(_SHORTEST_TRIAL, for_need, self._seconds * min(0.9, self._kinds[kind].longest / together))

    def is_opened(self, trials: Sequence[Trial]) -> bool:
        """Whether there is a model, and the opening trials have had their turns. Until then, no deadline holds."""
        tried = [trial.params for trial in trials if trial.finished]
        return all(one in tried for one in self._opening) and any(
            trial.state == "COMPLETE" for trial in trials
        )

    def _opening_trials(self) -> list[Params]:
        """The first kind opens whatever it costs, since nothing gives a model sooner."""
        kinds = [kind for kind in self._methods if self._kinds[kind].opening]
        most = max(_CHEAP * self._seconds, _SHORTEST_TRIAL)
        trials: list[Params] = []
        for kind in kinds[:1] + [kind for kind in kinds[1:] if self._needs[kind] <= most]:
            trials += [one for one in self._portfolio if kind_of(one) == kind][: self._kinds[kind].opening]
        return trials

    def _loss_of(self, trial: Trial) -> float:
        return trial.metrics[self._loss] if trial.state == "COMPLETE" else math.inf

    def _is_heard(self, kind: str, own: list[Trial]) -> bool:
        """Its first trials may be quick ones, which say little of what it can do."""
        if sum(map(seconds_of, own)) >= _FAIR_HEARING * self._kinds[kind].longest * self._seconds:
            return True
        return len(own) >= sum(kind_of(params) == kind for params in self._portfolio)

    def _longer_trial(self, kind: str, own: list[Trial]) -> list[Params]:
        """The best network's settings for longer, where the time affords more passes than the portfolio makes."""
        passes = self._spec.search_space.dimensions.get("passes")
        if kind != "networks" or not own or not isinstance(passes, Range) or not self._is_heard(kind, own):
            return []
        if any(one.get("passes") == passes.high for one in self._portfolio):
            return []
        longer = lengthened(min(own, key=self._loss_of), int(passes.high))
        return [longer] if longer else []

    def _usual_seconds(self, kind: str, own: list[Trial]) -> float:
        known = [seconds_of(trial) for trial in own if trial.state == "COMPLETE"]
        return statistics.fmean(known) if known else self._kinds[kind].longest * self._seconds / 2

    def _is_open(self, kind: str, own: list[Trial], left: float) -> bool:
        has_failed = len(own) >= _FAILURES_TO_GIVE_UP and all(trial.state == "FAIL" for trial in own)
        if has_failed or len(own) >= min(
            self._kinds[kind].most_trials, self._own_spec(kind).search_space.size()
        ):
            return False
        need = 0 if own else self._needs[kind]
        return left >= max(_LEAST_OF_A_TRIAL * self._usual_seconds(kind, own), need)

    def _own_spec(self, kind: str) -> StudySpec:
        return self._spec.model_copy(update={"space": self._spec.space | {"method": self._methods[kind]}})

    def _draw(self, kind: str, own: list[Trial]) -> Params:
        numbered = [replace(trial, number=number) for number, trial in enumerate(own)]
        if kind not in self._samplers:
            self._samplers[kind] = Sampler(self._own_spec(kind), numbered)
        return self._samplers[kind].wave(1, numbered)[0]


def _point(spec: StudySpec, settings: Params) -> Params | None:
    """What `settings` leave out has its default, or else the first of its values."""
    space = spec.search_space

    def pick(name: str, dimension: Dimension) -> Value:
        first = dimension.values[0] if isinstance(dimension, Choice) else dimension.low
        default = backbone_of(spec.model).defaults.get(name, space.table.setting(name).default)
        return settings.get(name, default if default in dimension else first)

    params = space.draw(pick)
    return params if all(value in space.dimensions[name] for name, value in params.items()) else None
