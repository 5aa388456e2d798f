"""The forms, when answers come late, files change, and what was entered is wrong."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ans_tune.server.pages.rendering import link

pytestmark = pytest.mark.xdist_group("site")
expect.set_options(timeout=120_000)
# Holds back the first answer, whatever becomes of its request, until `release()`.
HOLDING = """() => {
  const real = fetch;
  window.fetch = async (address, options) => {
    window.fetch = real;
    const text = await (await real(address, { ...options, signal: null })).text();
    const answer = { ok: true, headers: new Headers({ "content-type": "text/html" }), text: async () => text };
    return new Promise((resolve) => (window.release = () => resolve(answer)));
  };
}"""


def write(file, *columns):
    Path(file).write_text(",".join(columns) + "".join(f"\n{row % 7}.5,{'ab'[row % 2]}" for row in range(60)))
    return file


def test_the_last_file_wins_and_one_that_has_changed_is_read_again(site, visit, tmp_path):
    page = visit("/new")
    choose, first = page.locator("#table-file").set_input_files, page.locator("#columns td").first
    page.evaluate(HOLDING)
    choose(write(tmp_path / "slow.csv", "old", "y"))
    page.wait_for_function("() => window.release")
    choose(file := write(tmp_path / "last.csv", "new", "y"))
    expect(first).to_have_text("new")
    page.evaluate("() => (release(), new Promise((resolve) => setTimeout(resolve)))")
    assert first.inner_text() == "new"

    page.get_by_label("Name", exact=True).fill("mine")
    page.get_by_label("Class to look for").select_option("b")
    page.get_by_label("As categories y").check()
    os.utime(write(file, "newer", "y"), (1e9, 1e9))
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("#columns .problem")).to_contain_text("last.csv has changed since it was chosen")
    choose(file)
    expect(first).to_have_text("newer")
    expect(page.get_by_label("Name", exact=True)).to_have_value("mine")
    expect(page.get_by_label("Class to look for")).to_have_value("b")
    expect(page.get_by_label("As categories y")).to_be_checked()


def test_the_preview_is_read_again_for_the_chosen_target(site, visit, tmp_path):
    rows = (f"{row % 7}.5,{'ab'[row % 2]},{row % 5 or ''}" for row in range(100))
    (file := tmp_path / "t.csv").write_text("\n".join(["x,kind,y", *rows]))
    page = visit("/new")
    page.locator("#table-file").set_input_files(file)
    expect(page.locator("#reading")).to_contain_text(re.compile("With 'y' to predict.*left out: 20", re.S))
    page.get_by_label("Name", exact=True).fill("mine")
    page.locator("[name=target]").select_option("kind")
    expect(page.locator("#reading")).to_contain_text("With 'kind' to predict")
    assert "left out: 20" not in page.inner_text("#reading")
    expect(page.get_by_label("Name", exact=True)).to_have_value("mine")


def test_an_attached_file_never_wins_in_silence_and_a_draft_outlasts_signing_out(site, visit, tmp_path):
    page, text = visit("/new", expected=["401"]), "name: attached\ndata: digits\ntrials: 2"
    page.locator("#text").fill(text)
    page.locator("#study-data").set_input_files(write(tmp_path / "t.csv", "x", "y"))
    page.get_by_role("button", name="Start the study").click()
    expect(page.locator("#plan .wrong")).to_contain_text(
        re.compile("data: digits.*'t.csv' is attached", re.S)
    )
    page.get_by_role("button", name="Remove", exact=True).click()

    page.context.clear_cookies()
    page.get_by_role("button", name="Check").click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in, in a new tab").click()
    opened.value.get_by_label("Token").fill(site.token)
    opened.value.get_by_role("button", name="Sign in").click()
    expect(opened.value.locator("h1")).to_have_text("Studies")
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#plan")).to_contain_text(re.compile(r"Study\s*attached"))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("data: digits\nname: grid", 2, "already has a different study"),
        ("name: a\ndata: digitz", 2, "Did you mean &#39;digits&#39;?"),
        ("name: a\ndata:\n  path: t.csv\n  target: yy", 4, "has no column"),
        ("name: a\ndata:\n  path: t.csv\n  drop: [z]", 4, "“data.drop” names"),
        ("name: a\ndata: digits\nepocs: 3", 3, "Did you mean"),
        ("name: a\ndata: [digits\nepochs: 3", 3, "not valid YAML"),
        ("name: a\ndata: digits\nmodel: 'mine:build'", 3, "does not import"),
    ],
)
def test_check_and_start_refuse_alike_at_the_line_that_is_wrong(site, tmp_path, text, line, words):
    files = {"data": ("t.csv", write(tmp_path / "t.csv", "x", "y").read_text())} if "t.csv" in text else None
    checked, started = (
        site.http.post(f"/new/{verb}", data={"text": text}, files=files).text for verb in ("check", "start")
    )
    assert checked == started and f'data-line="{line}"' in checked and words in checked
    assert not re.search("--[a-z]|`", checked)


def test_the_preview_is_the_reading_that_auto_trains_on(site):
    rows = (
        f"{row // 4},{['none', 'car', 'none'][row % 3]},{row % 9 or 'none'},{row // 4 % 2}"
        for row in range(240)
    )
    table = "\n".join(["patient_id,owns,visits,y", *rows])
    shown = site.http.post("/new/columns", files={"data": ("t.csv", table)}).text
    cells = re.findall(r'"words">(\w+)</td><td [^>]*>([\w ]+)</td>\s*<td>\d+</td><td>(\d+)', shown)
    assert cells[:3] == [
        ("patient_id", "left out", "0"),
        ("owns", "category", "0"),
        ("visits", "number", "27"),
    ]


def test_a_comparison_is_submitted_extended_by_repeats_and_reported(site):
    study = (
        "{name: methods, data: {name: digits, limit: 60}, epochs: 1, space: {width: 8, lr: [0.01, 0.02]}, "
    )
    study += "versus: {methods: [none, dropout], trials: 1, seeds: 1, maps: false, repeats: %d}}"
    for repeats in (1, 2):
        assert site.http.post("/new/start", data={"text": study % repeats}).json() == {
            "next": "study?name=methods"
        }
        site.drive("methods", None)
        assert site.http.get("/api/v1/studies/methods/versus").json()["repeats"] == repeats
    offered = re.findall(r'id="do-(\w+)"', site.http.get(link("/study", name="methods")).text)
    assert offered == ["report", "rename", "delete"]
    assert "Dropout" in site.http.get(link("/study/report", name="methods")).text
    site.http.delete("/api/v1/studies/methods")
