"""What a study found, as the plain data that the report puts into words."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from ans_tune.catalog.methods import METHODS
from ans_tune.jobs import Params
from ans_tune.records import Confirmation, Study, Trial
from ans_tune.reports.findings.endings import waiting_words, why_pruned
from ans_tune.reports.findings.scores import varying_settings
from ans_tune.search.ranking import Goal, best_trial, bounds_noun, failures_by_cause, headline_of, ranked
from ans_tune.spec.constraints import meets
from ans_tune.spec.shared_paths import without_folders
from ans_tune.spec.space import Range
from ans_tune.spec.workloads.workload import Workload

_EDGE_SHARE = 0.05
# A setting on the left does nothing while the one on the right is 0.
_SWITCHED_OFF_BY = {"ans.beta": "ans.alpha", "bin_weight": "bins", "dropout.prediction_draws": "dropout.rate"}


class MethodResult(NamedTuple):
    """`leader` is the method's best COMPLETE trial, which may still miss the study's caps or constraints."""

    method: str
    begun: int
    complete: int
    leader: Trial | None
    meets_caps: bool


class Edge(NamedTuple):
    setting: str
    end: Literal["low", "high"]


class Failure(NamedTuple):
    reason: str
    numbers: list[int]


class Savings(NamedTuple):
    """Epochs of the finished trials: those that pruning `saved`, of those `planned`."""

    saved: int
    planned: int


@dataclass(frozen=True)
class Findings:
    study: Study

    @property
    def workload(self) -> Workload:
        return self.study.spec.workload

    @property
    def bounds_noun(self) -> str:
        return bounds_noun(self.study.spec)

    @property
    def headline(self) -> list[str]:
        return headline_of(self.study.spec)

    @property
    def shown_metrics(self) -> list[str]:
        """The scores, and whatever else a constraint names."""
        return list(dict.fromkeys([*self.headline, *self.study.spec.scores, *self.study.spec.constraints]))

    @property
    def waiting_words(self) -> str:
        """Empty unless a trial waits."""
        return waiting_words(self.study.spec) if any(t.state == "WAITING" for t in self.study.trials) else ""

    def why_pruned(self, trial: Trial) -> str:
        return why_pruned(trial.pruning)

    def breaks_constraints(self, trial: Trial) -> bool:
        return trial.state == "COMPLETE" and not meets(self.study.spec.constraints, trial.metrics)

    @cached_property
    def columns(self) -> list[str]:
        """The varying settings that are shown beside a trial's method."""
        return [name for name in self.varying if name != "method" or not self.workload.has_methods]

    @cached_property
    def varying(self) -> list[str]:
        return varying_settings(self.study.spec.search_space)

    @cached_property
    def best(self) -> Trial | None:
        return best_trial(self.study.trials, self.study.spec.selection) if self.study.has_best else None

    @cached_property
    def ranking(self) -> list[Trial]:
        """The COMPLETE trials best first, then the others by how far they got, and by how well they stood there."""
        if not self.study.has_best:
            return sorted(self.study.trials, key=lambda trial: trial.number)
        goal = Goal.of(self.study.spec)

        def lag(trial: Trial) -> float:
            try:
                return goal.score(trial.metrics) * (-1 if goal.better == "higher" else 1)
            except (KeyError, TypeError):  # A user's code need not report it in every epoch.
                return math.inf

        others = [t for t in self.study.trials if t.state != "COMPLETE" and self.method_of(t)]
        others.sort(key=lambda trial: (-trial.epochs, trial.state == "FAIL", lag(trial), trial.number))
        return ranked(self.study.trials, self.study.spec.selection) + others

    @cached_property
    def by_method(self) -> dict[str, list[Trial]]:
        """The methods that were tried, each with its part of `ranking`."""
        groups: dict[str, list[Trial]] = {method: [] for method in METHODS}
        for trial in self.ranking:
            groups.setdefault(self.method_of(trial), []).append(trial)
        return {method: trials for method, trials in groups.items() if trials}

    def method_of(self, trial: Trial) -> str:
        return self.study.spec.method_of(trial.params)

    def chosen_settings(self, trial: Trial) -> Params:
        """What sets this trial apart from the others of its method."""
        return {name: trial.params[name] for name in self.columns if name in trial.params}

    def baseline_settings(self, confirmation: Confirmation) -> Params:
        """Those that the study searches, and any other in which the baseline differs from the best."""
        best, own = confirmation.finalists[0].settings, confirmation.baseline.settings
        return {name: one for name, one in own.items() if name in self.varying or best.get(name) != one}

    def method_results(self) -> list[MethodResult]:
        """The methods, in the order of their best trials."""
        results = []
        for method in dict.fromkeys(map(self.method_of, self.ranking)):
            trials = self.by_method[method]
            complete = [trial for trial in trials if trial.state == "COMPLETE"]
            meets_caps = best_trial(complete, self.study.spec.selection) is not None
            begun = sum(trial.state != "WAITING" or trial.epochs > 0 for trial in trials)
            results.append(MethodResult(method, begun, len(complete), next(iter(complete), None), meets_caps))
        return results

    def edges_of(self, trial: Trial) -> list[Edge]:
        """The trial's settings that lie at an end of what was searched, where there is room beyond."""
        space = self.study.spec.search_space
        edges, settings = [], space.settings(trial.params)
        for name, value in self.chosen_settings(trial).items():
            setting, dimension = space.table.setting(name), space.dimensions[name]
            if setting.words or name == "seed" or settings.get(_SWITCHED_OFF_BY.get(name, "")) == 0:
                continue
            if isinstance(dimension, Range):
                low, high = dimension.low, dimension.high
                scale = math.log if dimension.log else float
                place = (scale(float(value)) - scale(low)) / (scale(high) - scale(low))
                at_low, at_high = place <= _EDGE_SHARE, place >= 1 - _EDGE_SHARE
            else:
                low, *inner, high = sorted(map(float, dimension.values))
                # Of two values, each is an end.
                at_low, at_high = bool(inner) and value == low, bool(inner) and value == high
            if at_low and low > setting.low:
                edges.append(Edge(name, "low"))
            elif at_high and high < setting.high:
                edges.append(Edge(name, "high"))
        return edges

    def accuracy_error(self, trial: Trial) -> float:
        """The standard error that the size of the validation set alone puts on the trial's accuracy."""
        rows = self.study.data.validation_rows
        # Two successes and two failures are added, so that a perfect score is not claimed to be certain.
        accuracy = (trial.metrics["accuracy"] * rows + 2) / (rows + 4)
        return math.sqrt(accuracy * (1 - accuracy) / (rows + 4))

    def failures(self) -> list[Failure]:
        """Failed trials by cause, the commonest first. Reasons that differ only in numbers are one cause."""
        return [
            Failure(
                without_folders(trials[0].reason or "No reason was recorded."),
                [trial.number for trial in trials],
            )
            for trials in failures_by_cause(self.study.trials)
        ]

    def savings(self) -> Savings:
        epochs = self.study.spec.epochs
        finished = [trial for trial in self.study.trials if trial.finished]
        saved = sum(epochs - trial.epochs for trial in finished if trial.state == "PRUNED")
        return Savings(saved, planned=epochs * len(finished))
