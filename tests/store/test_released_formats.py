"""Each tests/fixtures/format-N is a store as a release left it. Add one for a new format; never change one.

`stopped.json` is what `trials --format json` printed then, and `undisturbed.json` each trial's NLL by epoch
when that release ran the study with no stop and no pruning.
"""

import json
import shutil
from pathlib import Path

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import ans_tune
from ans_tune.store import tables

FORMATS = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*"))


@pytest.mark.parametrize("fixture", FORMATS, ids=lambda path: path.name)
def test_a_released_store_opens_whole_and_resumes(workers, command, tmp_path, fixture):
    shutil.copytree(fixture, tmp_path, dirs_exist_ok=True)
    stopped = json.loads((fixture / "stopped.json").read_text())
    listed = json.loads(command("trials", "released", "--format", "json").out)
    assert [{key: now[key] for key in then} for now, then in zip(listed, stopped, strict=True)] == stopped

    workers.work, notices = None, []
    status = ans_tune.resume("released", on_progress=lambda progress: notices.extend(progress.notices))
    assert (status.state, notices) == ("finished", [])
    resumed = {member.number: member.epochs_done for job in reversed(workers.jobs) for member in job.members}
    assert len(resumed) >= 2
    assert resumed == {number: stopped[number]["epochs"] for number in resumed}
    undisturbed = json.loads((fixture / "undisturbed.json").read_text())
    for trial, expected in zip(ans_tune.trials("released"), undisturbed, strict=True):
        assert [entry["nll"] for entry in trial.curve] == pytest.approx(expected[: trial.epochs], rel=1e-6)


@pytest.mark.parametrize("fixture", FORMATS, ids=lambda path: path.name)
def test_a_released_store_is_led_to_the_declared_tables(sqlite, tmp_path, fixture):
    shutil.copytree(fixture, tmp_path, dirs_exist_ok=True)
    assert len(ans_tune.trials("released")) == len(json.loads((fixture / "stopped.json").read_text()))
    options = {"include_name": lambda name, kind, _: kind != "table" or name in tables.metadata.tables}
    with sqlalchemy.create_engine(sqlite, poolclass=sqlalchemy.NullPool).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata) == []
