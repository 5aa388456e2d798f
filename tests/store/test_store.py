import contextlib
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import optuna
import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from rig.command import assert_whole, wait_for
from rig.postgres import PASSWORD, free_port

import ans_tune
from ans_tune.store import schema, tables
from ans_tune.store.database import check_sqlite
from ans_tune.store.url import parse_url

STUDY = {"name": "s", "data": "digits", "trials": 20, "epochs": 9}


@contextlib.contextmanager
def connect(url):
    engine = sqlalchemy.create_engine(parse_url(url), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        yield connection


@contextlib.contextmanager
def optuna_storage(url):
    storage = optuna.storages.RDBStorage(parse_url(url).render_as_string(hide_password=False))
    yield storage
    storage.remove_session()
    storage.engine.dispose()


def dump(url):
    with connect(url) as connection:
        names = sqlalchemy.inspect(connection).get_table_names()
        return {name: connection.exec_driver_sql(f"SELECT * FROM {name}").all() for name in names}


def test_optuna_reads_the_same_study(workers, store):
    space = {"method": ["none", "dropout"], "augment": [False, "crop"], "layers": {"low": 1, "high": 9}}
    status = ans_tune.run(STUDY | {"space": space | {"lr": {"low": 1e-4, "high": 0.1, "log": True}}})
    with optuna_storage(store) as storage:
        study = optuna.load_study(study_name="s", storage=storage)
        assert study.metric_names == ["accuracy", "ece"]
        assert [direction.name for direction in study.directions] == ["MAXIMIZE", "MINIMIZE"]
        assert {trial.number for trial in study.best_trials} == {trial.number for trial in status.front}
        for theirs, ours in zip(study.trials, ans_tune.trials("s"), strict=True):
            assert (theirs.number, theirs.state.name, theirs.params) == (ours.number, ours.state, ours.params)
            assert type(ours.params["layers"]) is int
            assert theirs.datetime_start <= theirs.datetime_complete
            last = [ours.curve[-1]["accuracy"], ours.curve[-1]["ece"]]
            assert theirs.values == (last if ours.state == "COMPLETE" else None)


def test_the_migrations_lead_to_the_declared_tables(workers, store):
    ans_tune.run(STUDY)
    with connect(store) as connection:
        options = {"include_name": lambda name, kind, _: kind != "table" or name in tables.metadata.tables}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata) == []
    scripts = ScriptDirectory(ans_tune.storage.__path__[0] + "/migrations")
    assert tuple(script.revision for script in scripts.walk_revisions())[::-1] == tables.REVISIONS


def test_a_store_is_shared_with_other_optuna_studies(workers, store):
    with optuna_storage(store) as storage:
        optuna.create_study(storage=storage, study_name="theirs").optimize(
            lambda t: t.suggest_int("x", 0, 9), 2
        )
        ans_tune.run(STUDY)
        assert [status.name for status in ans_tune.status()] == ["s"]
        with pytest.raises(ans_tune.InputError, match="did not make"):
            ans_tune.run(STUDY, name="theirs")
        optuna.delete_study(study_name="s", storage=storage)
    assert ans_tune.status() == []
    ans_tune.run(STUDY | {"trials": 3, "epochs": 2})
    assert [trial.epochs for trial in ans_tune.trials("s")] == [2, 2, 2]


def test_a_trial_that_another_program_enqueued_does_not_stop_the_study(workers, sqlite):
    ans_tune.run(STUDY)
    with optuna_storage(sqlite) as storage:
        optuna.load_study(study_name="s", storage=storage).enqueue_trial({"lr": 0.1})
    assert ans_tune.resume("s", trials=25).state == "finished"
    assert "another program" in ans_tune.trials("s")[20].reason


def test_names_stay_text_in_sql(workers, store):
    name = """x'); DROP TABLE trials; -- "%_ :é"""
    assert ans_tune.run(STUDY, name=name).name == name
    assert_whole(ans_tune.trials(name), 20)


def test_the_study_waits_while_another_process_holds_the_file(workers, tmp_path, monkeypatch):
    # The file is held for longer than a lease lasts.
    monkeypatch.setattr("ans_tune.store.lease.EXPIRY_SECONDS", 2)
    monkeypatch.setattr("ans_tune.store.recorder._MOST_LAG_SECONDS", 1)
    other = sqlite3.connect(
        tmp_path / "ans-tune.db", timeout=60, isolation_level=None, check_same_thread=False
    )
    release, notices = threading.Timer(4, other.close), []

    def hold():
        workers.after_report = lambda: time.sleep(0.05 * release.is_alive())
        other.execute("BEGIN EXCLUSIVE")
        release.start()

    workers.after_report = hold
    ans_tune.run(
        STUDY | {"trials": 100, "pack": 1}, on_progress=lambda progress: notices.extend(progress.notices)
    )
    assert release.finished.is_set()
    assert any("waiting" in notice for notice in notices)
    assert_whole(ans_tune.trials("s"), 100)


