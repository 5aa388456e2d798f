"""Watching studies in a browser. What a page shows is held against the command's JSON."""

import contextlib
import re
from statistics import fmean

import pytest
from playwright.sync_api import expect
from rig.browser import watched_page
from rig.printed import printed_json
from rig.site import running_dashboard
from rig.stand_ins import made_up_scores, pretend

import ans_tune
from ans_tune.errors import AnsTuneError
from ans_tune.records import Study, Trial
from ans_tune.reports.findings.metric_map import map_metric
from ans_tune.reports.findings.summary import Findings
from ans_tune.server.pages.cell import links_by_cell
from ans_tune.server.pages.rendering import link
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.reader import read_study
from ans_tune.store.database import Database
from ans_tune.store.lease import Lease
from ans_tune.store.reading import get_entry
from ans_tune.store.tables import studies

expect.set_options(timeout=120_000)
SEARCH = {"data": "digits", "search": "random", "epochs": 9}
SEARCH["space"] = {"method": ["none", "dropout"], "lr": {"low": 1e-4, "high": 0.1, "log": True}}
GRID = {"data": "digits", "search": "grid", "epochs": 1, "space": {"lr": [0.01, 0.1], "width": [8, 64]}}


@pytest.fixture
def dashboard(chromium, workers, sqlite):
    """Serves the store, and opens a page of it."""
    with contextlib.ExitStack() as stack:

        def open_page(path, writable=False, expected=(), **query):
            address = stack.enter_context(running_dashboard(sqlite, writable))
            page = stack.enter_context(watched_page(chromium, address, expected=expected))
            page.goto(address + link(path, **query).lstrip("./"))
            return page

        yield open_page


def trials_of(name):
    return printed_json("trials", name, "--format", "json")


def test_a_run_ends_on_its_result_also_in_a_hidden_tab(chromium, workers, sqlite, monkeypatch):
    for name in ("_SECONDS_HELD", "_MOST_SECONDS_WAITED"):
        monkeypatch.setattr(f"ans_tune.server.pages.closing.{name}", 120)
    pages = []
    with contextlib.ExitStack() as stack:

        def watch(progress):
            for address in re.findall(r"http://\S+", " ".join(progress.notices)):
                for hidden in ("false", "true"):
                    pages.append(page := stack.enter_context(watched_page(chromium, address)))
                    page.add_init_script(f"Object.defineProperty(document, 'hidden', {{value: {hidden}}})")
                    with page.expect_response("**/closing"):
                        page.goto(f"{address}study?name=s")
                    expect(page.locator("#head .state")).to_have_text("running")
                    assert page.locator("#actions button").count() == 0

        ans_tune.run(GRID | {"epochs": 3}, name="s", dashboard=0, on_progress=watch)
        best = printed_json("status", "s", "--json")["best"]
        assert len(pages) == 2
        for page in pages:
            expect(page.locator("#connection")).to_contain_text(f"ans-tune dashboard --storage {sqlite}")
            expect(page.locator("#head .progress")).to_have_text(re.compile(r"finished\s+4 of 4 trials"))
            expect(page.locator("#verdict h2")).to_contain_text(f"Trial {best['number']} is the best")
            expect(page.locator("#maps")).to_be_visible()


def test_the_table_leads_to_why_a_trial_was_pruned_or_failed(workers, dashboard):
    workers.work = lambda job: pretend(
        job, lambda own, epoch: own["lr"] < 0.06 and made_up_scores(own, epoch)
    )
    ans_tune.run(SEARCH, name="s", trials=80)
    trials, page = trials_of("s"), dashboard("/study", name="s", sort="trial:number")
    page.wait_for_selector("body.loaded")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#trial-table")).to_be_focused()
    expect(page.locator("#trials h2")).to_be_in_viewport()

    page.locator("#trials tr.pruned a").first.click()
    expect(page.locator("h1")).to_contain_text("pruned")
    why = trials[int(page.inner_text("h1").split()[1])]["pruning"]
    shown = page.inner_text("#outcome")
    assert f"it ranked {why['place']} of {why['peers']}, and there were {why['places']} places" in shown
    assert float(re.search(r"ranked by its gap score of (\S+):", shown)[1]) == pytest.approx(
        why["scores"]["gap"], 1e-3
    )

    page.go_back()
    page.locator("#failures a").first.click()
    expect(page.locator("#outcome")).to_contain_text(next(one["reason"] for one in trials if one["reason"]))


