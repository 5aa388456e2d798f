"""A comparison's folder loses none of a user's files."""

import json

import pytest

import ans_tune
from ans_tune.errors import InputError
from ans_tune.reports.versus import own_files
from ans_tune.reports.versus.own_files import replace_files


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def test_only_its_own_unchanged_files_are_replaced_or_removed(tmp_path):
    replace_files(tmp_path, "s", {"runs.csv": b"1", "old.svg": b"1", "edited.svg": b"1"})
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "edited.svg").write_text("mine")
    replace_files(tmp_path, "s", {"runs.csv": b"2"})
    kept = {"runs.csv": b"2", "notes.txt": b"mine", "edited.svg": b"mine"}
    assert contents(tmp_path) == kept
    for name, file, words in (("s", "edited.svg", "would be overwritten"), ("t", "new.svg", "named 's'")):
        with pytest.raises(InputError, match=words):
            replace_files(tmp_path, name, {"runs.csv": b"3", file: b"3"})
    assert contents(tmp_path) == kept


def test_a_write_that_was_cut_short_is_mended(tmp_path, monkeypatch):
    replace_files(tmp_path, "s", dict.fromkeys("ab", b"1"))
    written_aside = own_files.written_aside

    def until_b(path):
        if path.name == "b":
            raise KeyboardInterrupt
        return written_aside(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(own_files, "written_aside", until_b)
        replace_files(tmp_path, "s", dict.fromkeys("ab", b"2"))
    replace_files(tmp_path, "s", dict.fromkeys("ab", b"3"))
    assert contents(tmp_path) == dict.fromkeys("ab", b"3")


def test_a_changed_record_does_not_lead_out_of_the_folder(tmp_path):
    replace_files(folder := tmp_path / "report", "s", {"a": b"1"})
    (tmp_path / "a").write_text("1")
    (record,) = folder.glob(".*")
    record.write_text(json.dumps(json.loads(record.read_text())).replace('"a"', '"../a"'))
    replace_files(folder, "s", {"b": b"1"})
    assert (tmp_path / "a").exists()


def test_a_users_table_is_refused_before_anything_trains(workers, tmp_path):
    (tmp_path / "table.tex").write_text("my paper's")
    with pytest.raises(InputError, match=r"table\.tex would be overwritten"):
        ans_tune.versus("digits", output=".")
    assert not workers.jobs
