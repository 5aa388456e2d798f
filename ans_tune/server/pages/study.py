"""A study's page. Its figures are a request of their own, so that the verdict need not wait for them."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response

from ans_tune.errors import UnknownStudyError
from ans_tune.records import Status, Trial
from ans_tune.reports.figures.heatmap import draw_heatmap
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.findings.map_choice import choose_maps
from ans_tune.reports.findings.summary import Findings
from ans_tune.server.pages.actions import obstacles_of
from ans_tune.server.pages.cell import links_by_cell
from ans_tune.server.pages.rendering import PageRoute, backend_of, page, recently, render
from ans_tune.server.redaction import Redactor
from ans_tune.spec.setting_table import BUILT_IN_SETTINGS
from ans_tune.spec.writer import study_text
from ans_tune.store.activity import Activity, read_activity
from ans_tune.store.database import Database
from ans_tune.store.fills import read_with_fills
from ans_tune.store.reading import get_entry
from ans_tune.studies.report import stored_figures
from ans_tune.studies.status import read_status_and_study

router = APIRouter(route_class=PageRoute)
_ROWS_A_PAGE = 50


class TrialRows(NamedTuple):
    """One page of the table. `states` counts all trials by their state."""

    trials: list[Trial]
    number: int
    pages: int
    states: dict[str, int]


@router.get("/study")
def show_study(request: Request, name: str, sort: str = "", state: str = "", at: int = 1) -> Response:
    """`sort` is a column, after a minus for the highest first. `at` is the page of the table."""
    database = backend_of(request).database
    status, figures, activity = recently(
        request, ("study", name), lambda redactor: _read(database, name, redactor)
    )
    values: dict[str, Any] = {"status": status, "figures": figures, "activity": activity}
    values["obstacles"] = obstacles_of(request, status)
    if not figures:
        return page(render(request, "study", BUILT_IN_SETTINGS, **values))
    study, findings = figures.study, figures.findings
    values |= {"study": study, "findings": findings, "rows": _rows(findings, sort, state, at)}
    values |= {"sort": sort, "state": state}
    values["study_file"] = study_text(study.spec, trials=study.budget)
    return page(render(request, "study", study.spec.search_space.table, **values))


@router.get("/study/figures")
def show_figures(request: Request, name: str) -> Response:
    def draw(redactor: Redactor) -> str:
        database = backend_of(request).database
        entry = get_entry(database, name)
        figures = StudyFigures(redactor.study(read_with_fills(database, entry, entry.spec.rungs[:1])))
        return render(
            request,
            "figures",
            entry.spec.search_space.table,
            name=name,
            figures=figures,
            maps=choose_maps(figures.study, others=False),
            draw_heatmap=draw_heatmap,
            links_by_cell=links_by_cell,
        )

    return page(recently(request, ("figures", name), draw))


def _read(database: Database, name: str, redactor: Redactor) -> tuple[Status, StudyFigures | None, Activity]:
    try:
        status, study = read_status_and_study(database, name)
    except UnknownStudyError:
        raise UnknownStudyError(
            f"There is no study named '{name}'. It may have been renamed or deleted."
        ) from None
    figures = stored_figures(database, get_entry(database, name), redactor.study(study)) if study else None
    return (
        redactor.status(status),
        figures,
        redactor.activity(read_activity(database, name).get(name, Activity())),
    )


def _rows(findings: Findings, sort: str, state: str, at: int) -> TrialRows:
    by_state = defaultdict(list)
    for trial in findings.ranking:
        by_state[trial.state_words].append(trial)
    trials = by_state.get(state, []) if state else findings.ranking
    if sort:
        cells = [(_cell(trial, sort.removeprefix("-")), trial) for trial in trials]
        filled = [(cell, trial) for cell, trial in cells if cell is not None]
        filled.sort(key=lambda pair: (isinstance(pair[0], str), pair[0]), reverse=sort.startswith("-"))
        trials = [trial for _, trial in filled] + [trial for cell, trial in cells if cell is None]
    pages = math.ceil(len(trials) / _ROWS_A_PAGE) or 1
    at = min(max(at, 1), pages)
    counts = {name: len(own) for name, own in by_state.items()}
    return TrialRows(trials[(at - 1) * _ROWS_A_PAGE : at * _ROWS_A_PAGE], at, pages, counts)


def _cell(trial: Trial, column: str) -> Any:
    kind, _, name = column.partition(":")
    own = {"number": trial.number, "state": trial.state_words, "epochs": trial.epochs}
    value = {"score": trial.metrics, "setting": trial.params, "trial": own}.get(kind, {}).get(name)
    return value if isinstance(value, str | int | float) else None
