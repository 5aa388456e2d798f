"""The front and the best trial. Every command that names either goes through here."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ans_tune.catalog.families import CLASSICAL, kind_of
from ans_tune.errors import InputError, suggest
from ans_tune.jobs import Metrics
from ans_tune.records import STATES, Repeats, Status, Study, StudyState, Trial, cause_of
from ans_tune.spec.constraints import Constraints, excess, meets
from ans_tune.spec.sections import Selection
from ans_tune.spec.study import StudySpec

_MOST_MIXED = 32
# A study is given up after so many failures with no success, or in a user's code after so many alike.
HOPELESS_AFTER, ALIKE_TO_STOP = 12, 5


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


def feasible(trials: Iterable[Trial], constraints: Constraints) -> list[Trial]:
    """Those whose latest scores meet the constraints."""
    return [trial for trial in trials if not constraints or meets(constraints, trial.metrics)]


def front_of(trials: Iterable[Trial], spec: StudySpec) -> list[Trial]:
    return pareto_front(feasible(trials, spec.constraints), spec.signs)


class Candidate(NamedTuple):
    """One setting: its COMPLETE `trials`, one for each seed and the best first, and their mean `metrics`.

    It is `eligible` if it may be the best, which takes the caps of `select` as well as being `feasible`.
    """

    trials: list[Trial]
    metrics: Metrics
    feasible: bool
    eligible: bool


def by_setting(trials: Iterable[Trial]) -> list[list[Trial]]:
    """Trials that differ only in their seed are repeats of one setting."""
    groups: dict[object, list[Trial]] = defaultdict(list)
    for place, trial in enumerate(trials):
        groups[frozenset((trial.params | {"seed": 0}).items()) if "seed" in trial.params else place].append(
            trial
        )
    return list(groups.values())


def candidates(trials: Iterable[Trial], select: Selection) -> list[Candidate]:
    """The settings that have a COMPLETE trial, best first by their means.

    Those outside the caps follow, and then those that break a constraint, the nearest first.
    A setting that lacks some repeats comes after those that have them, since the seeds that survive are the lucky ones.
    """
    goal = {name: sign for name, sign in ((select.maximize, -1), (select.minimize, 1)) if name}
    caps, constraints = select.caps, select.constraints
    tie_breakers, repeats_all = select.tie_breakers, select.repeats_all

    def order(metrics: Metrics, number: int, lacking: int = 0) -> tuple[float, ...]:
        ties = losses(metrics, tie_breakers) or (
            metrics["ece"] - metrics["accuracy"] if "ece" in metrics else -metrics["log_likelihood"],
        )
        outside = excess(constraints, metrics), not meets(caps, metrics)
        return (*outside, lacking, *losses(metrics, goal), *ties, number)

    found = []
    for repeats in by_setting(trials):
        if not (complete := [trial for trial in repeats if trial.state == "COMPLETE"]):
            continue
        if len(complete) > 1:
            complete.sort(key=lambda trial: order(trial.metrics, trial.number))
        lacking = -len(complete) if repeats_all else sum(trial.finished for trial in repeats) - len(complete)
        beyond, capped, *rest = order(means := means_of(complete), complete[0].number, lacking)
        # Runs that each break another constraint may have a mean that breaks none.
        beyond = max(beyond, excess(constraints, complete[0].metrics))
        found.append(
            ((beyond, capped, *rest), Candidate(complete, means, not beyond, not (beyond or capped)))
        )
    return [candidate for _, candidate in sorted(found, key=lambda entry: entry[0])]


def ranked(trials: Iterable[Trial], select: Selection) -> list[Trial]:
    """The COMPLETE trials, in the order of their settings."""
    return [trial for candidate in candidates(trials, select) for trial in candidate.trials]


def best_trial(trials: Iterable[Trial], select: Selection) -> Trial | None:
    return next((one.trials[0] for one in candidates(trials, select) if one.eligible), None)


def contenders(study: Study, *, capped: bool = True) -> list[Trial]:
    """The trials that could be the best, in order. Unless `capped`, the caps of `select` do not count."""
    found = candidates(study.trials, study.spec.selection)
    chosen = (one for one in found if (one.eligible if capped else one.feasible))
    return feasible((trial for one in chosen for trial in one.trials), study.spec.constraints)


def nearest_miss(found: Sequence[Candidate], spec: StudySpec) -> str | None:
    """Sentences on the setting that comes nearest to being the best, if there are some and none may be."""
    if not found or found[0].eligible:
        return None
    bounds = spec.selection.bounds
    nearest = min(
        found, key=lambda one: max(excess(bounds, one.metrics), excess(bounds, one.trials[0].metrics))
    )
    first = nearest.trials[0]
    is_mean = len(nearest.trials) > 1 and not meets(bounds, nearest.metrics)
    whose = f"trial {first.number}{f', as the mean of {len(nearest.trials)} seeds' * is_mean}"
    broken = describe_breaches(bounds, nearest.metrics if is_mean else first.metrics, spec)
    unreported = never_reported([trial for one in found for trial in one.trials], spec)
    return " ".join(unreported) or f"The nearest miss is {whose}: {broken}."


def describe_breaches(constraints: Constraints, metrics: Metrics, spec: StudySpec) -> str:
    def breach(name: str) -> str:
        if not isinstance(value := metrics.get(name), int | float):
            return "is not reported"
        rounded = f"{value:.4g}" if constraints[name].excess(float(f"{value:.4g}")) else repr(value)
        return f"is {rounded} and must be {constraints[name].words}"

    broken = (name for name, bound in constraints.items() if bound.excess(metrics.get(name)))
    return "; ".join(f"{spec.metric(name).words} {breach(name)}" for name in broken)


def never_reported(trials: Sequence[Trial], spec: StudySpec) -> list[str]:
    """A warning for each constraint whose metric all COMPLETE trials lack, once there is such a trial."""
    complete = [trial.metrics for trial in trials if trial.state == "COMPLETE"] if spec.constraints else []
    return [
        f"No complete trial has reported {name!r}, which `constraints` names, and none can be the best without it. "
        + suggest(name, (other for other in complete[0] if other != "epoch"))
        for name in spec.constraints
        if complete and not any(name in metrics for metrics in complete)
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
    in_order = feasible(ranked(trials, spec.selection), spec.constraints)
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
    if miss := nearest_miss(candidates(study.trials, study.spec.selection), study.spec):
        raise InputError(
            f"No trial of '{name}' meets the rule for the best: {describe_rule(study.spec)}. {miss} "
            f"Run more trials, or fork the study with other {bounds_noun(study.spec)}. `export --trial` takes any "
            "complete trial."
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


def bounds_noun(spec: StudySpec) -> str:
    return "constraints" if spec.constraints else "caps"


def describe_rule(spec: StudySpec) -> str:
    _, better, words = Goal.of(spec)
    goal = f"the {'highest' if better == 'higher' else 'least'} {words}"
    bounds = [f"{spec.metric(name).words} {bound.words}" for name, bound in spec.selection.bounds.items()]
    rule = f"{goal} with {' and '.join(bounds)}" if bounds else goal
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


def headline_of(spec: StudySpec) -> list[str]:
    """The scores that sum a trial up: the one that chooses the best, any that were asked for, and the usual ones."""
    asked = (name for name in spec.scores if spec.metric(name).on_request)
    return list(dict.fromkeys(filter(None, [Goal.of(spec).metric, *asked, *spec.headline])))


def is_used_up(study: Study) -> bool:
    """Whether no trial is left to draw or to train."""
    return len(study.trials) >= study.budget and all(trial.finished for trial in study.trials)


def state_of(study: Study) -> StudyState:
    """An `auto` is finished by shipping its model, and any other study by its last trial."""
    if study.driver and (study.time or not is_used_up(study)):
        return "running"
    if _has_failed(study):
        return "failed"
    return "finished" if (study.time.shipped if study.time else is_used_up(study)) else "stopped"


def _has_failed(study: Study) -> bool:
    """No trial has trained and lived, and either none is left or so many have failed that a driver gives up."""
    failed = sum(trial.state == "FAIL" for trial in study.trials)
    enough = ALIKE_TO_STOP if study.spec.workload.reports_itself else HOPELESS_AFTER
    has_lived = any(trial.epochs and trial.state != "FAIL" for trial in study.trials)
    return not has_lived and failed >= max(min(enough, len(study.trials)), 1)


def summarise(study: Study) -> Status:
    spec, trials = study.spec, study.trials
    states = Counter(trial.state for trial in trials)
    rungs = spec.rungs if spec.promotes else []
    state, has_best = state_of(study), study.has_best
    competing = trials if has_best else []
    found = candidates(competing, spec.selection)
    best = next((one for one in found if one.eligible), None)
    return Status(
        name=spec.name,
        state=state,
        budget=study.budget,
        counts={name: states[name] for name in STATES},
        epochs=sum(trial.epochs for trial in trials),
        objectives=list(spec.objectives),
        front=front_of(competing, spec),
        best=best.trials[0] if best else None,
        rule=describe_rule(spec),
        driver=study.driver,
        task=study.data.task,
        resting=sum(trial.state == "WAITING" and trial.epochs in rungs for trial in trials),
        repeats=Repeats(len(best.trials), best.metrics) if best and best.trials[1:] else None,
        test_rows=study.data.test_rows if spec.workload.has_test_rows else None,
        constraints={name: bound.model_dump(exclude_none=True) for name, bound in spec.constraints.items()},
        miss=nearest_miss(found, spec),
        error=describe_failures(trials) if state == "failed" else None,
        time=study.time,
        lost=study.lost,
        headline=list(dict.fromkeys([*headline_of(spec), *spec.constraints])),
        unit=study.unit,
        has_best=has_best,
        out_of_time=study.out_of_time and state == "stopped",
    )


def means_of(trials: Sequence[Trial]) -> Metrics:
    """Of the numbers that all of them have. Rounding must not carry the mean of equal values past a bound."""
    if len(trials) == 1:
        return trials[0].metrics
    columns = {name: [trial.metrics.get(name) for trial in trials] for name in trials[0].metrics}
    return {
        name: min(max(math.fsum(one / len(own) for one in numbers), min(numbers)), max(numbers))
        for name, own in columns.items()
        if len(numbers := [one for one in own if isinstance(one, int | float)]) == len(own)
    }
