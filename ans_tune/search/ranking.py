"""The front and the best trial. Every command that names either goes through here."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ans_tune.catalog.metrics import MAXIMISED, METRICS
from ans_tune.errors import InputError
from ans_tune.jobs import Metrics
from ans_tune.records import STATES, Status, Study, StudyState, Trial
from ans_tune.spec.study import Selection, StudySpec


def losses(metrics: Metrics, objectives: Sequence[str]) -> tuple[float, ...]:
    """The objectives, signed so that less is better."""
    return tuple(-metrics[name] if name in MAXIMISED else metrics[name] for name in objectives)


def pareto_front(trials: Iterable[Trial], objectives: Sequence[str]) -> list[Trial]:
    """The COMPLETE trials that no other beats on every objective, best first on the first one."""
    scored = [(losses(t.metrics, objectives), t) for t in trials if t.state == "COMPLETE"]
    front: list[tuple[tuple[float, ...], Trial]] = []
    # In this order a trial can only be dominated by one that came before it.
    for point, trial in sorted(scored, key=lambda entry: (entry[0], entry[1].number)):
        if not any(other != point and all(map(float.__le__, other, point)) for other, _ in reversed(front)):
            front.append((point, trial))
    return [trial for _, trial in front]


def selection_of(spec: StudySpec) -> Selection:
    """The study's `select`. Without one, a lone objective is the goal, which puts the best trial on the front."""
    if len(spec.objectives) > 1 or spec.select != Selection():
        return spec.select
    (goal,) = spec.objectives
    return Selection(maximize=goal) if goal in MAXIMISED else Selection(minimize=goal)


def ranked(trials: Iterable[Trial], select: Selection) -> list[Trial]:
    """The COMPLETE trials, best first. Those outside the caps of `select` come last."""
    goal = select.maximize or select.minimize

    def order(trial: Trial) -> tuple[float, ...]:
        metrics = trial.metrics
        chosen = losses(metrics, [goal]) if goal else ()
        usual = -metrics["log_likelihood"] if "rmse" in metrics else metrics["ece"] - metrics["accuracy"]
        return (not _within_caps(metrics, select), *chosen, usual, trial.number)

    return sorted((trial for trial in trials if trial.state == "COMPLETE"), key=order)


def best_trial(trials: Iterable[Trial], select: Selection) -> Trial | None:
    return next((trial for trial in ranked(trials, select)[:1] if _within_caps(trial.metrics, select)), None)


def contenders(study: Study) -> list[Trial]:
    """The trials that could be the best, in order."""
    select = selection_of(study.spec)
    return [trial for trial in ranked(study.trials, select) if _within_caps(trial.metrics, select)]


def require_best(study: Study) -> Trial:
    if best := best_trial(study.trials, selection_of(study.spec)):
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
    select = selection_of(spec)
    name = select.maximize or select.minimize or ("log_likelihood" if spec.named_task == "regression" else "")
    goal = (
        f"the {'highest' if name in MAXIMISED else 'least'} {METRICS[name].words if name else 'error + ECE'}"
    )
    caps = [
        f"{METRICS[name].words} at {'least' if name in MAXIMISED else 'most'} {cap:g}"
        for name, cap in select.caps.items()
    ]
    return f"{goal} with {' and '.join(caps)}" if caps else goal


def describe_failures(trials: Iterable[Trial]) -> str:
    reasons = Counter(trial.reason for trial in trials if trial.state == "FAIL")
    causes = "".join(f"\n  {count} × {reason}" for reason, count in reasons.most_common(3))
    return f"Every trial has failed, {reasons.total()} in all:{causes}"


def summarise(study: Study) -> Status:
    spec, trials = study.spec, study.trials
    states = Counter(trial.state for trial in trials)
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
        front=pareto_front(trials, spec.objectives),
        best=best_trial(trials, selection_of(spec)),
        rule=describe_rule(spec),
        driver=study.driver,
        task=study.data.task,
    )


def _within_caps(metrics: Metrics, select: Selection) -> bool:
    return all(
        metrics[name] >= cap if name in MAXIMISED else metrics[name] <= cap
        for name, cap in select.caps.items()
    )
