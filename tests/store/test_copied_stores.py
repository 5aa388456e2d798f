"""A copy of a store leaves the original's files alone, and a store that has moved still owns its own."""

import shutil
from pathlib import Path

import fsspec
import psycopg
import pytest

import ans_tune
from ans_tune.store.database import Database
from ans_tune.store.files.ownership import claim_server_folder
from ans_tune.store.queue import enqueue

GRID = {"name": "s", "data": "digits", "search": "grid", "epochs": 2, "keep_weights": 1}
GRID |= {"space": {"lr": [0.1, 0.05, 0.01]}, "pruning": False}
LIVE = "project/ans-tune.db"


@pytest.fixture
def begin(workers, tmp_path):
    """Runs a trial in project/. Gives a reader of the files in the study's folder."""

    def begin(place=None, *, released=False, storage=f"sqlite:///{LIVE}"):
        Path("project").mkdir()
        place = f"memory://{tmp_path.name}" if place == "URL" else place
        ans_tune.run(GRID, trials=1, artifacts=place, storage=storage)
        system, root = fsspec.url_to_fs(place or "project/ans-tune.artifacts")
        (mark,) = system.glob(f"{root}/*.owner")
        if released:
            system.rm_file(mark)
        return lambda: {file: system.cat_file(file) for file in system.find(mark.removesuffix(".owner"))}

    return begin


def removed(storage):
    return [one.kind for one in ans_tune.delete("s", storage=storage).removed]


def copy_of_the_store(path):
    if path == "whole/ans-tune.db":
        shutil.copytree("project", "whole")
    else:
        shutil.copy(LIVE, path)
    return f"sqlite:///{path}"


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize(
    ("place", "copy"),
    [
        (None, "project/ans-tune.bak"),
        ("project/weights", "project/backup.db"),
        ("project/weights", "backup.db"),
        ("project/weights", "whole/ans-tune.db"),
        ("URL", "whole/ans-tune.db"),
    ],
)
def test_delete_in_a_copy_removes_only_its_rows(begin, place, copy, released):
    files = begin(place, released=released)
    before, storage = files(), copy_of_the_store(copy)
    (note,) = ans_tune.delete("s", storage=storage).notes
    assert "stay" in note and ans_tune.status(storage=storage) == []
    assert ans_tune.clean(storage=storage).notes == []
    assert files() == before != {}
    # Of files without a mark, only those within the store's folder can be told to be its own.
    assert removed(f"sqlite:///{LIVE}") == ["checkpoints"] * (not released or place != "URL")


@pytest.mark.parametrize(("place", "released"), [(None, False), (None, True), ("URL", False), ("URL", True)])
def test_a_copy_and_its_original_go_on_side_by_side(begin, place, released):
    files, live, notices = begin(place, released=released), f"sqlite:///{LIVE}", []
    before, storage = files(), copy_of_the_store("project/ans-tune.bak")
    ans_tune.fork("s", "fork", storage=storage)
    assert ans_tune.delete("fork", storage=storage).removed
    ans_tune.resume(
        "s", trials=3, storage=storage, on_progress=lambda progress: notices.extend(progress.notices)
    )
    ans_tune.rename("s", "t", storage=storage)
    assert "goes on with copies" in " ".join(notices)
    assert files() == before
    assert ans_tune.clean(storage=live).removed == []
    assert ans_tune.delete("t", storage=storage).removed
    assert files() == before


def test_clean_in_an_old_copy_takes_no_later_checkpoint_for_a_stray(begin):
    files = begin()
    storage, earlier = copy_of_the_store("project/ans-tune.bak"), files()
    ans_tune.resume("s", trials=3, storage=f"sqlite:///{LIVE}")
    later = files()
    assert later.keys() - earlier.keys()
    assert ans_tune.clean(storage=storage).removed == []
    assert files() == later


@pytest.mark.parametrize("place", [None, "project/weights", "outside", "URL"])
def test_a_moved_project_owns_its_files_and_the_backup_in_it_does_not(begin, place):
    begin(place)
    copy_of_the_store("project/ans-tune.bak")
    Path("project").rename("moved")
    assert removed("sqlite:///moved/ans-tune.bak") == []
    assert removed("sqlite:///moved/ans-tune.db") == ["checkpoints"]


@pytest.mark.parametrize("released", [False, True])
def test_a_copy_of_the_whole_project_owns_its_copies(begin, released):
    files = begin(released=released)
    assert removed(copy_of_the_store("whole/ans-tune.db")) == ["checkpoints"]
    shutil.copy(LIVE, "project/second.db")
    shutil.copytree("project/ans-tune.artifacts", "project/second.artifacts")
    assert removed("sqlite:///project/second.db") == ["checkpoints"]
    assert files()


@pytest.mark.parametrize("place", [None, "URL"])
def test_a_backup_that_is_restored_in_place_owns_the_files(begin, place):
    begin(place)
    copy_of_the_store("backup.db")
    Path(LIVE).rename("project/ans-tune.old")
    shutil.copy("backup.db", LIVE)
    assert removed("sqlite:///project/ans-tune.old") == []
    assert removed(f"sqlite:///{LIVE}") == ["checkpoints"]


def test_copies_of_a_postgresql_database(begin, postgres):
    live = postgres.new_database()
    files, name = begin("weights", storage=live), live.rpartition("/")[2]
    before = files()

    def execute(statement):
        with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    execute(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
    ans_tune.resume("s", trials=3, storage=f"{live}_copy")
    assert removed(f"{live}_copy") == ["checkpoints"]
    execute(f"CREATE DATABASE {name}_other TEMPLATE {name}")
    execute(f"ALTER DATABASE {name} RENAME TO {name}_renamed")
    assert removed(f"{live}_other") == []
    assert files() == before
    assert removed(f"{live}_renamed".replace("127.0.0.1", "localhost")) == ["checkpoints"]


def test_a_servers_folder_is_refused_to_a_copy_of_its_store(begin):
    begin()
    (folder := Path("project/server")).joinpath("models", "1").mkdir(parents=True)
    queued = {"call": "auto", "arguments": {}, "task": "", "budget": 1}
    with Database(f"sqlite:///{LIVE}") as live:
        claim_server_folder(live, folder, "id")
        enqueue(live, server="id", name="sent", **queued)
        with Database(copy_of_the_store("backup.db")) as copy, pytest.raises(ans_tune.InputError, match=LIVE):
            claim_server_folder(copy, folder, "id")
        claim_server_folder(live, folder, "id")
