"""Stores and checkpoints of other releases lose nothing by being opened."""

import contextlib
import shutil
import sqlite3
import stat
from importlib.resources import files
from pathlib import Path

import pytest
import safetensors.numpy
from alembic import command
from alembic.config import Config
from rig.stand_ins import pretend
from sqlalchemy import MetaData, insert, select, text

import ans_tune
from ans_tune.checkpoint_header import FUNCTION_FORMAT, LOOP_FORMAT
from ans_tune.functions import state
from ans_tune.jobs import Checkpoint
from ans_tune.store import schema
from ans_tune.store.database import Database
from ans_tune.store.tables import REVISIONS, VERSION_TABLE
from ans_tune.training import snapshot

FIXTURES = Path(__file__).parents[1] / "fixtures"


def dump(file):
    with contextlib.closing(sqlite3.connect(file)) as store:
        return list(store.iterdump())


def test_a_sqlite_store_is_copied_aside_once_and_over_no_other_file(sqlite, capsys):
    shutil.copy(original := FIXTURES / "format-3" / "ans-tune.db", ".")
    Path("ans-tune.db").chmod(0o600)
    Path("ans-tune.db.tables-3.bak").write_text("an earlier copy")
    assert ans_tune.status() == ans_tune.status() != []
    copy = Path("ans-tune.db.tables-3-2.bak").resolve()
    assert capsys.readouterr().err.count(str(copy)) == 1
    assert dump(copy) == dump(original) != dump("ans-tune.db")
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert Path("ans-tune.db.tables-3.bak").read_text() == "an earlier copy"
    assert len(list(Path().iterdir())) == 3


def test_a_store_that_cannot_be_copied_is_not_upgraded(sqlite, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    shutil.copy(original := FIXTURES / "format-3" / "ans-tune.db", ".")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ans_tune.InputError, match=r"No space left.*Nothing was changed"):
        ans_tune.status()
    assert [path.read_bytes() for path in Path().iterdir()] == [original.read_bytes()]


@pytest.mark.parametrize("revision", ["1", "3"])
def test_postgresql_is_read_as_it_is_and_upgraded_by_the_first_write(sqlite, postgres, revision):
    shutil.copy(FIXTURES / f"format-{revision}" / "ans-tune.db", ".")
    url, earlier = postgres.new_database(), MetaData()

    def fill(connection):
        schema._create_optuna_tables(connection)
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(files("ans_tune.storage") / "migrations"))
        command.upgrade(config, revision)
        earlier.reflect(connection)
        with Database(sqlite) as source:
            for table in (one for one in earlier.sorted_tables if "version" not in one.name):
                if rows := source.read(lambda reader, table=table: reader.execute(select(table)).all()):
                    connection.execute(insert(table), [row._asdict() for row in rows])

    def version():
        return database.read(lambda connection: connection.scalar(text("SELECT * FROM ans_version")))

    with Database(url) as database:
        database.write(fill)
        assert ans_tune.trials("released", storage=url) == ans_tune.trials("released")
        assert ans_tune.status(storage=url) == ans_tune.status()
        assert ans_tune.report("released", storage=url).exists()
        assert ans_tune.clean(dry_run=True, storage=url).removed == []
        assert version() == revision
        assert ans_tune.rename("released", "new", storage=url).name == "new"
        assert version() == REVISIONS[-1]


def newer(key, version):
    return safetensors.numpy.save({}, {key: str(version + 1)})


def test_both_readers_refuse_a_newer_checkpoint():
    with pytest.raises(ans_tune.InputError, match="newer ans-tune"):
        snapshot.read(Checkpoint(1, newer(*LOOP_FORMAT)))
    with pytest.raises(ans_tune.InputError, match="newer ans-tune"):
        state.load(newer(*FUNCTION_FORMAT))


@pytest.mark.parametrize("kind", [LOOP_FORMAT, FUNCTION_FORMAT])
def test_resume_refuses_a_newer_checkpoint_and_keeps_it(workers, kind):
    def work(job):
        for report in pretend(job):
            report.checkpoints[0] = Checkpoint(report.checkpoints[0].epoch, newer(*kind))
            yield report

    workers.work = work
    workers.stop_after(1)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run({"name": "s", "data": "digits", "epochs": 2, "trials": 1})
    with pytest.raises(ans_tune.InputError, match="newer ans-tune"):
        ans_tune.resume("s")
    assert [(trial.state, trial.epochs) for trial in ans_tune.trials("s")] == [("WAITING", 1)]
    assert [file.read_bytes() for file in Path().glob("ans-tune.artifacts/*/*")] == [newer(*kind)]
