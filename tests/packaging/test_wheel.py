"""The built wheel, installed in an environment that cannot see the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest
from rig.command import wait_for

ROOT = Path(__file__).parents[2]
INSIDE = ("dashboards", "search_spaces", "storage")
IMPORT_ALL = """
import importlib, pkgutil, sys, ans_tune
for module in pkgutil.walk_packages(ans_tune.__path__, "ans_tune."):
    # The one runs the command line, and the other a migration.
    if not module.name.endswith((".__main__", ".migrations.env")):
        assert importlib.import_module(module.name).__file__.startswith(sys.prefix), module.name
print(sum(getattr(ans_tune, name) is not None for name in ans_tune.__all__))
"""
pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("wheel")]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The dependencies are borrowed. A line of a .pth file adds their folder without the editable install's hook."""
    source, folder = (tmp_path_factory.mktemp(name) for name in ("source", "environment"))
    for name in ("ans_tune", *INSIDE):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", "."], cwd=source, check=True
    )
    venv.create(folder, symlinks=True)
    wheel = next(source.glob("*.whl"))
    subprocess.run(
        [*pip, "--python", folder / "bin/python", "install", "--no-deps", "--no-index", wheel], check=True
    )
    shutil.rmtree(source)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "borrowed.pth").write_text(
        "\n".join(one for one in sys.path if one.endswith("site-packages"))
    )
    return folder, packages / "ans_tune"


def files_of(folder):
    return {
        file.relative_to(folder) for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc"
    }


def test_it_holds_every_file_and_each_module_imports(installed, tmp_path):
    folder, package = installed
    inside = {name / file for name in INSIDE for file in files_of(ROOT / name)}
    assert files_of(package) == files_of(ROOT / "ans_tune") | inside
    imported = subprocess.run(
        [folder / "bin/python", "-c", IMPORT_ALL], cwd=tmp_path, capture_output=True, text=True
    )
    assert imported.returncode == 0, imported.stderr
    assert int(imported.stdout) > 40


def test_it_runs_reports_exports_and_serves(installed, command, monkeypatch):
    monkeypatch.setattr("rig.command.EXECUTABLE", str(installed[0] / "bin/ans-tune"))
    command.environment["PYTHONPATH"], command.forks = "", False
    space = {"method": ["none", "dropout", "ans", "depth"], "width": 16}
    command("run", command.write("small", search="grid", epochs=2, space=space), "--workers", 1)
    command("report", "small", "-o", "small.html")
    assert "plotly" in (command.folder / "small.html").read_text()
    command("export", "small", "-o", "model")
    server = command.start("serve-model", "model", "--port", 0)

    def address():
        assert server.poll() is None, server.err
        return re.search(r"http://127\.0\.0\.1:\d+", server.out + server.err)

    with httpx.Client(base_url=wait_for(address, "the server")[0], trust_env=False, timeout=60) as client:
        assert "small" in client.get("/").text
        answer = client.post("/predict", json=[[[0] * 8] * 8])
        assert answer.status_code == 200, answer.text
        assert answer.json()[0]["prediction"] in range(10)
