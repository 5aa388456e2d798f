import contextlib

import pytest
from rig.command import Command
from rig.postgres import Postgres, find_programs
from rig.stand_ins import Workers


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        pytest.skip("PostgreSQL is not installed")
    with contextlib.closing(Postgres()) as server:
        yield server


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    """The default store, in a working directory of the test's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ANS_TUNE_STORAGE", raising=False)
    return f"sqlite:///{tmp_path}/ans-tune.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, sqlite, monkeypatch):
    url = sqlite if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("ANS_TUNE_STORAGE", url)
    return url


@pytest.fixture
def workers(sqlite):
    with Workers().in_place_of_ray() as stand_ins:
        yield stand_ins


@pytest.fixture
def command(tmp_path):
    with contextlib.closing(Command(tmp_path)) as runner:
        yield runner