def test_four_studies_start_at_once_on_an_empty_database(workers, store):
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(lambda name: ans_tune.run(STUDY, name=name), "abcd"))
    assert [status.state for status in statuses] == ["finished"] * 4
    for name in "abcd":
        assert_whole(ans_tune.trials(name), 20)


def test_a_study_outlasts_restarts_of_postgresql(workers, postgres):
    url, counts, restarted = postgres.new_database(), [], threading.Event()
    workers.after_report = lambda: restarted.wait(0.05)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(
            ans_tune.run, STUDY | {"trials": 300, "search": "random", "pack": 1}, storage=url
        )
        try:
            for epochs in (10, 40, 70):
                wait_for(lambda: sum(s.epochs for s in ans_tune.status(storage=url)) >= epochs, "epochs")  # noqa: B023
                counts.append(postgres.connections(url))
                postgres.crash()
                time.sleep(1)
                postgres.start()
        finally:
            restarted.set()
        assert running.result().state == "finished"
    assert_whole(ans_tune.trials("s", storage=url), 300)
    assert max(counts) <= 4
    wait_for(lambda: postgres.connections(url) == 0, "the connections to close")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE ans_version SET version_num = '99'", "newer ans-tune"),
        ("UPDATE alembic_version SET version_num = 'v9.0.0.a'", "Optuna's schema v9"),
        (None, "another application"),
    ],
)
def test_a_foreign_or_newer_database_is_refused_unchanged(workers, store, statement, message):
    if statement:
        ans_tune.run(STUDY)
    with connect(store) as connection:
        connection.exec_driver_sql(statement or "CREATE TABLE studies (patient TEXT)")
    before = dump(store)
    for call in (lambda: ans_tune.run(STUDY, name="new"), ans_tune.status, ans_tune.dashboard):
        with pytest.raises(ans_tune.InputError, match=message):
            call()
    assert dump(store) == before


def test_a_store_is_stamped_with_the_revision_that_optuna_reports(workers, sqlite, monkeypatch):
    monkeypatch.setattr(optuna.storages.RDBStorage, "get_head_version", lambda _: "v9.0.0.a")
    monkeypatch.setattr(schema, "_optuna_revision", schema._optuna_revision.__wrapped__)
    assert ans_tune.run(STUDY, trials=1).state == ans_tune.status("s").state == "finished"
    assert dump(sqlite)["alembic_version"] == [("v9.0.0.a",)]


def test_no_statement_needs_the_returning_clause_of_sqlite_3_35(workers):
    statements = []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    schema._optuna_revision()  # Optuna's own statements follow the version of SQLite.
    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", note)
    try:
        with patch.object(sqlite3.dbapi2, "sqlite_version_info", (3, 31, 1)):
            ans_tune.run(STUDY, trials=2)
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", note)
    assert any("INSERT INTO studies" in statement for statement in statements)
    assert [statement for statement in statements if "RETURNING" in statement] == []


def test_a_sqlite_that_is_too_old_is_refused_with_the_cure(workers, tmp_path, monkeypatch):
    assert check_sqlite() == f"SQLite {sqlite3.sqlite_version}"
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(ans_tune.InputError, match=r"needs 3\.24 or later.*PostgreSQL"):
        ans_tune.run(STUDY)
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_no_database_is_left_alone(workers, tmp_path):
    (tmp_path / "ans-tune.db").write_text("my notes\n" * 100)
    with pytest.raises(ans_tune.InputError, match="not a SQLite database"):
        ans_tune.run(STUDY)
    assert (tmp_path / "ans-tune.db").read_text() == "my notes\n" * 100


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://team:{password}x@127.0.0.1:{port}/postgres",
        "postgresql://team:{password}@127.0.0.1:{port}/missing",
        "postgresql://team:{password}@127.0.0.1:{closed}/postgres",
        "postgresql://team@127.0.0.1:{port}/postgres?password={password}x",
        "postgresql://team:x@{password}@127.0.0.1:{port}/postgres",
        "postgresql://team:x@{password}/y@127.0.0.1:{port}/postgres",
        "postgresql://team:x@{password}?y@127.0.0.1:{port}/postgres",
        "postgresql://team:{password}@127.0.0.1/postgres?port=abc",
        "postgresql://team:{password}",
        "postgresql:/team:{password}@127.0.0.1/postgres",
        "mysql://team:{password}@127.0.0.1:{closed}/postgres",
    ],
)
def test_a_wrong_url_gets_a_message_without_the_password(command, postgres, template):
    url = template.format(password=PASSWORD, port=postgres.port, closed=free_port())
    refused = command("status", "--storage", url, expected=2)
    assert refused.err.count("\n") == 1
    assert PASSWORD not in refused.out + refused.err
