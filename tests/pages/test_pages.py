"""The pages in a browser, on one shared server."""

import io
import re
import zipfile
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from playwright.sync_api import expect
from rig.browser import watched_page
from rig.samples import customers
from rig.site import running_dashboard
from rig.stand_ins import pretend, shorten_auto

import ans_tune
from ans_tune.server.pages.rendering import link
from ans_tune.store.lease import Lease
from ans_tune.store.reading import get_entry
from ans_tune.store.tables import studies

pytestmark = pytest.mark.xdist_group("site")
expect.set_options(timeout=120_000)
DROPPED = "text => { const all = new DataTransfer(); all.items.add(new File([text], 'customers.csv')); return all; }"


def trials_of(site, name):
    return ans_tune.trials(name, storage=site.database.full_url)


def test_signing_in_by_keyboard_leads_to_the_page_that_was_asked_for(site, visit):
    page = visit(link("/study", name="grid"), token="", expected=["403"])
    for token, heading in (("wrong", "Sign in"), (site.token, "grid")):
        expect(page.get_by_label("Token")).to_be_focused()
        page.keyboard.type(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(heading)
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax") and site.token not in cookie["value"]
    page.get_by_role("button", name="Sign out").press("Enter")
    expect(page.locator("h1")).to_have_text("Sign in")
    assert page.context.cookies() == []


def test_the_list_follows_the_queue_keeps_ticks_searches_and_compares(site, visit):
    page = visit()
    rows, best = page.locator(".studies li"), site.http.get("/api/v1/studies/grid").json()["best"]
    expect(rows.filter(has_text="broken")).to_contain_text("Every trial has failed")
    expect(rows.filter(has_text="grid")).to_contain_text(f"{best['metrics']['accuracy']:.4f}")
    expect(page.get_by_role("button", name="Compare")).to_be_disabled()
    for name in ("grid", site.pruned):
        page.get_by_label(f"Compare {name}").check()
    site.submit("{name: latecomer, data: digits}")
    page.get_by_role("searchbox").fill("LATE waiting")
    expect(rows).to_have_text([re.compile(r"latecomer\s+waiting at place 1")])
    site.http.post("/api/v1/studies/latecomer/stop")
    expect(page.locator("#studies")).to_contain_text("No study matches")
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("h1")).to_have_text("2 studies compared")
    page.locator(".plot .point").first.wait_for()


def test_a_point_a_cell_and_a_row_each_lead_to_their_trial(site, visit):
    page, trials = visit(link("/study", name=site.pruned)), trials_of(site, site.pruned)
    best = ans_tune.status(site.pruned, storage=site.database.full_url).best
    assert page.inner_text("h1") == site.pruned and page.locator("main img").count() == 0
    assert f"Trial {best.number} is the best" in page.inner_text("#verdict")

    def follow(mark):
        mark.scroll_into_view_if_needed()
        mark.hover(force=True)
        with page.expect_navigation():
            mark.click(force=True)
        trial = trials[int(page.inner_text("h1").split()[1])]
        page.go_back()
        page.wait_for_selector("body.loaded")
        return trial

    assert follow(page.locator("#trials tr.best td").nth(2)).number == best.number
    assert follow(page.locator("#front .point").first).metrics["accuracy"] == max(
        trial.metrics["accuracy"] for trial in trials if trial.state == "COMPLETE"
    )
    page.get_by_role("link", name="Trial", exact=True).click()
    expect(page.locator("#trials th[aria-sort]")).to_have_count(1)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#trials tbody td:first-child")).to_have_text([str(n) for n in range(50, 60)])

    page.goto(site.url + link("study", name="grid"))
    trials = trials_of(site, "grid")
    wanted = next(trial for trial in trials if trial.params == trial.params | {"lr": 0.1, "width": 8})
    cell = page.locator(".heatmap-label text", has_text=f"{wanted.metrics['accuracy']:.3f}").first
    assert follow(cell) is wanted


