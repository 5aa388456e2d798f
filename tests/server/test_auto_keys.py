import pytest

import ans_tune
from ans_tune.client import Client


@pytest.mark.parametrize(("key", "value"), {"image_size": 16, "split": 0, "limit": 50, "tasks": 3}.items())
def test_auto_on_a_server_refuses_data_keys_that_it_cannot_send(monkeypatch, key, value):
    monkeypatch.setenv("ANS_TUNE_TOKEN", "made-up-for-this-test")
    monkeypatch.setattr(Client, "submit_auto", lambda *_, **__: pytest.fail("It was sent."))
    with pytest.raises(ans_tune.InputError, match=f"data.{key}"):
        ans_tune.auto({"name": "digits", key: value}, server="http://localhost")
