import json
import subprocess
import sys
from dataclasses import replace

import pytest

from ans_tune.errors import InputError
from ans_tune.reports.findings.metric_map import best_cells
from ans_tune.reports.pages.heatmap import build_heatmap

SPACE = {"method": ["ans", "dropout"], "ans.alpha": [2, 0.5], "ans.beta": [1, 2], "dropout.rate": [0.1, 0.2]}
AXES = ("ans.alpha", "ans.beta")


def ans(alpha, beta, **others):
    return {"method": "ans", "ans.alpha": alpha, "ans.beta": beta} | others


@pytest.fixture
def study(make_study, make_trial):
    trials = [
        make_trial(0, ans(0.5, 1.0, width=32), [(0.5, 0.3), (0.8, 0.1)]),
        make_trial(1, ans(0.5, 1.0, width=64), [(0.7, 0.3), (0.9, 0.2)]),
        make_trial(2, ans(2.0, 1.0, width=32), [(0.4, 0.3), (0.6, 0.05)]),
        make_trial(3, ans(2.0, 2.0, width=32), [(0.2, 0.4)], "PRUNED"),
        make_trial(4, ans(0.5, 2.0, width=32), [], "FAIL"),
        make_trial(5, {"method": "dropout", "dropout.rate": 0.1, "width": 32}, [(0.9, 0.1), (1.0, 0.0)]),
    ]
    return make_study(trials, epochs=2, space=SPACE | {"width": [32, 64]})


def values(heatmap):
    return {(cell.x, cell.y): pytest.approx(cell.value) for cell in heatmap.cells}


def test_cells_hold_the_mean_spread_and_count_of_complete_trials(study):
    assert build_heatmap(study, *AXES).to_dict() == {
        "x": "ans.alpha",
        "y": "ans.beta",
        "metric": "accuracy",
        "kind": "search",
        "cells": [
            pytest.approx({"x": 0.5, "y": 1, "value": 0.85, "spread": 0.005**0.5, "count": 2}),
            {"x": 2, "y": 1, "value": 0.6, "spread": 0, "count": 1},
        ],
    }


def test_an_epoch_takes_in_pruned_trials_and_mixes_no_epochs(study):
    assert values(build_heatmap(study, *AXES, epoch=1)) == {(0.5, 1): 0.6, (2, 1): 0.4, (2, 2): 0.2}


def test_curves_may_hold_the_wanted_epoch_alone(study):
    for trial in study.trials:
        trial.curve = trial.curve[1:]
    assert values(build_heatmap(study, *AXES, epoch=2)) == {(0.5, 1): 0.85, (2, 1): 0.6}


def test_where_keeps_the_matching_trials(study):
    heatmap = build_heatmap(study, *AXES, metric="ECE", where={"width": 32, "optimizer": "adamw"})
    assert values(heatmap) == {(0.5, 1): 0.1, (2, 1): 0.05}
    assert heatmap.note is None


def test_cells_without_a_score_have_no_value_and_axes_are_sorted(study):
    figure = build_heatmap(study, *AXES).figure()
    assert [list(row) for row in figure.data[0].z] == [[pytest.approx(0.85), 0.6], [None, None]]
    assert figure.layout.xaxis.ticktext == ("0.5", "2")
    assert figure.layout.xaxis.title.text == "ANS α"


def texts(trace):
    return [list(row) for row in trace.text]


def test_a_cell_with_trials_and_no_score_says_why(study):
    assert texts(build_heatmap(study, *AXES).figure().data[1]) == [["", ""], ["failed", "pruned"]]
    assert texts(build_heatmap(study, *AXES, epoch=1).figure().data[1]) == [["", ""], ["failed", ""]]


def test_a_cell_owns_up_to_the_trials_missing_from_its_mean(study, make_trial):
    study.trials.append(make_trial(6, ans(2.0, 1.0, width=64), [], "FAIL"))
    scores, unscored = build_heatmap(study, *AXES).figure().data
    assert scores.hovertext[0][1].endswith("1 trial<br>Left out: failed (1)")
    assert unscored.z[0][1] is None


