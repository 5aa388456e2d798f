import os

from ans_tune.environment import with_variables


def test_only_what_differs_is_touched_and_all_is_put_back(monkeypatch):
    monkeypatch.setenv("CHANGED", "old")
    monkeypatch.setenv("REMOVED", "old")
    before, written, putenv = dict(os.environ), [], os.putenv
    monkeypatch.setattr(os, "putenv", lambda name, value: (written.append(name), putenv(name, value)))
    with with_variables({"CHANGED": "new", "ADDED": "new", "PATH": os.environ["PATH"]}):
        assert (os.environ["CHANGED"], os.environ["ADDED"]) == ("new", "new")
        del os.environ["REMOVED"]
    assert dict(os.environ) == before
    assert set(written) == {b"CHANGED", b"ADDED", b"REMOVED"}
