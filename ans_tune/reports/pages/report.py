"""The report of a study: one HTML file that works offline. Its words are in dashboards/."""

import os
from importlib.metadata import version
from pathlib import Path

from ans_tune.reports.figures.curves import compared_settings, trials_to_draw
from ans_tune.reports.figures.heatmap import draw_heatmap
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.output import write_text
from ans_tune.reports.pages.templates import render_page
from ans_tune.search.ranking import summarise
from ans_tune.spec.writer import study_text


def write_report(figures: StudyFigures, path: str | os.PathLike[str]) -> Path:
    """Write the report of a study, finished or not, and return where it is."""
    study, folder = figures.study, Path(path).parent
    page = render_page(
        "report.html",
        study.spec.search_space.table,
        figures=figures,
        study=study,
        status=figures.status or summarise(study),
        findings=figures.findings,
        curves_drawn=len(trials_to_draw(figures.findings)),
        curves_by_setting=bool(compared_settings(figures.findings)),
        draw_heatmap=draw_heatmap,
        # `resume --trials` may have raised the budget above the file's.
        study_file=study_text(study.spec, beside=folder, trials=study.budget),
        version=version("ans-tune"),
    )
    return write_text(path, page)
