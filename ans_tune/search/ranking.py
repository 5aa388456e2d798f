"""The front and the best trial. Every command that names either goes through here."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ans_tune.catalog.families import CLASSICAL, kind_of
from ans_tune.catalog.metrics import MAXIMISED
from ans_tune.errors import InputError
from ans_tune.jobs import Metrics
from ans_tune.records import STATES, Repeats, Status, Study, StudyState, Trial, cause_of
from ans_tune.spec.sections import Selection
from ans_tune.spec.study import StudySpec

_MOST_MIXED = 32


def losses(metrics: Metrics, signs: Mapping[str, int]) -> tuple[float, ...]:
    """The objectives, signed so that less is better."""
    return tuple(sign * metrics[name] for name, sign in signs.items())


def pareto_front(trials: Iterable[Trial], signs: Mapping[str, int]) -> list[Trial]:
    """The COMPLETE trials that no other beats on every objective, best first on the first one."""
    scored = [(losses(t.metrics, signs), t) for t in trials if t.state == "COMPLETE"]
    front: list[tuple[tuple[float, ...], Trial]] = []
    # In this order a trial can only be dominated by one that came before it.
    for point, trial in sorted(scored, key=lambda entry: (entry[0], entry[1].number)):
        if not any(other != point and all(map(float.__le__, other, point)) for other, _ in reversed(front)):
            front.append((point, trial))
    return [trial for _, trial in front]


class Candidate(NamedTuple):
    """One setting: its COMPLETE `trials`, one for each seed and the best first, and their mean `metrics`."""

    trials: list[Trial]
    metrics: Metrics
    meets_caps: bool


def by_setting(trials: Iterable[Trial]) -> list[list[Trial]]:
    """Trials that differ only in their seed are repeats of one setting."""
    groups: dict[object, list[Trial]] = defaultdict(list)
    for place, trial in enumerate(trials):
        groups[frozenset((trial.params | {"seed": 0}).items()) if "seed" in trial.params else place].append(
            trial
        )
    return list(groups.values())


def candidates(trials: Iterable[Trial], select: Selection) -> list[Candidate]:
    """The settings that have a COMPLETE trial, best first by their means. Those outside the caps come last.

    A setting that lacks some repeats comes after those that have them, since the seeds that survive are the lucky ones.
    """
    goal = {name: sign for name, sign in ((select.maximize, -1), (select.minimize, 1)) if name}
    caps, tie_breakers, repeats_all = select.caps, select.tie_breakers, select.repeats_all

    def order(metrics: Metrics, number: int, lacking: int = 0) -> tuple[float, ...]:
        ties = losses(metrics, tie_breakers) or (
            metrics["ece"] - metrics["accuracy"] if "ece" in metrics else -metrics["log_likelihood"],
        )
        return (not _within(caps, metrics), lacking, *losses(metrics, goal), *ties, number)

    found = []
    for repeats in by_setting(trials):
        if not (complete := [trial for trial in repeats if trial.state == "COMPLETE"]):
            continue
        if len(complete) > 1:
            complete.sort(key=lambda trial: order(trial.metrics, trial.number))
        lacking = -len(complete) if repeats_all else sum(trial.finished for trial in repeats) - len(complete)
        place = order(means := _means(complete), complete[0].number, lacking)
        found.append((place, Candidate(complete, means, meets_caps=not place[0])))
    return [candidate for _, candidate in sorted(found, key=lambda entry: entry[0])]


def ranked(trials: Iterable[Trial], select: Selection) -> list[Trial]:
    """The COMPLETE trials, in the order of their settings."""
    return [trial for candidate in candidates(trials, select) for trial in candidate.trials]


def best_trial(trials: Iterable[Trial], select: Selection) -> Trial | None:
    return next((one.trials[0] for one in candidates(trials, select) if one.meets_caps), None)


def contenders(study: Study) -> list[Trial]:
    """The trials that could be the best, in order."""
    return [
        trial
        for one in candidates(study.trials, study.spec.selection)
        if one.meets_caps
        for trial in one.trials
    ]


def mixes_by_weight(spec: StudySpec) -> bool:
    """Whether the study's ensemble is a weighted mixture of unlike trials, and not the mean of its best few."""
    if not spec.workload.has_methods:
        return False
    methods = spec.search_space.dimensions.get("method")
    has_classical = methods is not None and any(method in methods for method in CLASSICAL)
    return bool(spec.data.folds) or spec.model == "tabular" or has_classical


