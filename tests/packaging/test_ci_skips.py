import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
SKIPPING = """
import pytest
def test_without_a_gpu(): pytest.skip("needs a real GPU")
def test_without_a_program(): pytest.skip("strace is not installed")
"""


@pytest.mark.processes
def test_in_ci_only_a_test_that_needs_other_hardware_may_skip(tmp_path):
    shutil.copy(TESTS / "conftest.py", tmp_path)
    (tmp_path / "test_skipping.py").write_text(SKIPPING)
    (tmp_path / "test_whole_file.py").write_text("import pytest; pytest.importorskip('no_such_library')")
    arguments = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    variables = os.environ | {"CI": "true", "PYTHONPATH": str(TESTS)}
    done = subprocess.run(arguments, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert "1 failed, 1 skipped, 1 error" in done.stdout
    assert "Skipped in CI: strace is not installed" in done.stdout