@pytest.mark.parametrize(("metric", "column"), [("accuracy", 0), ("ece", 1)])
def test_the_best_cell_is_outlined(study, metric, column):
    (outline,) = build_heatmap(study, *AXES, metric=metric, where={"width": 32}).figure().layout.shapes
    assert (outline.x0 + outline.x1, outline.y0 + outline.y1) == pytest.approx((2 * column, 0))


@pytest.mark.parametrize(
    ("metric", "worst", "ends", "tick"),
    [
        ("accuracy", 0.1, (0.91, 0.97), "≤ 0.910"),
        ("nll", 0.1, (0.03, 0.09), "≥ 0.090"),
        ("accuracy", 0.94, (None, None), None),
    ],
)
def test_one_bad_cell_leaves_the_others_their_colours(make_study, make_trial, metric, worst, ends, tick):
    scores = {(0.5, 1.0): 0.97, (0.5, 2.0): 0.96, (2.0, 1.0): 0.95, (2.0, 2.0): worst}
    trials = [make_trial(n, ans(*place), [(score, 0.1)]) for n, (place, score) in enumerate(scores.items())]
    (trace,) = build_heatmap(make_study(trials, epochs=1, space=SPACE), *AXES, metric=metric).figure().data
    assert (trace.zmin, trace.zmax) == pytest.approx(ends)
    assert (trace.colorbar.ticktext or [None])[-1] == tick
    assert trace.z[1][1] == pytest.approx(worst if metric == "accuracy" else 1 - worst)


def test_ranges_are_binned_on_their_own_scale(make_study, make_trial):
    space = {"lr": {"low": 1e-4, "high": 1e-1, "log": True}, "weight_decay": {"low": 0, "high": 0.4}}
    points = [(1e-4, 0.0), (9e-4, 0.09), (1e-3, 0.1), (1e-1, 0.4)]
    trials = [
        make_trial(n, dict(zip(space, point, strict=True)), [(0.9, 0.1)]) for n, point in enumerate(points)
    ]
    heatmap = build_heatmap(make_study(trials, epochs=1, space=space), *space)
    assert [(cell.x, cell.y, cell.count) for cell in heatmap.cells] == [
        pytest.approx(cell) for cell in [(10**-3.5, 0.05, 2), (10**-2.5, 0.15, 1), (10**-1.5, 0.35, 1)]
    ]
    assert heatmap.figure().layout.xaxis.ticktext == ("0.0001", "0.001", "0.01", "0.1")


def test_a_stepped_value_with_rounding_error_finds_its_cell(make_study, make_trial):
    space = {"weight_decay": {"low": 0.1, "high": 0.4, "step": 0.1}, "augment": [False, "crop"]}
    trial = make_trial(0, {"weight_decay": 0.1 + 0.2, "augment": False}, [(0.9, 0.1)])
    assert values(build_heatmap(make_study([trial], epochs=1, space=space), *space)) == {(0.3, False): 0.9}