def shortlist(trials: Iterable[Trial], spec: StudySpec) -> list[Trial]:
    """The trials that an ensemble is chosen from. For a weighted one, each kind gives its next best in turn."""
    in_order = ranked(trials, spec.selection)
    if not mixes_by_weight(spec):
        return in_order[: spec.keep_weights]
    by_kind = defaultdict(list)
    for trial in in_order:
        by_kind[kind_of(trial.params)].append(trial)
    in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_kind.values())))
    return list(in_turn)[: min(spec.keep_weights, _MOST_MIXED)]


def require_best(study: Study) -> Trial:
    if best := best_trial(study.trials, study.spec.selection):
        return best
    name = study.spec.name
    if any(trial.state == "COMPLETE" for trial in study.trials):
        raise InputError(
            f"No trial of '{name}' meets the rule for the best: {describe_rule(study.spec)}. "
            "Run more trials, or fork the study with other caps."
        )
    raise InputError(
        f"No trial of '{name}' has run every epoch yet. `ans-tune resume` goes on with the study."
    )


class Goal(NamedTuple):
    """What chooses the best trial. `metric` is None for error + ECE."""

    metric: str | None
    better: Literal["higher", "lower"]
    words: str

    @classmethod
    def of(cls, spec: StudySpec) -> "Goal":
        select = spec.selection
        usual = "log_likelihood" if spec.named_task == "regression" else None
        if not (name := select.minimize or select.maximize or usual):
            return cls(None, "lower", "error + ECE")
        return cls(name, "lower" if select.minimize else "higher", spec.metric(name).words)

    def score(self, metrics: Metrics) -> float:
        return float(metrics[self.metric] if self.metric else 1 - metrics["accuracy"] + metrics["ece"])


def describe_rule(spec: StudySpec) -> str:
    _, better, words = Goal.of(spec)
    goal = f"the {'highest' if better == 'higher' else 'least'} {words}"
    caps = [
        f"{spec.metric(name).words} at {'least' if name in MAXIMISED else 'most'} {cap:g}"
        for name, cap in spec.selection.caps.items()
    ]
    rule = f"{goal} with {' and '.join(caps)}" if caps else goal
    return f"{rule}, averaged over a setting's seeds" if spec.seed_count > 1 else rule


def failures_by_cause(trials: Iterable[Trial]) -> list[list[Trial]]:
    """The commonest cause first."""
    causes = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.number):
        if trial.state == "FAIL":
            causes[cause_of(trial)].append(trial)
    return sorted(causes.values(), key=len, reverse=True)


def describe_failures(trials: Sequence[Trial]) -> str:
    groups = failures_by_cause(trials)
    causes = "".join(f"\n  {len(group)} × {group[0].reason}" for group in groups[:3])
    if any(trial.epochs and trial.state != "FAIL" for trial in trials):
        return f"The first trials of this run have all failed alike. The study's failures:{causes}"
    return f"Every trial has failed, {sum(map(len, groups))} in all:{causes}"


def summarise(study: Study) -> Status:
    spec, trials = study.spec, study.trials
    states = Counter(trial.state for trial in trials)
    rungs = spec.rungs if spec.promotes else []
    state: StudyState = "running" if study.driver else "stopped"
    if len(trials) >= study.budget and all(trial.finished for trial in trials):
        state = "finished"
    best = next((one for one in candidates(trials, spec.selection) if one.meets_caps), None)
    return Status(
        name=spec.name,
        state=state,
        budget=study.budget,
        counts={name: states[name] for name in STATES},
        epochs=sum(trial.epochs for trial in trials),
        objectives=list(spec.objectives),
        front=pareto_front(trials, spec.signs),
        best=best.trials[0] if best else None,
        rule=describe_rule(spec),
        driver=study.driver,
        task=study.data.task,
        resting=sum(trial.state == "WAITING" and trial.epochs in rungs for trial in trials),
        repeats=Repeats(len(best.trials), best.metrics) if best and best.trials[1:] else None,
        test_rows=study.data.test_rows if spec.workload.has_test_rows else None,
    )


def _within(caps: Mapping[str, float], metrics: Metrics) -> bool:
    return all(
        metrics[name] >= cap if name in MAXIMISED else metrics[name] <= cap for name, cap in caps.items()
    )


def _means(trials: Sequence[Trial]) -> Metrics:
    """Of the numbers that all of them have."""
    if len(trials) == 1:
        return trials[0].metrics
    columns = {name: [trial.metrics.get(name) for trial in trials] for name in trials[0].metrics}
    return {
        name: math.fsum(one / len(own) for one in numbers)
        for name, own in columns.items()
        if len(numbers := [one for one in own if isinstance(one, int | float)]) == len(own)
    }
