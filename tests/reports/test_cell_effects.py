"""Heatmaps of studies in which more than the two axes vary."""

import itertools
import random

import pytest

from ans_tune.records import CodeSummary, Study, Trial
from ans_tune.reports.findings.metric_map import best_cells
from ans_tune.reports.pages.heatmap import build_heatmap
from ans_tune.spec.study import StudySpec

UNIT = {"low": 0.0, "high": 1.0}
SEARCHED = {"a": [0, 1, 2], "b": [0, 1, 2], "c": UNIT}


def mapped(loss, space, points, search="random"):
    keys = {
        "name": "s",
        "function": "m:f",
        "objectives": {"loss": "minimize"},
        "search": search,
        "space": space,
    }
    trials = [Trial(number, "COMPLETE", one, 1, {"loss": loss(**one)}) for number, one in enumerate(points)]
    study = Study(StudySpec.model_validate(keys), len(trials), CodeSummary.of(""), trials)
    return build_heatmap(study, "a", "b")


def searched(loss, count=40, seed=0):
    draw = random.Random(seed)
    points = [{"a": draw.randrange(3), "b": draw.randrange(3), "c": draw.random()} for _ in range(count)]
    return mapped(loss, SEARCHED, points)


def grid(loss, **space):
    points = [dict(zip(space, one, strict=True)) for one in itertools.product(*space.values())]
    return mapped(loss, space, points, "grid")


def span(values):
    return max(values) - min(values)


@pytest.mark.parametrize("of_c", [lambda c: c, lambda c: 4 * (c - 0.5) ** 2, lambda c: 100 ** (c - 1)])
def test_axes_that_do_nothing_give_a_flat_map(of_c):
    for seed in range(5):
        heatmap = searched(lambda a, b, c: of_c(c), seed=seed)
        assert (
            span([cell.value for cell in heatmap.cells])
            < 0.01
            < span([cell.raw_mean for cell in heatmap.cells])
        )
        figure = heatmap.figure()
        assert not figure.layout.shapes
        assert figure.data[0].zmax - figure.data[0].zmin > 0.01


def test_an_effect_is_found_under_a_larger_one_and_every_output_agrees(tmp_path):
    heatmap = searched(lambda a, b, c: (a - 1) ** 2 + b + 20 * c)
    (best,) = best_cells(heatmap)
    for cell in heatmap.cells:
        assert cell.value - best.value == pytest.approx((cell.x - 1) ** 2 + cell.y, abs=0.01)
    assert heatmap.caption.endswith("with c held equal")
    trace = heatmap.figure().data[0]
    assert (trace.z[0][1], heatmap.to_dict()["held_equal"]) == (best.value, ["c"])
    assert "Plain mean" in trace.hovertext[0][1]
    lines = heatmap.save(tmp_path / "map.csv").read_text().splitlines()
    assert lines[0] == "a,b,loss,spread,count,raw_mean"
    assert f"1,0,{best.value},{best.spread},{best.count},{best.raw_mean}" in lines


def test_too_few_trials_name_no_best_cell():
    heatmap = searched(lambda a, b, c: c, count=4)
    assert heatmap.caption.endswith("too few to hold c equal")
    assert not best_cells(heatmap)


@pytest.mark.parametrize("others", [{}, {"c": [0, 10]}, {"seed": [0, 10]}])
def test_a_full_grid_shows_its_own_means(others):
    heatmap = grid(lambda a, b, **rest: a * b - a + sum(rest.values()), a=[0, 1, 2], b=[0, 1], **others)
    assert [cell.value - 5 * bool(others) for cell in heatmap.cells] == [0, 0, -1, 0, -2, 0]
    assert [(cell.x, cell.y) for cell in best_cells(heatmap)] == [(2, 0)]
    assert list(heatmap.frame().columns) == ["a", "b", "loss", "spread", "count"]


def test_a_lead_within_the_seeds_noise_is_not_outlined():
    noise = random.Random(0)
    assert not best_cells(grid(lambda a, b, seed: noise.random(), a=[0, 1, 2], b=[0, 1], seed=[0, 1, 2]))


def test_a_cell_that_lost_a_repeat_is_not_outlined(make_study, make_trial):
    space = {"lr": [0.1, 0.2], "width": [8, 16], "seed": [0, 1]}
    points = [dict(zip(space, one, strict=True)) for one in itertools.product(*space.values())]
    trials = [make_trial(n, one, [(0.9 if n < 2 else 0.5, 0.1)]) for n, one in enumerate(points)]
    study = make_study(trials, epochs=1, search="grid", space=space)
    assert best_cells(build_heatmap(study, "lr", "width"))
    trials[1].state = "FAIL"
    assert not best_cells(build_heatmap(study, "lr", "width"))
