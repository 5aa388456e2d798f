"""Stores and checkpoints of other releases lose nothing by being opened."""

import contextlib
import json
import re
import shutil
import sqlite3
import stat
from importlib.resources import files
from pathlib import Path

import pytest
import safetensors.numpy
from alembic import command
from alembic.config import Config
from rig.earlier_store import as_tables_4
from rig.stand_ins import pretend
from sqlalchemy import MetaData, insert, select, text

import ans_tune
from ans_tune.checkpoint_header import FUNCTION_FORMAT, LOOP_FORMAT
from ans_tune.functions import state
from ans_tune.jobs import Checkpoint
from ans_tune.store import queue, schema
from ans_tune.store.database import Database
from ans_tune.store.fills import read_with_fills
from ans_tune.store.reading import get_entry, read_confirmations
from ans_tune.store.requests import read_requests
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


def copied_to(postgres, file="ans-tune.db"):
    """The URL of a PostgreSQL store with the tables and the rows of this one."""
    url, earlier = postgres.new_database(), MetaData()

    def fill(connection, source):
        schema._create_optuna_tables(connection)
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(files("ans_tune.storage") / "migrations"))
        command.upgrade(config, source.scalar(text("SELECT * FROM ans_version")))
        earlier.reflect(connection)
        for table in (one for one in earlier.sorted_tables if "version" not in one.name):
            if rows := source.execute(select(table)).all():
                connection.execute(insert(table), [row._asdict() for row in rows])

    with Database(url) as database, Database(f"sqlite:///{file}") as original:
        original.read(lambda source: database.write(lambda connection: fill(connection, source)))
    return url


def version(url):
    with Database(url) as database:
        return database.read(lambda connection: connection.scalar(text("SELECT * FROM ans_version")))


def contents(url):
    with Database(url) as database:
        entries = [get_entry(database, one.name) for one in ans_tune.status(storage=url)]
        return [
            (
                entry.spec.to_store(),
                entry.spec.defaults,
                read_confirmations(database, entry),
                read_with_fills(database, entry).fills,
                ans_tune.trials(entry.spec.name, storage=url),
            )
            for entry in entries
        ]


@pytest.mark.parametrize(
    ("fixture", "name"),
    [("format-1", "released"), ("release-0.1.0", "plans"), ("release-0.1.0-tables-4", "visits")],
)
def test_postgresql_is_read_as_it_is_and_upgraded_by_the_first_write(sqlite, postgres, fixture, name):
    shutil.copy(FIXTURES / fixture / "ans-tune.db", ".")
    url, revision = copied_to(postgres), version(sqlite)
    assert contents(url) == contents(sqlite)
    assert ans_tune.status(storage=url) == ans_tune.status()
    assert ans_tune.report(name, storage=url).exists()
    assert ans_tune.clean(dry_run=True, storage=url).removed == []
    assert version(url) == revision
    assert ans_tune.rename(name, "new", storage=url).name == ans_tune.rename(name, "new").name == "new"
    assert version(url) == REVISIONS[-1]
    assert contents(url) == contents(sqlite)
    assert ans_tune.status(storage=url) == ans_tune.status()


def test_a_reader_of_earlier_tables_goes_on_when_another_upgrades_them(sqlite, postgres):
    shutil.copy(FIXTURES / "format-3" / "ans-tune.db", ".")
    with Database(url := copied_to(postgres)) as database:
        before = get_entry(database, "released")
        ans_tune.rename("released", "new", storage=url)
        assert (get_entry(database, "new").uid, database.outdated) == (before.uid, None)


def test_a_connection_that_may_only_read_is_told_how_earlier_tables_are_upgraded(sqlite, postgres):
    shutil.copy(FIXTURES / "format-3" / "ans-tune.db", ".")
    read_only = f"{copied_to(postgres)}?options=-c%20default_transaction_read_only%3Don"
    with pytest.raises(ans_tune.InputError, match=r"earlier release.*Nothing was changed.*owner"):
        ans_tune.status(storage=read_only)


@pytest.fixture(params=["sqlite", "postgresql"])
def moved(request, sqlite):
    """Gives the URL of the store in the working folder, or of its copy on PostgreSQL."""
    if request.param == "sqlite":
        return lambda: sqlite
    postgres = request.getfixturevalue("postgres")
    return lambda: copied_to(postgres)


def test_steps_that_were_added_up_in_binary_are_mended(workers, moved):
    space, blurred = {"weight_decay": {"low": 0.1, "high": 0.4, "step": 0.1}}, 0.1 + 0.2
    ans_tune.run({"name": "s", "data": "digits", "search": "grid", "epochs": 1, "space": space})
    with as_tables_4() as store:
        assert store.execute(
            "UPDATE trial_params SET param_value = ? WHERE param_value = 0.3", [blurred]
        ).rowcount
        settings = json.dumps({"weight_decay": blurred})
        store.execute("INSERT INTO ans_requests VALUES (1, 1, ?, 2)", [settings])
        store.execute("INSERT INTO ans_confirmations VALUES (1, 'key', ?, '{}')", [settings])
    with Database(url := moved()) as database:
        assert [one.params["weight_decay"] for one in ans_tune.trials("s", storage=url)] == [
            0.1,
            0.2,
            0.3,
            0.4,
        ]
        entry = get_entry(database, "s")
        (request,) = database.read(lambda connection: read_requests(connection, entry))
        ((confirmed, _),) = read_confirmations(database, entry)
    assert request.params["weight_decay"] == confirmed["weight_decay"] == 0.3


def test_the_queue_keeps_its_rows_and_the_submissions_that_it_still_knows(moved):
    shutil.copy(FIXTURES / "format-3" / "ans-tune.db", ".")
    study = {"name": "sent", "search": "grid", "pruning": {"rule": "pareto"}}
    rows = [(4, "sent", "run", {"study": study}), (7, "extended", "resume", {"name": "extended"})]
    with contextlib.closing(sqlite3.connect("ans-tune.db")) as store, store:
        store.executemany(
            "INSERT INTO ans_queue VALUES (?, 'server', ?, 'digest', ?, ?, 3, '', 'stopped', 1, NULL)",
            [(*row[:3], json.dumps(row[3])) for row in rows],
        )
    with Database(moved()) as database:
        sent, extended = found = queue.read_queue(database).values()
        assert [(one.id, one.name, one.call, one.arguments) for one in found] == rows
        assert sent.submission["arguments"]["study"]["pruning"] == {"rule": "pareto", "scheduler": "halving"}
        assert (sent.submission["call"], extended.submission) == ("run", None)
        with pytest.raises(ans_tune.AnsTuneError, match=r"(?i)unique"):
            queue.enqueue(database, server="server", name="sent", call="run", arguments={}, budget=1, task="")


def test_no_migration_imports_what_a_later_release_may_change():
    scripts = list(Path(str(files("ans_tune.storage"))).glob("migrations/versions/v*.py"))
    assert len(scripts) == len(REVISIONS)
    assert not any(re.search(r"(from|import) ans_tune", one.read_text()) for one in scripts)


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
