"""The folder that `versus` writes."""

from pathlib import Path

from ans_tune.errors import InputError
from ans_tune.output_files import written_aside
from ans_tune.reports.output import write_text
from ans_tune.reports.versus.figures import draw_all
from ans_tune.reports.versus.judgement import judge
from ans_tune.reports.versus.page import page_of
from ans_tune.reports.versus.tables import differences_csv, latex_table, runs_csv
from ans_tune.versus_records import Experiment


def write_folder(experiment: Experiment, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Give another path.") from None
    judgement = judge(experiment)
    write_text(folder / "runs.csv", runs_csv(experiment))
    write_text(folder / "differences.csv", differences_csv(judgement.differences))
    write_text(folder / "table.tex", latex_table(experiment, judgement.differences))
    drawings = draw_all(experiment, judgement.differences, ["svg", "pdf"])
    for drawing in drawings:
        for suffix, content in drawing.files.items():
            with written_aside(folder / f"{drawing.name}.{suffix}") as aside:
                aside.write_bytes(content)
    write_text(folder / "report.html", page_of(experiment, judgement, drawings))
