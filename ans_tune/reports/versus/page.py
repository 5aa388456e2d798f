"""A comparison's report: one page, which holds its figures and needs no script."""

import base64

from ans_tune.reports.pages.templates import render_page
from ans_tune.reports.versus import sentences, tables
from ans_tune.reports.versus.budget import criterion_words
from ans_tune.reports.versus.figures import Drawing, draw_all
from ans_tune.reports.versus.judgement import Judgement, judge
from ans_tune.versus_records import Experiment, MethodResults


def render(experiment: Experiment) -> str:
    judgement = judge(experiment)
    return page_of(experiment, judgement, draw_all(experiment, judgement.differences, ["svg"]))


def page_of(experiment: Experiment, judgement: Judgement, drawings: list[Drawing]) -> str:
    return render_page(
        "versus.html",
        experiment=experiment,
        judgement=judgement,
        drawings=drawings,
        sentences=sentences,
        tables=tables,
        criterion=criterion_words(experiment.chosen_by),
        winners=_winners,
        address=lambda one: f"data:image/svg+xml;base64,{base64.b64encode(one.files['svg']).decode()}",
    )


def _winners(method: MethodResults) -> dict[int, dict[str, object]]:
    """By repeat, what the winner has of the settings that were searched."""
    return {
        run.repeat: {name: value for name, value in run.settings.items() if name in tables.searched(method)}
        for run in method.runs
    }
