"""`make` installs with uv, which must be told what pip's configuration says."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

_spec = importlib.util.spec_from_file_location("install", Path(__file__).parents[2] / ".ci/install.py")
install = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(install)

CONFIGURATION = """
[global]
index-url = https://me:secret@mirror.example/simple?a=b
find-links = /overruled
timeout = 9
quiet = 1
[install]
find-links =
    /wheels
    /more
no-index = no
[download]
platform = elsewhere
"""


def test_uv_is_told_what_pip_would_obey(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text(CONFIGURATION)
    ours = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PIP_TIMEOUT": "30", "PIP_CONSTRAINT": "caps.txt"}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")} | ours
    monkeypatch.setattr(os, "environ", environment)
    settings = install.pip_settings()
    variables, flags = install.for_uv(settings)
    assert not {"config-file", "quiet"} & set(install.untranslated(settings))
    assert "platform" not in settings and "--no-index" not in flags
    assert (
        variables.items()
        >= {
            "UV_DEFAULT_INDEX": "https://me:secret@mirror.example/simple?a=b",
            "UV_FIND_LINKS": "/wheels,/more",
            "UV_HTTP_TIMEOUT": "30",
            "UV_CONSTRAINT": "caps.txt",
        }.items()
    )


@pytest.mark.parametrize(
    ("listed", "failing", "installers"),
    [
        ("global.quiet='1'", None, ["uv"]),
        ("global.quiet='1'", "uv", ["uv", "pip"]),
        ("global.require-hashes='true'", None, ["pip"]),
    ],
)
def test_pip_installs_where_uv_cannot(monkeypatch, listed, failing, installers):
    ran = []

    def call(command, **_):
        ran.extend([command[2]] * ("--editable" in command))
        return int(command[2] == failing)

    monkeypatch.setattr(subprocess, "call", call)
    monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: listed)
    monkeypatch.setattr(sys, "argv", ["install.py", "."])
    monkeypatch.setattr(sys, "exit", lambda status: None)
    install.main()
    assert ran == installers
