import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

CONFTEST = """
from rig.quick import Quick
def pytest_addoption(parser): parser.addoption("--quick", action="store_true")
def pytest_configure(config): config.pluginmanager.register(Quick(config))
"""
TESTS = """
import pytest
def test_long(): pass
def test_short(): pass
def test_new(): pass
@pytest.mark.processes
def test_with_a_server(): pass
"""


@pytest.mark.processes
def test_quick_runs_the_fastest_tests_that_fit_and_notes_their_times(tmp_path):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_a.py").write_text(TESTS)
    cache = tmp_path / ".pytest_cache/v/ans-tune/seconds"
    cache.parent.mkdir(parents=True)
    cache.write_text(json.dumps({"test_a.py::test_long": 50, "test_a.py::test_short": 40}))
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    arguments = [sys.executable, "-m", "pytest", "--quick", "-v"]
    printed = subprocess.check_output(arguments, cwd=tmp_path, env=variables, text=True)
    assert re.findall(r"::(\w+) PASSED", printed) == ["test_short", "test_new"]
    noted = json.loads(cache.read_text())
    assert noted["test_a.py::test_long"] == 50
    assert noted.keys() == {f"test_a.py::test_{name}" for name in ("long", "short", "new")}
    assert noted["test_a.py::test_short"] != 40
