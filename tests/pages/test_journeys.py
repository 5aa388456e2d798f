"""From a file to its predictions in a browser, as a team deploys the server. The commands must say the same."""

import contextlib
import json

import pytest
from playwright.sync_api import expect, sync_playwright
from rig.browser import watched_page
from rig.firefox import running_firefox
from rig.proxy import make_certificate, proxied
from rig.samples import customers
from rig.server import Server
from rig.site import running_site
from rig.stand_ins import shorten_auto

import ans_tune
from ans_tune.inference.model import as_csv
from ans_tune.server.http.web_server import read_certificate

expect.set_options(timeout=120_000)


@pytest.fixture
def table(tmp_path):
    """Of two classes, with identifiers whose zeros must stay."""
    rows = customers().drop(columns="comment").rename(columns={"id": "customer_id"})
    rows["customer_id"] = rows["customer_id"].map("{:06}.10".format)
    rows["plan"] = rows["plan"].replace("plus", "pro")
    rows.to_csv(file := tmp_path / "customers.csv", index=False)
    return file


def start_auto(page, home, token, table):
    page.goto(f"{home}new")
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    page.locator("#table-file").set_input_files(table)
    page.get_by_label("Class to look for").select_option("basic")
    page.get_by_label("Cost of missing one").fill("4")
    page.get_by_label("Leave out customer_id").check()
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("h1")).to_have_text("customers")


def predictions_of(page, table):
    page.get_by_role("button", name="Predict").click()
    page.locator("#predict summary").click()
    page.locator("#predict-file").set_input_files(table)
    page.locator("#predict").get_by_label("Interval").select_option("0.9")
    page.get_by_label("Rate unfamiliar rows").check()
    expect(page.locator("#predict th").last).to_have_text("unfamiliar")
    expect(page.locator("#predict td").first).to_have_text("001000.10")
    text = page.get_by_role("button", name="Download the predictions").get_attribute("data-text")
    page.locator("#predict").get_by_role("button", name="Close").click()
    return text


def predicted_by(model, table):
    keep = ["customer_id", "plan"]
    return as_csv(ans_tune.predict(model, table, keep=keep, interval=0.9, unfamiliar=True, on_note=print))


def test_chromium_behind_a_proxys_path_on_postgresql_through_a_restart(
    postgres, chromium_path, tmp_path, table
):
    with (
        contextlib.closing(Server(tmp_path, storage=postgres.new_database(), SHORT_AUTO="1")) as server,
        proxied(server.url, tmp_path / "proxy") as home,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium_path) as chromium,
        watched_page(chromium, home, ignore_https_errors=True, expected=["502"]) as page,
    ):
        server.client.environment |= {
            "ANS_TUNE_SERVER": home,
            "SSL_CERT_FILE": str(tmp_path / "proxy/cert.pem"),
        }
        start_auto(page, home, server.token, table)
        (cookie,) = page.context.cookies()
        assert (cookie["path"], cookie["secure"]) == ("/team/tune", True)
        # The heading shows before Plotly has arrived, and a page that lost a script needs reloading.
        page.wait_for_load_state()
        server.process.kill()
        server.process.wait()
        server.start()

        expect(page.locator("#head .state")).to_have_text("finished")
        status = json.loads(server.client("status", "customers", "--json").out)
        assert status["model"]["summary"].rpartition(": ")[2] in page.inner_text("#model h2")
        assert f"{status['counts']['COMPLETE']} trials in" in page.inner_text("#head")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the model").click()
        download.value.save_as(model := tmp_path / "model.zip")
        facts = ans_tune.load(model).description["facts"]
        assert (facts["trials"], facts["positive"], facts["threshold"]) == (
            status["model"]["trials"],
            "basic",
            0.2,
        )
        assert predictions_of(page, table).splitlines() == predicted_by(model, table).splitlines()

        page.get_by_role("button", name="Evaluate").click()
        page.locator("#evaluate summary").click()
        page.get_by_label("Break down by the column").fill("region")
        page.get_by_label("Compare with the study").fill("customers")
        page.get_by_label("Compare with the study").blur()
        page.locator("#evaluate-file").set_input_files(table)
        shown = page.get_by_role("button", name="Download it as JSON").get_attribute("data-text")
        assert json.loads(shown) == ans_tune.evaluate(model, table, by="region", against=model).to_dict()

        page.goto(f"{home}dashboard")
        page.get_by_text("customers").click()
        page.reload()
        page.locator(".js-plotly-plot").first.wait_for()
        assert page.url.startswith(f"{home}dashboard/studies/")
        page.goto(home)
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(f"{home}sign-in")
        assert page.context.cookies() == []


@pytest.mark.browser
def test_firefox_over_the_servers_own_tls(sqlite, tmp_path, table, monkeypatch):
    shorten_auto(monkeypatch, trials=2)
    with (
        running_site(tmp_path, certificate=read_certificate(*make_certificate(tmp_path / "tls"))) as site,
        running_firefox(tmp_path / "profile") as firefox,
    ):
        firefox.open(f"{site.url}new")
        firefox.type("[name=token]", site.token)
        firefox.click("main button")
        firefox.type("#table-file", table)
        firefox.click("[name=drop][value=customer_id]")
        firefox.click("#columns button")
        firefox.await_text("#head .state", "waiting")
        site.drive("customers", None)
        firefox.await_text("#head .state", "finished")
        assert firefox.attribute("#figures .plot .main-svg", "width")

        firefox.click("#do-predict")
        for control in ("summary", "[name=interval] [value='0.9']", "[name=unfamiliar]"):
            firefox.click(f"#predict {control}")
        firefox.type("#predict-file", table)
        shown = firefox.attribute("#predict [data-saves]", "data-text")
        assert shown.splitlines() == predicted_by(site.folder.model_of(1), table).splitlines()

        for control in ("#predict [data-closes]", "#do-extend", "#extend [value='15m']", "#extend .main"):
            firefox.click(control)
        firefox.await_text("#head", "of 15 min")
