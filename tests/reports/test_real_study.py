"""The report, the figures and the frames of a study that was really trained and confirmed."""

from pathlib import Path

import pytest
from rig.samples import customers

import ans_tune

SPACE = {"method": ["none", "ans", "depth"], "lr": [0.01, 0.03], "ans.alpha": [0, 1], "ans.beta": [1, 2]}
SMALL = {"width": 8, "layers": 2, "depth.truncation": 3}


@pytest.fixture
def study(engine):
    customers().to_csv("t.csv", index=False)
    return ans_tune.run({"name": "s", "data": "t.csv", "search": "grid", "epochs": 4, "space": SPACE | SMALL})


def test_the_report_has_every_section_and_its_controls_work(study, open_page):
    verdict = ans_tune.confirm("s", top=1, seeds=2).verdict
    page = open_page(ans_tune.report("s").resolve())
    assert verdict in page.inner_text("#verdict")
    for section in ("confirm", "front", "maps", "curves", "reliability", "importance", "depth", "gates"):
        plots = page.locator(f"#{section} .plot")
        assert plots.filter(has=page.locator(".point, .js-line, .heatmap-label")).count() == plots.count() > 0
    assert f"Before scaling: ECE {study.best.metrics['ece']:.4f}" in page.text_content("#reliability")

    chooser = page.locator("#maps .chooser").first
    chooser.get_by_role("combobox").select_option(label="Share of open gates")
    chooser.locator(".gtitle", has_text="Share of open gates").wait_for()
    cells = ans_tune.heatmap("s", "ans.alpha", "ans.beta", metric="gates_open").cells
    labels = chooser.locator(".heatmap-label").all_text_contents()
    assert sorted(one.removesuffix("†") for one in labels) == sorted(f"{c.value:.3f}" for c in cells)


def test_the_report_does_without_the_data(study):
    Path("t.csv").unlink()
    assert "This section is left out. It needs the trial" in ans_tune.report("s").read_text()


def test_a_regression_on_one_input_shows_its_fit(engine):
    ans_tune.run("depth-synthetic", trials=1, overrides={"epochs": 1, "passes": 2})
    figures = ans_tune.figures("depth-synthetic")
    assert {"fit", "reliability-after", "depth-layers", "curves-rmse"} <= figures.keys()
    assert len(figures["reliability-after"].data[1].x) == 9


def test_frames_hold_the_trials_and_their_curves(study):
    trials, frame = ans_tune.trials("s"), ans_tune.frame("s")
    assert frame[["number", "lr", "ece"]].to_numpy().tolist() == [
        [trial.number, trial.params["lr"], trial.metrics["ece"]] for trial in trials
    ]
    assert ans_tune.frame("s", curves=True)["nll"].tolist() == [e["nll"] for t in trials for e in t.curve]
    assert ans_tune.heatmap("s", "method", "lr").frame()["count"].sum() == len(trials)


def test_figures_are_saved_as_images(engine, chromium_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", chromium_path)
    space = {"method": "ans", "ans.alpha": [0, 1], "ans.beta": [1, 2], "width": 8, "layers": 1}
    customers().to_csv("t.csv", index=False)
    ans_tune.run({"name": "s", "data": "t.csv", "search": "grid", "epochs": 2, "space": space})
    names = ans_tune.figures("s", "out", format="svg")
    assert sorted(path.stem for path in Path("out").iterdir()) == sorted(names)
    assert "ANS α" in Path("out/heatmap-ans.alpha-ans.beta-ece.svg").read_text()
    heatmap = ans_tune.heatmap("s", "ans.alpha", "ans.beta")
    assert heatmap.save("map.png").read_bytes().startswith(b"\x89PNG")
    assert heatmap.save("map.PDF").read_bytes().startswith(b"%PDF")
