"""The front and the best trial. Every command that names either goes through here."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ans_tune.catalog.families import CLASSICAL, kind_of
from ans_tune.catalog.metrics import MAXIMISED
from ans_tune.errors import InputError
from ans_tune.jobs import Metrics
from ans_tune.records import STATES, Status, Study, StudyState, Trial, cause_of
from ans_tune.spec.function_study import FunctionSpec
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


def ranked(trials: Iterable[Trial], select: Selection) -> list[Trial]:
    """The COMPLETE trials, best first. Those outside the caps of `select` come last."""
    goal = {name: sign for name, sign in ((select.maximize, -1), (select.minimize, 1)) if name}

    def order(trial: Trial) -> tuple[float, ...]:
        metrics = trial.metrics
        ties = losses(metrics, select.tie_breakers) or (
            metrics["ece"] - metrics["accuracy"] if "ece" in metrics else -metrics["log_likelihood"],
        )
        return (not _within_caps(metrics, select), *losses(metrics, goal), *ties, trial.number)

    return sorted((trial for trial in trials if trial.state == "COMPLETE"), key=order)


def best_trial(trials: Iterable[Trial], select: Selection) -> Trial | None:
    return next((trial for trial in ranked(trials, select)[:1] if _within_caps(trial.metrics, select)), None)


def contenders(study: Study) -> list[Trial]:
    """The trials that could be the best, in order."""
    select = study.spec.selection
    return [trial for trial in ranked(study.trials, select) if _within_caps(trial.metrics, select)]


def mixes_by_weight(spec: StudySpec) -> bool:
    """Whether the study's ensemble is a weighted mixture of unlike trials, and not the mean of its best few."""
    if isinstance(spec, FunctionSpec):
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


def describe_rule(spec: StudySpec) -> str:
    select = spec.selection
    highest = select.maximize or ("log_likelihood" if spec.named_task == "regression" else None)
    name = select.minimize or highest
    goal = f"the {'highest' if name and not select.minimize else 'least'} "
    goal += spec.metric(name).words if name else "error + ECE"
    caps = [
        f"{spec.metric(name).words} at {'least' if name in MAXIMISED else 'most'} {cap:g}"
        for name, cap in select.caps.items()
    ]
    return f"{goal} with {' and '.join(caps)}" if caps else goal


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
    return Status(
        name=spec.name,
        state=state,
        budget=study.budget,
        counts={name: states[name] for name in STATES},
        epochs=sum(trial.epochs for trial in trials),
        objectives=list(spec.objectives),
        front=pareto_front(trials, spec.signs),
        best=best_trial(trials, spec.selection),
        rule=describe_rule(spec),
        driver=study.driver,
        task=study.data.task,
        resting=sum(trial.state == "WAITING" and trial.epochs in rungs for trial in trials),
    )


def _within_caps(metrics: Metrics, select: Selection) -> bool:
    return all(
        metrics[name] >= cap if name in MAXIMISED else metrics[name] <= cap
        for name, cap in select.caps.items()
    )
