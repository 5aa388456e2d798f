import pytest

from ans_tune.catalog.families import CLASSICAL
from ans_tune.records import CodeSummary, Study, Trial
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.pages.heatmap import build_heatmap
from ans_tune.reports.pages.report import write_report
from ans_tune.spec.study import StudySpec

NAME = '</title><script>alert(1)</script>"><img src=x onerror=alert(2)>'


@pytest.fixture(scope="module")
def study(make_searched_study):
    study = make_searched_study(name=NAME, data={"path": NAME})
    failed = next(trial for trial in study.trials if trial.state == "PRUNED")
    failed.state, failed.reason = "FAIL", NAME
    return study


def test_the_report_draws_offline_sorts_and_keeps_names_as_text(study, open_page, tmp_path):
    page = open_page(write_report(StudyFigures(study), tmp_path / "report.html"))
    assert page.inner_text("h1") == page.inner_text("#failures td.long") == NAME
    assert page.locator("main script, main img").count() == 0
    drawn = page.locator(".plot:has(.point, .js-line, .heatmap-label)")
    assert drawn.count() == page.locator(".plot").count() == 14

    heading = page.get_by_role("button", name="dropout rate")
    for descending in (False, True):
        heading.click()
        column = heading.evaluate("button => button.parentElement.cellIndex") + 1
        cells = page.locator(f"#trials td:nth-child({column})").all_text_contents()
        rates = sorted(filter(None, cells), key=float, reverse=descending)
        assert cells == rates + [""] * (60 - len(rates))


def test_the_report_fits_a_phone_and_follows_the_colour_scheme(study, open_page, tmp_path):
    page = open_page(write_report(StudyFigures(study), tmp_path / "report.html"), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(color_scheme="dark")
    page.locator('#front .main-svg[style*="rgb(24, 30, 38)"]').wait_for()


def test_a_heatmap_page_shows_numbers_and_on_hover_the_spread(study, open_page, tmp_path):
    heatmap = build_heatmap(study, "ans.alpha", "ans.beta", epoch=3)
    page = open_page(heatmap.save(tmp_path / "map.html"))
    assert page.inner_text("h1").startswith(NAME)
    numbers = page.locator(".heatmap-label text")
    assert sorted(numbers.all_text_contents()) == sorted(f"{cell.value:.3f}" for cell in heatmap.cells)

    cell = max(heatmap.cells, key=lambda cell: cell.count)
    numbers.nth(sorted(heatmap.cells, key=lambda one: (one.y, one.x)).index(cell)).hover(force=True)
    hover = page.locator(".hovertext").text_content()
    assert f"Plain mean: {cell.raw_mean:.4f} ± {cell.spread:.4f}" in hover
    assert f"{cell.count} trials" in hover


@pytest.fixture(scope="module")
def awkward():
    """Tiny and huge scores, a name that Plotly would expand, and names of 60 characters."""
    setting, choices = "s" * 60, ["c" * 59 + last for last in "12"]
    space = {setting: choices, "layers": [1, 2, 3]}
    keys = {"name": "n", "function": "own:train", "search": "grid", "epochs": 2, "space": space}
    spec = StudySpec.model_validate(keys | {"objectives": {"loss %{x}": "minimize", "count": "maximize"}})
    trials = []
    for number in range(6):
        scores = {"loss %{x}": 1.1e-06 * (number + 1), "count": 12357379.0 + number}
        params = {setting: choices[number % 2], "layers": 1 + number // 2}
        trials.append(
            Trial(number, "COMPLETE", params, 2, scores, [scores | {"epoch": one} for one in (1, 2)])
        )
    return Study(spec, 6, CodeSummary.of("a"), trials)


def test_hovers_and_tables_have_true_numbers_and_whole_names(awkward, open_page, tmp_path):
    page = open_page(write_report(StudyFigures(awkward), tmp_path / "report.html"))
    assert page.locator("#trials tr.best td").all_text_contents()[1:3] == ["1.1e-06", "12357379"]
    page.locator("#front .scatterlayer .trace").last.locator(".point").first.hover(force=True)
    hover = page.locator("#front .hovertext").text_content()
    assert "loss %{x} 1.1e-06, count 12357379" in hover and "c" * 59 + "1" in hover


def test_long_names_leave_a_phone_its_width_and_a_heatmap_its_labels(awkward, open_page, tmp_path):
    page = open_page(write_report(StudyFigures(awkward), tmp_path / "report.html"), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    plot = page.locator("#maps .plot").first
    ticks = plot.locator(".xtick text, .ytick text").all_text_contents()
    assert {"ccccccc…cccccc1", "ccccccc…cccccc2"} <= set(ticks)
    assert plot.locator(".nsewdrag").bounding_box()["width"] > 140


def test_after_going_back_a_menu_names_the_map_that_is_shown(study, open_page, tmp_path):
    page = open_page(write_report(StudyFigures(study), tmp_path / "report.html"))
    chooser = page.locator("#maps .chooser").first
    chooser.locator("select").select_option(index=1)
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body.drawn")
    assert chooser.locator(".gtitle").text_content().startswith(chooser.locator("select").input_value())


def test_every_kind_of_model_and_every_plugin_has_a_mark_of_its_own(make_study, make_trial):
    methods = ["none", "ans", *CLASSICAL, "own:First", "own:Second"]
    trials = [make_trial(number, {"method": one}, [(0.9, 0.1)]) for number, one in enumerate(methods)]
    marks = [trace.marker for trace in StudyFigures(make_study(trials, epochs=1)).front.figure.data[1:]]
    assert len({one.color for one in marks}) == len({one.symbol for one in marks}) == len(methods)
