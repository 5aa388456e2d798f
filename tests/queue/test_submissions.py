"""When a server takes a submission for one that it already has."""

import io

import pytest
from rig.site import CallInPlace

import ans_tune
from ans_tune.errors import NameTakenError
from ans_tune.server.http.uploads import Upload
from ans_tune.server.pages.auto_form import AutoForm
from ans_tune.server.queue.policy import Policy
from ans_tune.server.queue.server_folder import occupy
from ans_tune.server.queue.submissions import SubmissionService
from ans_tune.store import queue
from ans_tune.store.database import Database
from ans_tune.store.schema import prepare

STUDY = "{name: s, data: digits, search: random, trials: 2, epochs: %d}"


@pytest.fixture
def service(workers, tmp_path, monkeypatch):
    monkeypatch.setattr("ans_tune.server.queue.submissions.ApiProcess", CallInPlace)
    with Database(None) as database, occupy(tmp_path / "server") as folder:
        prepare(database)
        yield SubmissionService(database, folder, Policy((), frozenset(), tmp_path))


def submit(service, epochs=2):
    return service.submit(
        Upload("s.yaml", io.BytesIO((STUDY % epochs).encode()), 10**6), None, None, ""
    ).status


@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_an_extended_study_is_still_the_one_that_was_sent(service, by_an_earlier_release):
    submit(service)
    ans_tune.run(**queue.read_queue(service.database)["s"].arguments)
    queue.withdraw(service.database, "s")
    service.resume("s", 5, {})
    if by_an_earlier_release:
        queue.requeue(service.database, "s", submission=None)
    queue.withdraw(service.database, "s")

    assert submit(service).name == "s"
    assert queue.read_queue(service.database)["s"].arguments["trials"] == 5
    with pytest.raises(NameTakenError):
        submit(service, epochs=3)


def test_auto_is_the_same_for_another_time_and_with_empty_arguments(service):
    service.submit_auto(AutoForm("digits", time="1m").request, None, "")
    sent = queue.read_queue(service.database)["digits"].submission
    sent["arguments"] |= {"target": None, "task": None}  # As an earlier release stored them.
    queue.requeue(service.database, "digits", submission=sent)
    queue.withdraw(service.database, "digits")

    assert service.submit_auto(AutoForm("digits", time="2m").request, None, "").status.state == "waiting"
    assert queue.read_queue(service.database)["digits"].arguments["time"] == 120
    with pytest.raises(NameTakenError):
        service.submit_auto(AutoForm("digits", time="2m", families=["networks"]).request, None, "")
