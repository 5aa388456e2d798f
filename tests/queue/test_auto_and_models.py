"""`auto` through stops, restarts and extensions, and the one model that a study has. There is no Ray."""

import contextlib
import inspect
import io
import itertools
import json
import shutil
import time
import zipfile
from dataclasses import fields
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from rig.samples import customers
from rig.site import running_site
from rig.stand_ins import shorten_auto

import ans_tune
from ans_tune.api.models import _HOW_IT_RUNS
from ans_tune.records import TimeBudget
from ans_tune.server.pages.auto_form import AutoForm
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.store import queue
from ans_tune.store.activity import store_time
from ans_tune.store.reading import get_entry

SMALL = {"time": "1h", "families": ["linear", "trees"], "target": "plan"}


@pytest.fixture
def site(sqlite, tmp_path, monkeypatch):
    shorten_auto(monkeypatch, trials=2)
    with running_site(tmp_path) as site:
        site.http.base_url = f"{site.url}api/v1"
        yield site


def start_auto(site):
    sent = site.http.post("/auto", data=SMALL, files={"data": ("t.csv", customers().to_csv(index=False))})
    assert sent.is_success, sent.text


def status(site, name="t"):
    return ans_tune.status(name, storage=site.database.full_url)


def served(site, name="t"):
    """The files of the model that the server hands out, which must be the one that the status describes."""
    archive = zipfile.ZipFile(io.BytesIO(site.http.get(f"/studies/{name}/model").content))
    files = {file: archive.read(file) for file in archive.namelist()}
    assert json.loads(files["model.json"])["facts"]["trials"] == status(site, name).model.trials
    return files


def dying_in(function):
    stack = contextlib.ExitStack()
    stack.enter_context(pytest.raises(KeyboardInterrupt))
    stack.enter_context(patch(f"ans_tune.automl.final_model.{function}", side_effect=KeyboardInterrupt))
    return stack


def restart(site):
    queue.move(site.database, queue.read_queue(site.database)["t"], "running", "waiting")
    site.drive("t", None)


def test_the_form_has_every_option_of_auto():
    wanted = inspect.signature(ans_tune.auto).parameters.keys() - {"data", *_HOW_IT_RUNS}
    assert {field.name for field in fields(AutoForm)} == {"source", *wanted}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time": "the study: soon"}, "--time: 'the study: soon'"),
        ({"order_by": ["a", "b"]}, "--order-by: "),
        ({"seed": "x"}, "--seed: "),
        ({"name": "-x"}, "--name: "),
    ],
)
def test_a_wrong_option_is_named_and_its_value_quoted_as_given(options, words):
    with pytest.raises(ans_tune.InputError, match=f"^{words}"):
        AutoRequest.read("t.csv", **{"time": "1m"} | options)


def test_auto_ships_after_a_restart_with_no_time_left_and_is_extended_by_time(site):
    start_auto(site)
    with dying_in("write_folder"):
        site.drive("t", None)
    store_time(site.database, get_entry(site.database, "t"), TimeBudget(3600, 3601))
    restart(site)
    first, before = served(site), status(site)
    assert (before.state, before.tried_trials) == ("finished", 2)
    assert before.time.spent >= before.time.seconds == 3600

    # The server was killed before it had learnt of that end.
    queue.requeue(site.database, "t")
    site.drive("t", None)
    assert status(site) == before

    assert site.http.post("/studies/t/resume", json={"time": "2h"}).json()["time"]["seconds"] == 7200
    assert site.http.post("/studies/t/stop").json()["state"] == "stopped"
    assert served(site) == first

    site.http.post("/studies/t/resume")
    with dying_in("store_model"):
        site.drive("t", None)
    restart(site)
    after = status(site)
    assert (after.state, after.time.seconds) == ("finished", 7200) and after.tried_trials >= 6
    assert len(json.loads(served(site)["model.json"])["facts"]["candidates"]) > 2

    total = sum(after.counts.values()) + 1
    assert site.http.post("/studies/t/resume", json={"trials": total}).json()["budget"] == total
    with dying_in("write_folder"):
        site.drive("t", None)
    restart(site)
    assert (status(site).state, status(site).progress_words) == ("finished", f"{total} of {total} trials")

    site.http.post("/studies/t/rename", json={"name": "new"})
    files = served(site, "new")
    assert json.loads(files["model.json"])["study"] == "new"
    assert files["README.md"].startswith(b"# new\n") and b"name: new\n" in files["study.yaml"]
    shutil.rmtree(site.folder.folder / "models")
    assert "has been removed" in site.http.get("/studies/new/model").json()["detail"]


