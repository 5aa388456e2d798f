"""The folder that `versus` writes."""

from pathlib import Path

from ans_tune.reports.versus.figures import draw_all
from ans_tune.reports.versus.judgement import judge
from ans_tune.reports.versus.own_files import DIFFERENCES, REPORT, RUNS, TABLE, replace_files
from ans_tune.reports.versus.page import page_of
from ans_tune.reports.versus.tables import differences_csv, latex_table, runs_csv
from ans_tune.versus_records import Experiment


def write_folder(experiment: Experiment, folder: Path) -> None:
    judgement = judge(experiment)
    drawings = draw_all(experiment, judgement.differences, ["svg", "pdf"])
    texts = {
        RUNS: runs_csv(experiment),
        DIFFERENCES: differences_csv(judgement.differences),
        TABLE: latex_table(experiment, judgement.differences),
        REPORT: page_of(experiment, judgement, drawings),
    }
    figures = {f"{one.name}.{suffix}": content for one in drawings for suffix, content in one.files.items()}
    # A file name that is not UTF-8 may stand in a text, as a data path or in a failure's reason.
    encoded = {name: text.encode(errors="replace") for name, text in texts.items()}
    replace_files(folder, experiment.name, figures | encoded)
