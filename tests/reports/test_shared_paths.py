"""What is passed on names none of the machine's folders."""

from dataclasses import replace
from pathlib import Path

import pytest

from ans_tune.errors import InputError
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.output import write_text
from ans_tune.reports.pages.report import write_report
from ans_tune.spec.reader import read_study
from ans_tune.spec.shared_paths import without_folders
from ans_tune.spec.writer import study_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('File "/home/ann/My Work/train.py", line 3', 'File "train.py", line 3'),
        (r'File "C:\Users\ann\train.py", line 3', 'File "train.py", line 3'),
        ("Cannot read /home/ann/t.csv: gone", "Cannot read t.csv: gone"),
        ("No /Users/Jane Doe/My Work (old)/t.csv and/or /a/b", "No t.csv and/or b"),
        ("https://example.org/a/b has timm/resnet, 1/2/2020 and (a)/b/c", None),
    ],
)
def test_absolute_paths_lose_their_folders(text, expected):
    assert without_folders(text) == (expected or text)


def test_a_study_file_finds_the_projects_files_and_only_names_others(tmp_path, monkeypatch):
    (tmp_path / "project/out").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    data = {"path": "data/t.csv", "encoder": str(tmp_path / "private/encoder")}
    spec = read_study({"data": data, "model": "net:build"})
    text = study_text(spec, beside="out")
    assert "private" not in text
    assert str(tmp_path) not in text + study_text(spec)
    again = read_study(write_text("out/study.yaml", text))
    assert (again.data.path, again.model_folder) == (spec.data.path, spec.model_folder)
    assert Path(again.data.encoder).name == "encoder"


def test_a_report_holds_no_folder(make_study, make_trial, tmp_path):
    failed = make_trial(
        0, {"lr": 0.1}, [], "FAIL", 'OSError: /home/ann/x.npy\n  File "/home/ann/net.py", line 1'
    )
    study = make_study([failed], data={"path": "/home/ann/t.csv"}, model="/home/ann/encoder")
    figures = replace(StudyFigures(study), obstacle="There is no file /home/ann/t.csv.")
    page = write_report(figures, tmp_path / "r.html").read_text(encoding="utf-8")
    assert "home/ann" not in page
    assert all(name in page for name in ("t.csv", "net.py", "x.npy"))


def test_a_write_that_fails_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(path, *_, **__):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    target = write_text(tmp_path / "r.html", "earlier")
    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write_text(target, "later")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
