"""The report of a study: one HTML file that works offline. Its words are in dashboards/."""

import os
from pathlib import Path

from plotly.graph_objects import Figure

from ans_tune.records import Study
from ans_tune.reports.curve_figures import (
    depth_trials_to_draw,
    draw_activation,
    draw_curves,
    draw_depth,
    trials_to_draw,
)
from ans_tune.reports.findings import Findings
from ans_tune.reports.front_figure import draw_front
from ans_tune.reports.map_choice import choose_maps
from ans_tune.reports.output import checked_suffix, write_text
from ans_tune.reports.pages import render_page
from ans_tune.search.ranking import summarise
from ans_tune.spec.writer import study_text


def write_report(study: Study, path: str | os.PathLike[str]) -> Path:
    """Write the report of a study, finished or not, and return where it is."""
    checked_suffix(path, [".html", ".htm"])
    findings = Findings(study)
    drawn = trials_to_draw(findings)
    page = render_page(
        "report.html",
        study=study,
        status=summarise(study),
        findings=findings,
        front=draw_front(findings),
        maps=choose_maps(study),
        curves=[draw_curves(findings, drawn, metric) for metric in study.spec.scores[:2] if drawn],
        curves_drawn=len(drawn),
        depth=_depth_figures(findings),
        # `resume --trials` may have raised the budget above the file's.
        study_file=study_text(study.spec, trials=study.budget),
    )
    return write_text(path, page)


def _depth_figures(findings: Findings) -> list[Figure]:
    trials = depth_trials_to_draw(findings)
    return [draw_activation(trials), draw_depth(trials)] if trials else []
