"""A trial's page: its settings, its curves, and why it ended as it did."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response

from ans_tune.errors import AnsTuneError, UnknownStudyError
from ans_tune.reports.figures.trial import draw_trial
from ans_tune.reports.findings.summary import Findings
from ans_tune.search.ranking import describe_breaches
from ans_tune.server.pages.rendering import PageRoute, backend_of, page, recently, render
from ans_tune.server.redaction import Redactor
from ans_tune.store.activity import read_trial_times
from ans_tune.store.reading import StoredStudy, get_entry, read_curve, read_study
from ans_tune.studies.logs import stored_log

router = APIRouter(route_class=PageRoute)
_LAST_LINES, _LONGEST_LOG = 200, 2**16


@router.get("/trial")
def show_trial(request: Request, name: str, number: int) -> Response:
    database = backend_of(request).database
    entry = get_entry(database, name)
    curve = read_curve(database, entry, number) if 0 <= number < 2**31 else []
    study = recently(
        request, ("trials", name), lambda redactor: redactor.study(read_study(database, entry, ()))
    )
    trials = {trial.number: trial for trial in study.trials}
    if number not in trials:
        raise UnknownStudyError(f"The study '{name}' has no trial {number}.")
    trial, findings = replace(trials[number], curve=curve), Findings(study)
    best = findings.best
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
        findings=findings,
        breaches=describe_breaches(study.spec.constraints, trial.metrics, study.spec),
        is_best=bool(best and not rival),
        neighbours=[other if other in trials else None for other in (number - 1, number + 1)],
        fixed={
            k: v for k, v in study.spec.search_space.settings(trial.params).items() if k not in trial.params
        },
        log=_end_of_log(request, entry, number),
        curves=draw_trial(study.spec, trial, rival),
        times=read_trial_times(database, entry, number),
    )
    return page(text)


def _end_of_log(request: Request, entry: StoredStudy, number: int) -> str:
    try:
        log = (
            stored_log(backend_of(request).database, entry, number)
            if entry.spec.workload.reports_itself
            else ""
        )
    except AnsTuneError as error:
        log = str(error)
    end = "".join(log[-_LONGEST_LOG:].splitlines(keepends=True)[-_LAST_LINES:])
    return log and Redactor.of(request.scope).log("[The start is left out.]\n" * (end != log) + end)
