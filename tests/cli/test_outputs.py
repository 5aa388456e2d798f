import errno
import os
import sys
from pathlib import Path

import pytest

import ans_tune
from ans_tune.cli import main
from ans_tune.output_files import written_aside


def fill_the_disk(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "/tmp/full")


def test_a_write_that_fails_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (path := tmp_path / "p.csv").write_text("earlier")
    with pytest.raises(ans_tune.InputError, match=r"p\.csv: No space left"), written_aside(path) as aside:
        aside.write_text("half")
        fill_the_disk()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("p.csv", "earlier")]


def test_a_replaced_file_keeps_its_mode_and_the_link_to_it(tmp_path):
    (path := tmp_path / "p.csv").touch(0o600)
    (link := tmp_path / "latest.csv").symlink_to(path)
    with written_aside(link) as aside:
        aside.write_text("later")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "later", 0o600)


def test_a_device_is_written_to_and_not_replaced():
    with written_aside(os.devnull) as aside:
        assert aside == Path(os.devnull)


def test_a_full_disk_is_one_line_in_any_command(monkeypatch, capsys):
    monkeypatch.setattr("ans_tune.cli.commands.app", fill_the_disk)
    monkeypatch.setattr("ans_tune.cli.gc", type("Untouched", (), {"set_threshold": id, "freeze": list}))
    monkeypatch.setattr(sys.stdout, "reconfigure", lambda **_: None, raising=False)
    with pytest.raises(SystemExit, match="1"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert "No space left on device (/tmp/full)" in line and "TMPDIR" in line
