"""Who may read and write, without a browser."""

import time
from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import pytest

import ans_tune
from ans_tune.errors import BusyError
from ans_tune.server.http.sessions import SESSION_SECONDS
from ans_tune.server.http.tokens import Tokens
from ans_tune.store.activity import read_activity

pytestmark = pytest.mark.xdist_group("site")
WRITES = ["/api/v1/studies/grid/stop", "/study/stop?name=grid"]


@pytest.fixture
def stranger(site):
    with httpx.Client(base_url=site.url, trust_env=False) as client:
        yield client


def test_a_stranger_gets_json_from_the_api_and_a_browser_no_prompt(stranger):
    for path in ("/api/v1/studies", "/", "/study?name=grid", "/study/figures?name=grid"):
        answer = stranger.get(path)
        assert answer.status_code == 401 and answer.json()["detail"] and "www-authenticate" in answer.headers
    asked = stranger.get("/api/v1/studies", headers={"Accept": "text/html"})
    assert asked.status_code == 401 and "www-authenticate" not in asked.headers


def test_the_read_only_token_and_a_password_read_and_never_write(site, stranger):
    for offer in ({"headers": {"Authorization": f"Bearer {site.read_token}"}}, {"auth": ("me", site.token)}):
        assert (
            stranger.get("/api/v1/studies/grid", **offer).is_success and stranger.get("/", **offer).is_success
        )
        for path in (*WRITES, "/new/check", "/study/predict?name=grid", "/api/v1/auto"):
            assert stranger.post(path, **offer).status_code == 403
    assert (site.folder.folder / "read-token").stat().st_mode & 0o777 == 0o600


def test_a_cookie_writes_only_from_the_servers_own_pages(site, stranger):
    signed_in = stranger.post("/sign-in", params={"then": "//other.example"}, data={"token": site.token})
    assert signed_in.headers["location"] == "./"
    for path in WRITES:
        assert stranger.post(path, headers={"Origin": site.url.rstrip("/")}).is_success
        for headers in (
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            assert stranger.post(path, headers=headers).status_code == 403
    assert stranger.delete("/api/studies/1").status_code == 403
    assert stranger.post("/sign-in", data={"token": "x" * 5000}).status_code == 413


def test_a_cookie_ends_with_its_time_or_its_token(monkeypatch):
    tokens = Tokens({"writer": "a", "watcher": "b"}, "name")
    cookie = tokens.sign_in("watcher")
    assert tokens.role_of_cookie(cookie) == "watcher"
    assert tokens.role_of_cookie("9" + cookie) is None
    assert Tokens({"writer": "a", "watcher": "c"}, "name", tokens.sessions).role_of_cookie(cookie) is None
    later = time.time() + SESSION_SECONDS + 1
    monkeypatch.setattr("ans_tune.server.http.sessions.time", SimpleNamespace(time=lambda: later))
    assert tokens.role_of_cookie(cookie) is None


def test_a_cookie_outlasts_a_restart_and_no_copy_of_it_outlasts_signing_out(site, stranger):
    def after_a_restart(cookie):
        return site.folder.tokens().role_of_cookie(cookie)

    ended, other = (
        httpx.post(f"{site.url}sign-in", data={"token": site.token}, trust_env=False)
        .headers["set-cookie"]
        .split(";")[0]
        for _ in range(2)
    )
    assert stranger.get("/", headers={"Cookie": ended}).is_success
    stranger.post("/sign-out", headers={"Cookie": ended})
    assert [stranger.get("/", headers={"Cookie": one}).status_code for one in (ended, other)] == [401, 200]
    assert [after_a_restart(one.partition("=")[2]) for one in (ended, other)] == [None, "writer"]


def test_a_check_imports_no_code_and_reads_no_path_that_is_not_listed(site, tmp_path):
    for text, cure in (
        ("model: 'mine:build'\ndata: digits", "allowed networks"),
        (f"data: {tmp_path}", "allowed data"),
    ):
        assert cure in site.http.post("/new/check", data={"text": text}).text
    refused = site.http.post("/new/columns", files={"data": ("rows.pkl", b"anything")})
    assert refused.json()["detail"].startswith("rows.pkl is no table")


def test_a_wrong_address_gets_a_page_without_the_stores_path(site):
    for path, status in (
        ("/study?name=no", 404),
        ("/trial?name=no&number=0", 404),
        ("/trial?name=grid&number=9", 404),
        ("/trial?name=grid&number=x", 400),
        ("/compare", 400),
    ):
        answer = site.http.get(path)
        assert answer.status_code == status and 'id="error"' in answer.text
        assert site.database.label not in answer.text


def test_a_busy_server_asks_a_page_to_come_again_as_it_does_the_api(site, monkeypatch):
    monkeypatch.setattr(
        "ans_tune.server.queue.submissions.SubmissionService.call", Mock(side_effect=BusyError("Busy."))
    )
    for path in ("/study/report?name=grid", "/api/v1/studies/grid/report"):
        answer = site.http.get(path)
        assert (answer.status_code, answer.headers["retry-after"]) == (429, "5") and "Busy." in answer.text


def test_a_running_study_stores_its_time_left(site):
    site.submit("{name: timed, data: digits, trials: 40, search: random}")
    seen = []

    def look():
        if not any(seen):
            time.sleep(0.1)
            seen.append(read_activity(site.database)["timed"].seconds_left)

    site.drive("timed", after_report=look)
    assert any(seen) and read_activity(site.database)["timed"].seconds_left is None
    assert ans_tune.status("timed", storage=site.database.full_url).state == "finished"
