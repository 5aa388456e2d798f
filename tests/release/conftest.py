import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").glob("release-*"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def released(request, workers, tmp_path):
    """The working folder is a project as a release left it (see record.py). Gives a reader of its JSON files."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    shutil.unpack_archive("photos.zip")
    with contextlib.closing(sqlite3.connect("ans-tune.db")) as store, store:
        store.execute("UPDATE ans_studies SET spec = replace(spec, '/PROJECT', ?)", [str(tmp_path)])
    workers.work = None
    return lambda name: json.loads((tmp_path / f"{name}.json").read_text())