def test_a_cell_of_only_pruned_trials_leads_to_the_best_of_them():
    def trial(number, state, lr, accuracy):
        scores, epochs = {"accuracy": accuracy, "ece": 0.1, "nll": 1.0}, 3 if state == "COMPLETE" else 1
        curve = [scores | {"epoch": epoch + 1} for epoch in range(epochs)]
        return Trial(number, state, {"lr": lr, "width": 8}, epochs, scores, curve)

    trials = [trial(number, "PRUNED", 0.1, one) for number, one in enumerate((0.2, 0.7, 0.5))]
    trials.append(trial(3, "COMPLETE", 0.01, 0.9))
    study = Study(read_study(GRID | {"epochs": 3}), 4, DataSummary([4], 2, 80, 20, 20, ""), trials)
    links = links_by_cell(Findings(study), map_metric(study, "lr", "width", epoch=1))
    assert {place: address.rpartition("=")[2] for place, address in links.items()} == {"0,0": "3", "0,1": "1"}


def test_a_filled_cell_leads_to_its_runs(dashboard):
    space = {"lr": [0.01, 0.1], "width": [8, 64], "layers": [1, 2]}
    ans_tune.run(GRID | {"space": space}, name="s")
    filled = ans_tune.heatmap("s", "lr", "width", fill=True, seeds=2)
    wanted = next(cell for cell in filled.cells if (cell.x, cell.y) == (0.1, 8))
    page = dashboard("/study", name="s")
    cell = page.locator("#maps .heatmap-label text", has_text=f"{wanted.value:.3f}").first
    cell.scroll_into_view_if_needed()
    cell.hover(force=True)
    cell.click(force=True)
    expect(page.locator("h1")).to_have_text(re.compile("rate = 0.1 and width.* = 8"))
    scores = page.locator("#runs td:nth-child(2)").all_inner_texts()
    assert len(scores) == 2 and fmean(map(float, scores)) == pytest.approx(wanted.value, abs=1e-4)


def test_the_list_finds_failed_and_lost_studies_and_keeps_its_ticks(workers, dashboard):
    for name in ("good", "orphan"):
        ans_tune.run(GRID, name=name, trials=2)
    workers.work = lambda job: pretend(job, lambda *_: None)
    with pytest.raises(AnsTuneError, match="Every trial has failed"):
        ans_tune.run(GRID, name="broken")
    with Database(None) as database:
        Lease(database, get_entry(database, "orphan").id).acquire(print)
        died = studies.update().where(studies.c.name == "orphan").values(budget=4, lease_renewed=1e9)
        database.write(lambda connection: connection.execute(died))
    page, statuses = dashboard("/"), {one["name"]: one for one in printed_json("status", "--json")}
    assert (statuses["broken"]["state"], statuses["orphan"]["lost"]) == ("failed", True)
    for query, shown in (
        ("failed", r"broken\s+failed.*4 × diverged"),
        ("lost", r"orphan\s+stopped, driver lost"),
    ):
        page.get_by_role("searchbox").fill(query)
        expect(page.locator(".studies li")).to_have_text([re.compile(shown, re.S)])
    page.get_by_role("searchbox").fill("")
    for name in ("good", "orphan"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("h1")).to_have_text("2 studies compared")
    page.go_back()
    expect(page.get_by_role("button", name="Compare 2")).to_be_enabled()
    expect(page.get_by_label("Compare good")).to_be_checked()


@pytest.mark.parametrize("late", ["an answer", "a failure"])
def test_late_figures_change_nothing(dashboard, late):
    ans_tune.run(GRID, name="s")
    page, held = dashboard("/study", name="s", expected=["ERR_FAILED"]), []
    page.wait_for_selector("body.loaded")
    page.evaluate("schedule = () => {}; clearTimeout(timer)")  # Only the test asks from here on.
    page.route("**/study/figures*", lambda route: held.append(route), times=1)
    with page.expect_request("**/study/figures*"):
        page.evaluate("void (window.earlier = refresh())")
    page.evaluate("refresh()")
    held[0].abort() if late == "a failure" else held[0].fulfill(body="<section>stale</section>")
    page.evaluate("earlier")
    assert "Heatmaps" in page.inner_text("#figures") and page.locator("#connection").is_hidden()


