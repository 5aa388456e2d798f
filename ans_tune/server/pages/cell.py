"""Where a heatmap's cells lead: to the best trial, or to a page of the runs that were trained for a filled map."""

from fastapi import APIRouter, Request, Response

from ans_tune.errors import UnknownStudyError
from ans_tune.records import Trial
from ans_tune.reports.findings.filled_map import fill_for, map_fill
from ans_tune.reports.findings.metric_map import MetricMap
from ans_tune.reports.findings.summary import Findings
from ans_tune.server.pages.rendering import PageRoute, backend_of, link, page, render
from ans_tune.server.redaction import Redactor
from ans_tune.store.fills import read_with_fills
from ans_tune.store.reading import get_entry

router = APIRouter(route_class=PageRoute)


def links_by_cell(findings: Findings, heatmap: MetricMap) -> dict[str, str]:
    """By "row,column"."""
    name, x, y = findings.study.spec.name, heatmap.x, heatmap.y
    if heatmap.kind == "filled" and (fill := fill_for(findings.study, x, y)):
        cells = {_cell_of(heatmap, run) for run in fill.runs}
        return {cell: link("/cell", name=name, x=x, y=y, cell=cell) for cell in cells}
    return {
        _cell_of(heatmap, trial): link("/trial", name=name, number=trial.number)
        for trial in reversed(findings.ranking)
        if x in trial.params and y in trial.params
    }


@router.get("/cell")
def show_cell(request: Request, name: str, x: str, y: str, cell: str) -> Response:
    database = backend_of(request).database
    study = Redactor.of(request.scope).study(read_with_fills(database, get_entry(database, name), ()))
    if fill := fill_for(study, x, y):
        heatmap = map_fill(study, fill, x, y)
        if runs := [run for run in fill.runs if _cell_of(heatmap, run) == cell]:
            values = {"findings": Findings(study), "heatmap": heatmap, "runs": runs}
            return page(render(request, "cell", study.spec.search_space.table, **values))
    raise UnknownStudyError(f"The study '{name}' has no filled map with this cell.")


def _cell_of(heatmap: MetricMap, trial: Trial) -> str:
    return ",".join(str(axis.slot(trial.params[axis.name])) for axis in reversed(heatmap.axes))
