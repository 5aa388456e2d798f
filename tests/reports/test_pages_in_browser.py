import pytest

from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.pages.heatmap import build_heatmap
from ans_tune.reports.pages.report import write_report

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
