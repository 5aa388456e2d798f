"""A trial's page: its settings, its curves, and why it ended as it did."""

from dataclasses import replace
from statistics import median
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from ans_tune.errors import UnknownStudyError
from ans_tune.records import Study, Trial
from ans_tune.reports.figures.trial import draw_trial
from ans_tune.search.ranking import best_trial
from ans_tune.server.pages.rendering import PageRoute, backend_of, page, recently, render
from ans_tune.store.activity import read_activity, read_trial_times
from ans_tune.store.reading import get_entry, read_curve, read_study

router = APIRouter(route_class=PageRoute)


class Standing(NamedTuple):
    """A pruned trial among the `peers` that reached its last epoch, of which so many `went_on`.

    `scores` has, by metric, its own, its place, and the median of those that went on.
    """

    peers: int
    went_on: int
    scores: dict[str, tuple[float, int, float | None]]


def state_of(trial: Trial) -> str:
    if trial.state == "WAITING" and trial.epochs:
        return "resting"
    return "failed" if trial.state == "FAIL" else trial.state.lower()


@router.get("/trial")
def show_trial(request: Request, name: str, number: int) -> Response:
    database = backend_of(request).database
    entry = get_entry(database, name)
    curve = read_curve(database, entry, number) if 0 <= number < 2**31 else []
    last = [one["epoch"] for one in curve[-1:] if one["epoch"] in entry.spec.rungs]
    study = recently(
        request, ("trials", name, *last), lambda redactor: redactor.study(read_study(database, entry, last))
    )
    trials = {trial.number: trial for trial in study.trials}
    if number not in trials:
        raise UnknownStudyError(f"The study '{name}' has no trial {number}.")
    trial, best = replace(trials[number], curve=curve), best_trial(study.trials, study.spec.selection)
    rival = (
        replace(best, curve=read_curve(database, entry, best.number))
        if best and best.number != number
        else None
    )
    text = render(
        request,
        "trial",
        study.spec.search_space.table,
        study=study,
        trial=trial,
        state=state_of(trial),
        is_best=bool(best and not rival),
        neighbours=[other if other in trials else None for other in (number - 1, number + 1)],
        fixed={
            k: v for k, v in study.spec.search_space.settings(trial.params).items() if k not in trial.params
        },
        standing=_standing(study, trial) if trial.state == "PRUNED" and last else None,
        curves=draw_trial(study.spec, trial, rival),
        times=read_trial_times(database, entry, number),
        activity=read_activity(database, name)[name],
    )
    return page(text)


def _standing(study: Study, trial: Trial) -> Standing:
    epoch, scores = trial.epochs, {}
    peers = [(one, entry) for one in study.trials for entry in one.curve if entry["epoch"] == epoch]
    for name in (name for name in study.spec.scores[:3] if name in trial.metrics):
        own, sign = trial.metrics[name], -1 if study.spec.metric(name).better == "higher" else 1
        place = 1 + sum(sign * entry[name] < sign * own for _, entry in peers if name in entry)
        kept = [entry[name] for one, entry in peers if one.epochs > epoch and name in entry]
        scores[name] = own, place, median(kept) if kept else None
    return Standing(len(peers), sum(one.epochs > epoch for one, _ in peers), scores)