def test_a_trial_says_why_it_ended_with_times_in_the_readers_zone(site, visit):
    trials = trials_of(site, site.pruned)
    pruned, failed = (next(one for one in trials if one.state == state) for state in ("PRUNED", "FAIL"))
    page = visit(
        link("/trial", name=site.pruned, number=pruned.number), timezone_id="Asia/Tokyo", locale="en-GB"
    )
    assert f"it ranked {pruned.pruning.place} of {pruned.pruning.peers}," in page.inner_text("#outcome")
    page.wait_for_selector("body.drawn")
    assert page.locator("#curves .plot").first.evaluate("plot => plot.data[0].y") == pytest.approx(
        [entry["accuracy"] for entry in pruned.curve], rel=1e-4
    )
    began = datetime.fromisoformat(page.locator("time").first.get_attribute("datetime"))
    assert abs(datetime.now(UTC) - began) < timedelta(hours=1)
    assert f"{began + timedelta(hours=9):%H:%M}".lstrip("0") in page.locator("time").first.inner_text()
    page.goto(site.url + link("trial", name=site.pruned, number=failed.number))
    assert failed.reason in page.inner_text("#outcome")


def test_a_pasted_study_is_corrected_started_stopped_resumed_and_extended(site, visit):
    page = visit("/new", expected=["400"])
    page.get_by_label("Preset").select_option("quickstart")
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#plan")).to_contain_text(re.compile(r"Study\s*quickstart"))
    text = "name: pasted\ndata: digits\nepocs: 2\ntrials: 9\nsearch: grid\nspace: {lr: [0.1, 0.01], width: 8}"
    page.locator("#text").fill(text)
    page.get_by_role("button", name="Start the study").click()
    expect(page.locator("#plan li.wrong")).to_contain_text(
        re.compile(r"epocs: 2.*Did you mean 'epochs'", re.S)
    )
    page.locator("#text").fill(text.replace("epocs", "epochs"))
    page.get_by_role("button", name="Start the study").click()

    state = page.locator("#head .state")
    for shown, button in (("waiting at place 1", "Stop"), ("stopped", "Resume")):
        expect(state).to_have_text(shown)
        page.get_by_role("button", name=button).click()
    expect(page.locator(".reasons")).to_contain_text("Stop the study first.")
    site.drive("pasted")
    expect(state).to_have_text("finished")
    expect(page.locator("#notices")).to_contain_text("The space holds only 2 different settings")
    page.locator("#front .point").first.wait_for()

    page.goto(site.url + link("study", name="broken"))
    page.get_by_role("button", name="Extend").click()
    page.get_by_label("Trials in all").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#extend .problem")).to_contain_text("has already drawn 2 trials")
    page.get_by_label("Trials in all").fill("3")
    page.keyboard.press("Enter")
    expect(page.locator("#head")).to_contain_text("2 of 3 trials")
    site.drive("broken", lambda job: pretend(job, lambda *_: None))


def test_a_study_is_renamed_and_then_deleted_after_a_question(site, visit):
    site.submit("{name: draft, data: digits, trials: 1, epochs: 1}")
    site.drive("draft")
    page = visit(link("/study", name="draft"), expected=["409", "404"])
    page.get_by_role("button", name="Rename").click()
    page.get_by_label("New name").fill("grid")
    page.keyboard.press("Enter")
    expect(page.locator("#rename .problem")).to_contain_text("grid")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Rename").click()
    expect(page.get_by_label("New name")).to_have_value("draft")
    page.get_by_label("New name").fill("final")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("final")
    page.get_by_role("button", name="Delete").click()
    assert len(trials_of(site, "final")) == 1
    page.get_by_role("button", name="Delete it").click()
    expect(page.locator("h1")).to_have_text("Studies")
    assert site.http.get("/api/v1/studies/final").status_code == 404


