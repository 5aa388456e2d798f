"""The report of a study: one HTML file that works offline. Its words are in dashboards/."""

import os
from importlib.metadata import version
from pathlib import Path

from ans_tune.reports.curve_figures import compared_settings, trials_to_draw
from ans_tune.reports.gallery import Gallery
from ans_tune.reports.model_figures import contender_label
from ans_tune.reports.output import write_text
from ans_tune.reports.pages import render_page
from ans_tune.search.ranking import summarise
from ans_tune.spec.writer import study_text


def write_report(gallery: Gallery, path: str | os.PathLike[str]) -> Path:
    """Write the report of a study, finished or not, and return where it is."""
    study = gallery.study
    page = render_page(
        "report.html",
        gallery=gallery,
        study=study,
        status=summarise(study),
        findings=gallery.findings,
        curves_drawn=len(trials_to_draw(gallery.findings)),
        curves_by_setting=bool(compared_settings(gallery.findings)),
        contender_label=contender_label,
        # `resume --trials` may have raised the budget above the file's.
        study_file=study_text(study.spec, trials=study.budget),
        version=version("ans-tune"),
    )
    return write_text(path, page)
