import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"


def unpack(release, folder):
    """Makes the working folder a project as a release left it. Gives a reader of its JSON files."""
    shutil.copytree(FIXTURES / release, folder, dirs_exist_ok=True)
    for archive in folder.glob("*.zip"):
        shutil.unpack_archive(archive)
    with contextlib.closing(sqlite3.connect("ans-tune.db")) as store, store:
        store.execute("UPDATE ans_studies SET spec = replace(spec, '/PROJECT', ?)", [str(folder)])
    return lambda name: json.loads((folder / f"{name}.json").read_text())


@pytest.fixture(params=["release-0.1.0"])
def released(request, workers, tmp_path):
    """As release 2339af1 left it, with its folder spelled /PROJECT. `printed` is what its commands printed."""
    workers.work = None
    return unpack(request.param, tmp_path)


@pytest.fixture
def tables_4(workers, tmp_path):
    """As release ebc0d53 left it: a stopped table, function and plugin study, 16-bit images, and two of `auto`."""
    workers.work = None
    return unpack("release-0.1.0-tables-4", tmp_path)