def test_a_table_becomes_a_model_that_predicts_and_downloads(site, visit, tmp_path, monkeypatch):
    shorten_auto(monkeypatch)
    table = customers().rename(columns={"age": "<b>age</b>"})
    table[["plan", *table.columns[:-1]]].to_csv(tmp_path / "customers.csv", index=False)
    table.drop(columns="income").to_csv(tmp_path / "lacking.csv", index=False)
    page = visit("/new", expected=["400"])
    dropped = page.evaluate_handle(DROPPED, (tmp_path / "customers.csv").read_text())
    page.dispatch_event("#table .drop", "drop", {"dataTransfer": dropped})
    kinds = ["category", "left out", "number", "number", "category", "date"]
    expect(page.locator("#columns td:nth-child(2)")).to_contain_text(kinds)
    assert page.locator("#columns b").count() == 0
    page.get_by_role("combobox", name="Predict").select_option("plan")
    expect(page.locator("#as-target")).to_have_text("Classification into 3 classes.")
    page.get_by_label("Leave out joined").check()
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("h1")).to_have_text("customers")
    site.drive("customers", None)
    expect(page.locator("#summary section").first).to_contain_text("The shipped model")

    with page.expect_download() as download:
        page.get_by_role("link", name="Download the model").click()
    assert "model.json" in zipfile.ZipFile(download.value.path()).namelist()
    assert get_entry(site.database, "customers").spec.data.drop == ["joined"]
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    assert "The shipped model" in download.value.path().read_text()
    page.get_by_role("button", name="Predict").click()
    page.locator("#predict-file").set_input_files(tmp_path / "lacking.csv")
    expect(page.locator("#predict .problem")).to_contain_text("lacking.csv lacks the column 'income'")
    page.locator("#predict-file").set_input_files(tmp_path / "customers.csv")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the predictions").click()
    predicted = pd.read_csv(io.StringIO(download.value.path().read_text()))
    assert (predicted["prediction"] == table["plan"]).mean() > 0.8


def test_a_watcher_is_told_why_and_when_the_driver_or_the_server_has_gone(site, visit):
    site.submit("{name: orphan, data: digits, trials: 3, epochs: 2}")

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        site.drive("orphan", after_report=interrupt)
    Lease(site.database, get_entry(site.database, "orphan").id).acquire(print)
    long_ago = studies.update().where(studies.c.name == "orphan").values(lease_renewed=1e9)
    site.database.write(lambda connection: connection.execute(long_ago))
    page = visit(link("/study", name="orphan"), token=site.read_token, expected=["ERR_INTERNET_DISCONNECTED"])
    assert "The study's driver has gone" in page.inner_text("#head")
    assert page.locator("#actions .buttons > *").all_inner_texts() == [
        "Download the model",
        "Download the report",
    ]
    page.context.set_offline(True)
    expect(page.locator("#connection")).to_contain_text("The server does not answer")
    page.context.set_offline(False)
    expect(page.locator("#connection")).to_be_hidden()
    site.http.post("/api/v1/studies/orphan/stop")


def test_every_page_fits_a_phone_and_its_figures_go_dark(site, visit):
    page = visit(width=360, color_scheme="dark")
    both, one = link("compare", name=["grid", site.pruned]), link("trial", name=site.pruned, number=0)
    for path in ("", "new", "sign-in", both, one, link("study", name=site.pruned)):
        page.goto(site.url + path)
        page.wait_for_selector("body.loaded")
        dark = page.locator('.plot:has(.main-svg[style*="rgb(24, 30, 38)"])')
        expect(dark).to_have_count(page.locator(".plot").count())
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    assert dark.count() >= 3


def test_optuna_dashboard_puts_each_score_on_its_own_settings_in_the_readers_zone(site, chromium):
    complete = [trial for trial in trials_of(site, site.pruned) if trial.state == "COMPLETE"]
    with running_dashboard(site.database.full_url) as address, watched_page(chromium, address) as page:
        page.goto(address + link("study", name=site.pruned))
        assert page.locator("#actions .buttons > *").all_inner_texts() == [
            "Best trial",
            "Download the report",
        ]
        started = page.request.get(f"{address}api/studies/1").json()["trials"][0]["datetime_start"]
        assert abs(datetime.now(UTC) - datetime.fromisoformat(started)) < timedelta(hours=1)
        page.goto(f"{address}dashboard/studies/1/analytics")
        plot = page.locator("#graph-contour:has(.point)")
        titles = plot.evaluate("plot => ['xaxis', 'yaxis'].map(axis => plot.layout[axis].title.text)")
        points = plot.evaluate("plot => plot.data[1].x.map((x, i) => [x, plot.data[1].y[i]].map(String))")
    assert len(points) == len(complete)
    for point, trial in zip(points, complete, strict=True):
        for shown, name in zip(point, titles, strict=True):
            assert shown == str(trial.params[name]) or float(shown) == trial.params[name]
