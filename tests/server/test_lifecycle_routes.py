import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from rig.site import running_site

import ans_tune
from ans_tune import client
from ans_tune.server.queue import submissions, supervisor
from ans_tune.server.queue.policy import Policy
from ans_tune.server.redaction import Redactor
from ans_tune.store import queue

STUDY = {
    "name": "a",
    "data": {"path": "t.csv", "target": "y"},
    "search": "grid",
    "epochs": 2,
    "space": {"lr": [0.1, 1]},
}


@pytest.fixture
def site(sqlite, tmp_path, monkeypatch):
    pd.DataFrame({"x": np.sin(range(80)), "y": list("ab") * 40}).to_csv("t.csv", index=False)
    with running_site(tmp_path) as site:
        monkeypatch.setenv("ANS_TUNE_SERVER", site.url)
        monkeypatch.setenv("ANS_TUNE_TOKEN", site.token)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield site


def test_an_upload_goes_with_the_last_study_or_submission_that_uses_it(site, sqlite):
    for name in "ab":
        ans_tune.submit(STUDY, name=name)
    site.drive("a")
    ans_tune.fork("a", "fork", storage=sqlite)
    (model := site.folder.model_of(queue.read_queue(site.database)["a"].id)).mkdir(parents=True)
    (model / "model.json").touch()
    (stranger := site.folder.uploads / ("0" * 64)).mkdir()
    with pytest.raises(ans_tune.InputError, match="is waiting"):
        ans_tune.delete("b")
    assert {one.kind for one in ans_tune.delete("a").removed} == {"checkpoints", "model"}
    assert not model.exists()
    ans_tune.delete("fork", storage=sqlite)
    assert ans_tune.clean().removed == []
    ans_tune.stop("b")
    assert "clean --server" in ans_tune.delete("b", storage=sqlite).notes[0]
    assert ans_tune.clean(dry_run=True).removed == ans_tune.clean().removed != []
    assert list(site.folder.uploads.iterdir()) == [stranger]

    ans_tune.submit(STUDY)
    ans_tune.stop("a")
    assert [one.kind for one in ans_tune.delete("a").removed] == ["upload"]
    assert ans_tune.status() == []


def test_a_renamed_study_keeps_its_ticket(site):
    ans_tune.submit(STUDY)
    ticket = queue.read_queue(site.database)["a"].id
    ans_tune.stop("a")
    with pytest.raises(ans_tune.InputError, match="no slash"):
        ans_tune.rename("a", "b/c")
    ans_tune.rename("a", "b")
    assert ans_tune.submit(STUDY, name="b").state == "waiting"
    site.drive("b")
    assert ans_tune.rename("b", "c").state == ans_tune.submit(STUDY, name="c").state == "finished"
    assert {name: one.id for name, one in queue.read_queue(site.database).items()} == {"c": ticket}


def test_the_read_only_token_changes_nothing(site, monkeypatch):
    monkeypatch.setenv("ANS_TUNE_TOKEN", site.read_token)
    for call in (ans_tune.clean, lambda: ans_tune.delete("a"), lambda: ans_tune.rename("a", "b")):
        with pytest.raises(ans_tune.InputError, match="read-only"):
            call()


def test_no_error_shows_the_store_or_the_servers_folders(site, tmp_path):
    answers = [site.http.get("/api/v1/studies/none")]
    ans_tune.submit(STUDY)
    site.drive("a")
    for file in tmp_path.glob("ans-tune.artifacts/*/*"):
        file.unlink()
    answers += [site.http.get(path) for path in ("/api/v1/studies/a/model", "/study?name=none")]
    site.database.write(lambda connection: connection.exec_driver_sql("DROP TABLE ans_epochs"))
    answers.append(site.http.get("/api/v1/studies/a/trials"))
    assert all(answer.is_error for answer in answers)
    assert "is missing" in answers[1].text
    assert [answer.text for answer in answers if str(tmp_path) in answer.text] == []


def test_a_short_folder_is_hidden_only_where_it_is_a_path(site):
    hide = Redactor.of_server(site.database, site.folder.folder, "/data").without_private
    assert (
        hide("/data/a, mobile/data, /datasets, </data>") == "[checkpoints]/a, mobile/data, /datasets, </data>"
    )


def test_a_new_study_does_not_inherit_the_lost_drivers_of_a_deleted_one(site, tmp_path, monkeypatch):
    def lose():
        raise supervisor.ProcessLostError

    lost = SimpleNamespace(process=SimpleNamespace(poll=lambda: 9), tell=lambda _: None, result=lose)
    monkeypatch.setattr(supervisor, "ApiProcess", lambda *_: lost)
    server = supervisor.Supervisor(site.database, site.folder, 1, {}, Policy((), frozenset(), tmp_path))
    for _ in range(2):
        ans_tune.submit(STUDY)
        states = [server._round() or queue.read_queue(site.database)["a"].state for _ in range(4)]
        assert states == ["running", "running", "running", "failed"]
        ans_tune.delete("a")


def test_fifty_submissions_at_once_are_all_queued(site, monkeypatch):
    opened, refusals, wait_of = threading.Event(), [], client._wait_of

    def check():
        assert opened.wait(60)
        return {"budget": 2, "task": "classification", "fingerprint": "", "notices": []}

    def watch(answer):
        if answer.status_code == 429:
            refusals.append(answer.headers["retry-after"])
            opened.set()
        return wait_of(answer)

    monkeypatch.setattr(submissions, "ApiProcess", lambda *_: SimpleNamespace(result=check))
    monkeypatch.setattr("ans_tune.server.pages.error_codes._RETRY_SECONDS", 1)
    monkeypatch.setattr(client, "_wait_of", watch)
    with ThreadPoolExecutor(50) as pool:
        statuses = list(pool.map(lambda index: ans_tune.submit(STUDY, name=f"s{index}"), range(50)))
    assert set(refusals) == {"1"}
    assert {status.state for status in statuses} == {"waiting"}
    assert sorted(status.place for status in ans_tune.status()) == list(range(1, 51))
    assert len(list(site.folder.uploads.iterdir())) == 1
