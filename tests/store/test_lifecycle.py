import io
import sys

import optuna
import pytest
from rig.command import assert_whole
from sqlalchemy import MetaData, func, select, text

import ans_tune
from ans_tune.cli import lifecycle_commands
from ans_tune.records import Trial
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts
from ans_tune.store.lease import Lease
from ans_tune.store.reading import get_entry
from ans_tune.store.writing import store_rerun

GRID = {"name": "s", "data": "digits", "search": "grid", "epochs": 2, "space": {"lr": [0.01, 0.1]}}


def row_counts(store):
    def count(connection):
        (schema := MetaData()).reflect(connection)
        return {
            name: connection.scalar(select(func.count()).select_from(t)) for name, t in schema.tables.items()
        }

    with Database(store) as database:
        return database.read(count)


def files(folder):
    return {path for path in folder.rglob("*") if path.suffix != ".db"}


def folder_of(store, name, tmp_path):
    with Database(store) as database:
        return tmp_path / "ans-tune.artifacts" / get_entry(database, name).uid


def test_delete_leaves_the_store_and_the_files_as_if_the_study_had_never_been(workers, store, tmp_path):
    ans_tune.run(GRID)
    ans_tune.fork("s", "fork")
    with Database(store) as database:
        later = "CREATE TABLE ans_later (study INTEGER REFERENCES ans_studies (id))"
        database.write(lambda connection: connection.execute(text(later)))
        wider = {"search": "forest", "lr": {"low": 0.01, "high": 0.1}}
        before = row_counts(store), files(tmp_path), ans_tune.trials("fork")
        ans_tune.run(GRID, name="gone", start_from="s", trials=2, overrides=wider)
        ans_tune.enqueue("gone", {"lr": 0.05})
        entry = get_entry(database, "gone")
        database.write(lambda connection: store_rerun(connection, entry, "confirm", Trial(0, "COMPLETE", {})))
        database.write(
            lambda connection: connection.execute(text(f"INSERT INTO ans_later VALUES ({entry.id})"))
        )
        optuna.load_study(study_name="gone", storage=database.full_url).set_user_attr("note", "mine")

    removal = ans_tune.delete("gone")
    assert [(one.kind, one.files, one.size) for one in removal.removed] == [("checkpoints", 2, 2000)]
    assert (row_counts(store), files(tmp_path), ans_tune.trials("fork")) == before
    ans_tune.delete("s")
    assert ans_tune.trials("fork") == before[2]
    assert len(list(tmp_path.glob("ans-tune.artifacts/*/*"))) == 2


def test_clean_finishes_a_delete_that_was_killed(workers, store, tmp_path, monkeypatch):
    ans_tune.run(GRID, name="kept")
    before = row_counts(store), files(tmp_path)
    ans_tune.run(GRID)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Artifacts, "remove_all", lambda *_, **__: sys.exit())
        ans_tune.delete("s")
    assert [status.name for status in ans_tune.status()] == ["kept"]
    left, planned = files(tmp_path), ans_tune.clean(dry_run=True).removed
    assert planned and files(tmp_path) == left
    assert ans_tune.clean().removed == planned
    assert (row_counts(store), files(tmp_path)) == before


def test_clean_spares_other_stores_other_files_and_running_studies(workers, sqlite, tmp_path):
    for name in ("idle", "running", "by optuna"):
        ans_tune.run(GRID, name=name)
    ans_tune.run(GRID, storage="sqlite:///other.db", artifacts="ans-tune.artifacts")
    idle, running, orphan = (folder_of(sqlite, name, tmp_path) for name in ("idle", "running", "by optuna"))
    stray, doomed = "trial-9-epoch-1-0123abcd.safetensors.partial", set(orphan.iterdir())
    for path in (idle / stray, running / stray, idle / "notes.txt", orphan / "notes.txt"):
        path.write_text("x")
    optuna.delete_study(study_name="by optuna", storage=sqlite)
    before = files(tmp_path)
    with Database(sqlite) as database:
        Lease(database, get_entry(database, "running").id).acquire(print)
    assert ans_tune.clean(dry_run=True).studies == ans_tune.clean().studies == ["by optuna"]
    assert before - files(tmp_path) == doomed | {idle / stray}
    assert row_counts(sqlite)["ans_studies"] == 2


def test_checkpoints_out_of_reach_are_remembered(workers, tmp_path):
    ans_tune.run(GRID, artifacts=(disk := tmp_path / "disk"))
    disk.rename(tmp_path / "unmounted")
    assert "ans-tune clean" in ans_tune.delete("s").notes[0]
    (tmp_path / "unmounted").rename(disk)
    assert ans_tune.clean().removed
    assert not files(disk)


def test_a_running_study_is_neither_deleted_nor_renamed(workers, store):
    ans_tune.run(GRID)
    with Database(store) as database:
        Lease(database, get_entry(database, "s").id).acquire(print)
    for call in (lambda: ans_tune.delete("s"), lambda: ans_tune.rename("s", "t")):
        with pytest.raises(ans_tune.InputError, match=r"is running.*ans-tune stop s"):
            call()
    assert len(ans_tune.trials("s")) == 2


def test_a_late_confirmation_does_not_land_in_the_next_study(workers, sqlite):
    ans_tune.run(GRID)
    with Database(sqlite) as database:
        entry = get_entry(database, "s")
        ans_tune.delete("s")
        ans_tune.run(GRID)
        with pytest.raises(ans_tune.InputError, match="deleted meanwhile"):
            database.write(
                lambda connection: store_rerun(connection, entry, "confirm", Trial(0, "COMPLETE", {}))
            )


def test_a_renamed_study_resumes_and_frees_its_name(workers, store):
    workers.stop_after(1)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(GRID)
    assert ans_tune.rename("s", "new/ü").name == "new/ü"
    ans_tune.resume("new/ü")
    assert_whole(ans_tune.trials("new/ü"), 2)
    assert {member.epochs_done for member in workers.jobs[-1].members} == {1}
    ans_tune.run(GRID)
    for new, words in (("s", "already a study"), ("", "1 to 200")):
        with pytest.raises(ans_tune.InputError, match=words):
            ans_tune.rename("new/ü", new)


def test_a_renamed_study_confirms_and_exports(workers):
    workers.work = None
    ans_tune.run(GRID, overrides={"limit": 200})
    ans_tune.rename("s", "t")
    ans_tune.confirm("t", top=1, seeds=2)
    assert ans_tune.export("t", "model").description["study"] == "t"


def test_the_command_deletes_only_after_a_yes(workers, monkeypatch, capsys):
    ans_tune.run(GRID)
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n\nyes\n"))
    for _ in range(2):
        with pytest.raises(ans_tune.AnsTuneError, match="Nothing was deleted"):
            lifecycle_commands.delete("s")
    lifecycle_commands.delete("s")
    assert "2 trials" in capsys.readouterr().err
    assert ans_tune.status() == []