def test_a_commands_pages_show_its_constraints_and_its_log(dashboard, tmp_path):
    (tmp_path / "train.sh").write_text('echo "<b>loading</b> $1"; echo "score=$1 size=$1$1"')
    study = {"name": "s", "command": "sh train.sh {x}", "objectives": {"score": "maximize"}, "epochs": 1}
    ans_tune.run(study | {"search": "grid", "space": {"x": [1, 2, 3]}, "constraints": {"size": {"max": 25}}})
    page, trials = dashboard("/study", name="s", sort="trial:number"), trials_of("s")
    expect(page.locator("#trials th")).to_contain_text(["Trial", "score", "size", "State"], ignore_case=True)
    sizes = [trial["metrics"]["size"] for trial in trials]
    expect(page.locator("#trials td:nth-child(3)")).to_have_text([f"{size:g}" for size in sizes])
    states = ["complete" + ", outside the constraints" * (size > 25) for size in sizes]
    expect(page.locator("#trials td:nth-child(4)")).to_have_text(states)
    expect(page.locator("#trials tr.best td").nth(2)).to_have_text("22")

    page.locator("#trials tbody tr", has_text="outside").click()
    expect(page.locator("#outcome")).to_contain_text("size is 33 and must be at most 25")
    assert page.text_content("#printed") == ans_tune.logs("s", sizes.index(33)) and "<b>" in page.inner_text(
        "#log"
    )


def test_a_comparisons_page_gives_its_verdict_and_its_report(workers, dashboard):
    workers.work = None
    versus = {"methods": ["none", "dropout"], "trials": 1, "repeats": 2, "seeds": 1}
    study = {"name": "s", "data": "digits", "epochs": 1, "space": {"width": 8}, "versus": versus}
    ans_tune.run(study, overrides={"limit": 100})
    status, page = printed_json("status", "s", "--json"), dashboard("/study", name="s")
    assert (status["best"], status["front"]) == (None, [])
    expect(page.locator("#verdict h2")).to_have_text(status["verdict"])
    assert "best" not in page.inner_text("#trials") + page.inner_text("#actions").lower()
    with page.expect_download() as download:
        page.locator("#comparison-report").click()
    assert 'id="differences"' in download.value.path().read_text()


def test_optuna_dashboard_agrees_on_seeds_and_reopened_trials_and_says_what_it_did(workers, dashboard):
    space = {"method": "dropout", "lr": [0.01, 0.1], "dropout.rate": [0.0, 0.5], "seed": [0, 1]}
    ans_tune.run(GRID | {"space": space}, name="seeds")
    ans_tune.run(SEARCH, name="search", trials=9)
    page = dashboard("/dashboard/studies/1/analytics", writable=True)
    home = page.url.partition("/studies")[0]
    plot = page.locator("#graph-contour:has(.point)")
    x, y = plot.evaluate("plot => ['xaxis', 'yaxis'].map(axis => plot.layout[axis].title.text)")
    cells = plot.evaluate(
        "({data: [map]}) => map.y.flatMap((y, row) => map.x.map((x, column) => [x, y, map.z[row][column]]))"
    )
    scored, trials = [cell for cell in cells if cell[2] is not None], trials_of("seeds")
    assert len(scored) == 4
    for across, up, score in scored:
        own = [one for one in trials if (one["params"][x], one["params"][y]) == (float(across), float(up))]
        assert score == pytest.approx(fmean(one["metrics"]["accuracy"] for one in own))

    # An open tab asks for every trial again, since any pruned one may have gone on.
    with page.expect_response("**/api/studies/2?after=0"):
        page.goto(f"{home}/studies/2/trials")
    expect(page.get_by_text("Pruned").first).to_be_visible()
    assert page.wait_for_event("request", lambda sent: "/api/studies/2?" in sent.url).url.endswith("after=0")

    page.goto(home)
    page.get_by_label("rename study").first.click()
    for name, warnings in (("seeds", 1), ("renamed", 0)):  # The warning shows that it has read the field.
        page.get_by_role("dialog").get_by_role("textbox").fill(name)
        expect(page.get_by_text("is already used")).to_have_count(warnings)
    page.get_by_role("button", name="Rename", exact=True).click()
    expect(page.get_by_text("Success to rename a study")).to_be_visible()
    page.get_by_label("delete study").first.click()
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("Success to delete a study")).to_be_visible()
    assert len(printed_json("status", "--json")) == 1
