import json
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx
import optuna
import pytest
from rig.browser import watched_page
from rig.site import running_dashboard

import ans_tune
from ans_tune.errors import AnsTuneError, InputError

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

NAME = "<script>alert(1)</script>"
SCORES = [(0.9, 0.01), (0.95, 0.03), (0.8, 0.05)]


@pytest.fixture
def url(tmp_path):
    url = f"sqlite:///{tmp_path / 'store.db'}"
    study = optuna.create_study(storage=url, study_name=NAME, directions=["maximize", "minimize"])
    study.set_metric_names(["accuracy", "ece"])
    for scores in SCORES:
        study.tell(study.ask({"lr": optuna.distributions.FloatDistribution(0, 1)}), scores)
    return url


def request(address, method, path, **headers):
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def test_the_named_objectives_and_the_front_are_drawn(url, chromium):
    with running_dashboard(url) as address, watched_page(chromium, address) as page:
        page.goto(address)
        page.get_by_role("link", name="Optuna Dashboard").click()
        page.get_by_text(NAME).click()
        front = page.locator("#graph-pareto-front")
        front.locator(".scatterlayer .point").nth(len(SCORES) - 1).wait_for()
        card = page.locator(".MuiCard-root", has=front)
        assert card.get_by_role("combobox").all_text_contents() == ["accuracy", "ece"]
        traces = front.evaluate("plot => plot.data.map(trace => trace.x)")
        assert [0.9, 0.95] in traces


def test_it_is_read_only_unless_asked(url):
    with running_dashboard(url) as address:
        status, body = request(address, "DELETE", "/api/studies/1")
    assert (status, optuna.get_all_study_names(url)) == (403, [NAME])
    assert "writable" in json.loads(body)["reason"]

    with running_dashboard(url, writable=True) as address:
        request(address, "DELETE", "/api/studies/1", **{"Content-Type": "application/json"})
    assert optuna.get_all_study_names(url) == []


def test_pages_of_other_sites_are_refused(url):
    with running_dashboard(url, writable=True) as address:
        assert request(address, "GET", "/api/studies", Host="localhost:9000")[0] == 200
        assert request(address, "GET", "/api/studies", Host="other.example")[0] == 403
        assert request(address, "DELETE", "/api/studies/1", Origin="http://other.example")[0] == 403


def test_the_address_is_announced_once_it_listens(workers):
    ans_tune.run("quickstart", trials=2)

    def connect_and_stop(address):
        socket.create_connection(("127.0.0.1", urlsplit(address).port)).close()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ans_tune.dashboard(port=0, on_ready=connect_and_stop)


def test_a_busy_or_impossible_port_is_an_input_error(sqlite):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="is in use"):
        ans_tune.run("quickstart", dashboard=busy.getsockname()[1])
    with pytest.raises(InputError, match="out of range"):
        ans_tune.run("quickstart", dashboard=70000)


def test_a_missing_store_is_not_created(tmp_path):
    with pytest.raises(InputError, match="There is no study"):
        ans_tune.dashboard(storage=f"sqlite:///{tmp_path / 'typo.db'}", port=0, on_ready=pytest.fail)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("scheme", ["postgresql+psycopg", "unknown", "not a scheme"])
def test_a_password_is_never_shown(scheme, capfd, caplog):
    # Bound but not listening, so the connection is refused.
    with socket.socket() as closed, pytest.raises(AnsTuneError) as raised:
        closed.bind(("127.0.0.1", 0))
        url = f"{scheme}://user:hunter2@127.0.0.1:{closed.getsockname()[1]}/studies"
        ans_tune.dashboard(storage=url, port=0, on_ready=pytest.fail)
    assert "hunter2" not in f"{raised.value} {capfd.readouterr()} {caplog.text}"
    assert raised.value.__suppress_context__ or not raised.value.__context__


def test_a_study_that_optuna_dashboard_renames_or_deletes_takes_its_curves_and_files_along(
    workers, sqlite, tmp_path
):
    ans_tune.run("quickstart", trials=2)
    before = ans_tune.trials("quickstart")
    with (
        running_dashboard(sqlite, writable=True) as address,
        httpx.Client(base_url=address, trust_env=False) as http,
    ):
        assert http.post("/api/studies/1/rename", json={"study_name": "new"}).json()["study_name"] == "new"
        assert ans_tune.trials("new") == before and optuna.get_all_study_names(sqlite) == ["new"]
        assert list(tmp_path.rglob("*.safetensors"))
        assert http.delete("/api/studies/1").json() == {}  # Its script takes an empty answer for a failure.
    assert ans_tune.status() == [] and not list(tmp_path.rglob("*.safetensors"))


def test_optuna_dashboard_forgets_a_deleted_study_whose_id_is_used_again(workers, sqlite):
    def run(setting, values):
        ans_tune.run(
            {"name": "s", "data": "digits", "search": "grid", "epochs": 1, "space": {setting: values}}
        )

    def settings(address):
        detail = json.loads(request(address, "GET", "/api/studies/1")[1])
        return [one["name"] for one in detail["union_search_space"]]

    run("lr", [0.1, 0.01])
    with running_dashboard(sqlite) as address:
        assert settings(address) == ["lr"]
        ans_tune.delete("s")
        run("width", [8, 16])
        assert settings(address) == ["width"]