def test_resume_goes_on_with_auto_as_it_was_asked_and_ships_where_it_did(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=2)
    table = customers().assign(plan=lambda table: table["plan"] == table["plan"][0])
    table.to_csv("t.csv", index=False)
    with dying_in("write_folder"):
        ans_tune.auto("t.csv", output="mine", cost="fn=4,fp=1", **SMALL)
    assert ans_tune.status("t").state == "stopped"
    shutil.move("t.csv", "moved.csv")
    assert ans_tune.resume("t", overrides={"data.path": "moved.csv"}).state == "finished"
    ended = ans_tune.resume("t", time="2h")
    described = ans_tune.load("mine").description
    assert (ended.state, ended.time.seconds, ended.model.trials) == (
        "finished",
        7200,
        described["facts"]["trials"],
    )
    assert described["threshold"] == pytest.approx(0.2)
    assert {one["family"] for one in described["facts"]["candidates"]} == {"linear", "trees"}


def test_auto_is_extended_to_a_total_of_trials_whatever_its_time(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=2)
    customers().to_csv("t.csv", index=False)
    ans_tune.auto("t.csv", **SMALL)
    # Two hours pass between any two looks at the session's clock.
    hours = itertools.count(time.monotonic(), 7200)
    monkeypatch.setattr("ans_tune.driver.session.time", SimpleNamespace(monotonic=lambda: next(hours)))
    ended = ans_tune.resume("t", trials=4)
    assert (ended.state, ended.progress_words) == ("finished", "4 of 4 trials")
    facts = ans_tune.load("t-model").description["facts"]
    assert (facts["trials"], len(facts["candidates"])) == (ended.model.trials, 4)
    with pytest.raises(ans_tune.InputError, match="already drawn 4"):
        ans_tune.resume("t", overrides={"trials": 3})


def test_export_gives_the_shipped_model_and_puts_no_other_in_its_place(engine, monkeypatch, tmp_path):
    shorten_auto(monkeypatch, trials=2)
    table = customers().assign(plan=lambda table: table["plan"] == table["plan"][0])
    table.to_csv("t.csv", index=False)
    shipped = ans_tune.auto("t.csv", cost="fn=4,fp=1", **SMALL).predict(table, interval=0.9, unfamiliar=True)
    ans_tune.rename("t", "new")
    for choice in ({"trial": 0}, {"ensemble": True}):
        with pytest.raises(ans_tune.InputError, match="holds the model that `auto` shipped"):
            ans_tune.export("new", "t-model", **choice)

    (tmp_path / "elsewhere").mkdir()
    with contextlib.chdir(tmp_path / "elsewhere"):
        for folder in ("copy", "../t-model"):
            ans_tune.export("new", folder, storage=f"sqlite:///{tmp_path}/ans-tune.db")
            copy = ans_tune.load(folder)
            assert copy.description["study"] == "new"
            assert copy.predict(table, interval=0.9, unfamiliar=True).equals(shipped)

    assert ans_tune.export("new", "t-model", trial=0, replace=True).description["facts"]["trials"] == [0]
    anew = ans_tune.export("new", "anew").description
    assert anew["threshold"] == pytest.approx(0.2) and "mixed anew" in anew["notes"][-1]


def test_an_extension_outlasts_a_stop_while_it_waits_and_a_used_up_space_says_so(site):
    study = b"{name: t, data: digits, epochs: 1, trials: 2, search: random, space: {width: [8, 16, 32]}}"
    site.http.post("/studies", files={"study": study})
    site.drive("t")
    assert "by trials" in site.http.post("/studies/t/resume", json={"time": "1m"}).json()["detail"]
    site.http.post("/studies/t/resume", json={"trials": 3})
    stopped = site.http.post("/studies/t/stop").json()
    assert (stopped["state"], stopped["budget"]) == ("stopped", 3)
    site.http.post("/studies/t/resume")
    site.drive("t")
    assert (status(site).state, status(site).tried_trials) == ("finished", 3)
    assert (
        "all 3 different settings" in site.http.post("/studies/t/resume", json={"trials": 9}).json()["detail"]
    )
