"""What each token is shown of a function's failures, on every route, page and download."""

import html
import json

import httpx
import pytest
from rig.site import running_dashboard, running_site

from ans_tune.server.redaction import Redactor

SOURCE = """
class Refusal(Exception):
    pass

def train(trial):
    for epoch in trial.epochs():
        if trial.params["x"] > 1:
            raise Refusal("card-" + f"4111 is not in {__file__}")  # a private remark
        trial.report(score=trial.params["y"])
"""
PATHS = [
    *(f"/api/v1/studies/{name}/{part}" for name in ("some", "all") for part in ("trials", "report")),
    *("/api/v1/studies", "/api/v1/studies/all", "/api/v1/compare?name=some&name=all", "/"),
    *("/study?name=some", "/study?name=all", "/trial?name=some&number=3", "/study/report?name=all"),
    *("/api/studies/1", "/api/studies/2/", "/csv/1", "/csv/2/"),
]
WITHOUT_FAILURES = [
    "/study/figures?name=some",
    "/compare?name=some&name=all",
    "/api/v1/studies/all/model",
    "/api/v1/studies/some/model?trial=3",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server with spaces")
    (folder / "refusing.py").write_text(SOURCE)
    with running_site(folder, functions={"refusing:train"}) as site:
        site.root = folder
        for name, xs in (("some", [1, 2]), ("all", [2, 3])):
            study = {"name": name, "function": "refusing:train", "objectives": {"score": "maximize"}}
            site.submit(json.dumps(study | {"search": "grid", "epochs": 1, "space": {"x": xs, "y": [1, 2]}}))
            site.drive(name, work=None)
        yield site


@pytest.mark.xdist_group("failures")
def test_the_read_only_token_gets_only_the_type_and_nobody_gets_a_path(site):
    for path in PATHS + WITHOUT_FAILURES:
        # The main token asks first, so that its answer is in the cache.
        full, short = (
            html.unescape(site.http.get(path, headers={"Authorization": f"Bearer {token}"}).text)
            for token in (site.token, site.read_token)
        )
        assert not [name for name in site.root.parts[-2:] if name in full + short], path
        assert not [word for word in ("card-", "private remark", "refusing.py") if word in short], path
        assert path in WITHOUT_FAILURES or ("Refusal" in short and "card-4111" in full), path
    watcher = {"Authorization": f"Bearer {site.read_token}"}
    assert {one["reason"] for one in site.http.get(PATHS[0], headers=watcher).json()} == {None, "Refusal"}
    assert 'File "refusing.py", line 8' in site.http.get(PATHS[0]).json()[3]["reason"]
    assert "name=all" in site.http.get("/?q=card-4111").text
    assert "name=all" not in site.http.get("/?q=card-4111", headers=watcher).text


@pytest.mark.xdist_group("failures")
def test_the_dashboard_on_loopback_shows_its_owner_everything(site):
    with running_dashboard(site.database.full_url) as address:
        for path in ("trial?name=some&number=3", "api/studies/1", "csv/1"):
            assert str(site.root / "refusing.py") in httpx.get(address + path, trust_env=False).text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Trial 3 failed: gaierror: no host db.internal\nTraceback", "Trial 3 failed: gaierror"),
        (
            "Trial 3 failed: the function called sys.exit('key')\nmore",
            "Trial 3 failed: the function called sys.exit",
        ),
        ("Cannot import it (KeyError: 'key').\n  line", "Cannot import it (KeyError"),
        ("All failed:\n  2 × A: x\n  File y\n  1 × B\n  z", "All failed:\n  2 × A\n  1 × B"),
        ("diverged in epoch 2: loss is not finite", "diverged in epoch 2: loss is not finite"),
        ("Left out of /srv/data/t.csv: 'id'.", "Left out of t.csv: 'id'."),
    ],
)
def test_a_message_is_cut_after_each_exceptions_type(text, shown):
    assert Redactor("watcher").text(text) == shown