@pytest.mark.parametrize(
    ("axes", "options", "message"),
    [
        (("ans.alpha", "dropout.rate"), {}, "never occur together.*Pair ans.alpha with one of: .*ans.beta"),
        (("ans.alhpa", "ans.beta"), {}, "Did you mean 'ans.alpha'"),
        (("alpha", "ans.beta"), {}, "Write ans.alpha"),
        (("lr", "width"), {}, "does not search lr. It varies method, width"),
        (("width", "width"), {}, "two different settings"),
        (AXES, {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        (AXES, {"metric": "depth"}, "Only the method `depth` records it"),
        (AXES, {"epoch": 0}, "from 1 to 2"),
        (AXES, {"epoch": 3}, "from 1 to 2"),
        (AXES, {"where": {"widht": 32}}, "Did you mean 'width'"),
        (AXES, {"where": {"width": 48}}, "Choose from: 32, 64"),
        (AXES, {"where": {"width": "wide"}}, "Give a whole number"),
    ],
)
def test_a_wrong_request_names_the_cure(study, axes, options, message):
    with pytest.raises(InputError, match=message):
        build_heatmap(study, *axes, **options)


@pytest.mark.parametrize(
    ("states", "cells", "note"),
    [
        ([], 0, ["No trial", "ans-tune resume"]),
        (["FAIL"], 0, ["No trial", "They failed"]),
        (["PRUNED", "RUNNING"], 0, ["No trial", "--epoch 1"]),
        (["COMPLETE"], 1, ["Only one trial", "ans-tune resume"]),
        (["COMPLETE", "PRUNED"], 1, ["Only one trial", "--epoch 1"]),
    ],
)
def test_too_few_trials_get_a_plain_note(make_study, make_trial, tmp_path, states, cells, note):
    epochs = {"COMPLETE": 2, "FAIL": 0}
    trials = [
        make_trial(number, ans(0.5, 1.0), [(0.9, 0.1)] * epochs.get(state, 1), state)
        for number, state in enumerate(states)
    ]
    heatmap = build_heatmap(make_study(trials, epochs=2, space=SPACE), *AXES)
    assert all(words in heatmap.note for words in note)
    assert len(json.loads(heatmap.save(tmp_path / "map.json").read_text())["cells"]) == cells
    assert note[0] in heatmap.figure().layout.title.subtitle.text


def test_a_score_that_is_not_a_number_is_left_out(study):
    next(trial for trial in study.trials if trial.number == 1).metrics["nll"] = float("nan")
    assert values(build_heatmap(study, *AXES, metric="nll")) == {(0.5, 1): 0.2, (2, 1): 0.4}


def test_the_suffix_chooses_the_format(study, tmp_path):
    heatmap = build_heatmap(study, *AXES, where={"width": 32})
    assert json.loads(heatmap.save(tmp_path / "map.JSON").read_text()) == heatmap.to_dict()
    assert heatmap.save(str(tmp_path / "map.csv")).read_text().splitlines() == [
        "ans.alpha,ans.beta,accuracy,spread,count",
        "0.5,1.0,0.8,0.0,1",
        "2.0,1.0,0.6,0.0,1",
    ]
    with pytest.raises(InputError, match=r"must end in \.html or \.csv or \.json"):
        heatmap.save(tmp_path / "ans-tune.db")
    assert not (tmp_path / "ans-tune.db").exists()


def test_importing_loads_neither_plotly_nor_torch():
    code = (
        "import sys, ans_tune.reports.pages.heatmap; print({'plotly', 'torch', 'optuna'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("guess", "collapsed", "weak"),
    [
        (None, {"accuracy": 0.135, "nll": 2.29}, {"accuracy": 0.6, "nll": 2.5}),
        ({"accuracy": 0.95, "nll": 0.2}, {"accuracy": 0.95, "nll": 0.2}, {"accuracy": 0.95, "nll": 0.15}),
    ],
)
def test_a_network_at_chance_is_not_the_best_calibrated(make_study, make_trial, guess, collapsed, weak):
    scores = [(0.97, 0.05), (0.97, 0.06), (0, 0.001), (0, 0.03)]
    cells = [ans(alpha, beta) for alpha in (0.5, 2.0) for beta in (1.0, 2.0)]
    trials = [make_trial(number, cells[number], [own]) for number, own in enumerate(scores)]
    trials[2].metrics |= collapsed
    trials[3].metrics |= weak
    study = make_study(
        trials, epochs=1, search="grid", space={"method": "ans", **{k: SPACE[k] for k in AXES}}
    )
    heatmap = build_heatmap(replace(study, data=replace(study.data, guess=guess)), *AXES, metric="ece")
    assert [(cell.x, cell.y) for cell in best_cells(heatmap)] == [(2, 2)]
    trace = heatmap.figure().data[0]
    assert [text for row in trace.text for text in row if "†" in text] == ["0.001†"]
    assert f"Accuracy: {collapsed['accuracy']:.4f}<br>1 trial, 1 at chance" in trace.hovertext[0][1]
