"""`heatmap --fill --values`: maps over values, and settings, that the study did not search."""

import pytest
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app
from ans_tune.errors import InputError

SPACE = {"method": ["none", "ans"], "lr": {"low": 1e-3, "high": 0.1, "log": True}, "ans.alpha": [0.5, 1]}


@pytest.fixture
def searched(workers):
    ans_tune.run(
        {"name": "s", "data": "digits", "search": "random", "trials": 6, "epochs": 2, "space": SPACE}
    )
    workers.jobs.clear()
    return workers


def trained(workers, *names):
    found = [tuple(map(member.settings.get, names)) for job in workers.jobs for member in job.members]
    workers.jobs.clear()
    return sorted(found, key=str)


def test_a_setting_that_was_not_searched_is_trained_and_shown_from_then_on(searched):
    words = "heatmap s ans.alpha ans.beta --fill --seeds 1 --values ans.beta=2,0.5"
    assert CliRunner().invoke(app, words.split(), catch_exceptions=False).exit_code == 0
    cells = [(0.5, 0.5), (0.5, 2.0), (1.0, 0.5), (1.0, 2.0)]
    assert trained(searched, "ans.alpha", "ans.beta") == cells
    assert sorted((cell.x, cell.y) for cell in ans_tune.heatmap("s", "ans.alpha", "ans.beta").cells) == cells
    values = {"ans.alpha": [1, 8], "ans.beta": [2]}
    wider = ans_tune.heatmap("s", "ans.alpha", "ans.beta", fill=True, seeds=1, values=values)
    assert trained(searched, "ans.alpha", "ans.beta") == [(8.0, 2.0)]
    assert [cell.x for cell in wider.cells] == [1, 8]


def test_a_map_that_was_cut_short_goes_on_with_its_values(searched):
    searched.stop_after(1)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.heatmap("s", "ans.alpha", "width", fill=True, values={"width": [8, 16]})
    assert {cell.y for cell in ans_tune.heatmap("s", "ans.alpha", "width", fill=True).cells} == {8, 16}


def test_an_axis_that_decides_on_other_settings_brings_them_along(searched):
    values = {"optimizer": ["adamw", "sgd"], "width": [8]}
    ans_tune.heatmap("s", "optimizer", "width", fill=True, seeds=1, values=values)
    assert trained(searched, "optimizer", "momentum") == [("adamw", None), ("sgd", 0.9)]


@pytest.mark.parametrize(
    ("y", "values", "words"),
    [
        ("ans.beta", {}, "--values ans.beta="),
        ("ans.beta", {"width": [8]}, "the axes are"),
        ("ans.beta", {"ans.beta": [0, 1]}, "above 0"),
        ("ans.bta", {"ans.bta": [1]}, "Did you mean"),
        ("dropout.rate", {"dropout.rate": [0.1]}, "uses dropout.rate"),
        ("method", {"method": ["ans", "mixup"]}, "Make mixup the axis"),
        ("stem", {"stem": ["7x7"]}, "for the model resnet50"),
    ],
)
def test_values_that_cannot_be_mapped_are_refused_before_anything_trains(searched, y, values, words):
    with pytest.raises(InputError, match=words):
        ans_tune.heatmap("s", "ans.alpha", y, fill=True, values=values)
    assert not searched.jobs
