"""The judgement of a comparison, and the files that show it, from made-up runs."""

import csv
import math
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats

from ans_tune.catalog.methods import method_label
from ans_tune.catalog.metrics import METRICS, Metric
from ans_tune.reports.versus import tables, terminal
from ans_tune.reports.versus.budget import criterion_words, expected_best
from ans_tune.reports.versus.folder import write_folder
from ans_tune.reports.versus.judgement import judge
from ans_tune.reports.versus.page import render
from ans_tune.versus_records import Experiment, MethodResults, Rows, Run, SettingMap, Tried

ODD = '=1+$\\input{x}_%&"<img src=x onerror=alert(1)>[bold]\x1b[2J\n漢'
SCORES = {name: METRICS[name] for name in ("accuracy", "nll", "ece")}
SCORES |= {f"{name}_scaled": Metric(f"{name.upper()} after calibration", "lower") for name in ("nll", "ece")}
PLAIN = {"accuracy": 0.85, "nll": 0.5, "ece": 0.08, "nll_scaled": 0.42, "ece_scaled": 0.02}


def made_up(effects, *, repeats=3, same_test=False, noise=0.002, metrics=SCORES, **fields):
    """`effects` has, by method, what it truly adds to each score."""
    random = np.random.default_rng(0)

    def method(name, effect):
        def near(scores, spread):
            return {key: value + random.normal(0, spread) for key, value in scores.items()}

        def settings(alpha, beta=1.0):
            return {"method": name, "lr": 0.01, "ans.alpha": alpha, "ans.beta": beta}

        true = {key: PLAIN.get(key, 1) + effect.get(key, 0) for key in metrics}
        tried, runs = [], []
        for repeat in range(repeats):
            tried += [Tried(repeat, settings(alpha), near(true, 0.01), 2.0) for alpha in (0.5, 1.0, 2.0)]
            found = near(true, noise)
            for seed in range(3 * repeat, 3 * repeat + 3):
                scores = near(found, noise)
                parts = [near(scores, noise / 2) for _ in range(10)]
                runs.append(Run(repeat, seed, settings(1.0), scores, parts, 1234, 2.0))
        axis = [0.5, 1.0, 2.0]
        cells = [Tried(0, settings(a, b), near(true, 0.01), 2.0) for a in axis for b in axis][1:]
        maps = [SettingMap("ans.alpha", "ans.beta", axis, axis, 0, {"lr": 0.01}, cells)]
        return MethodResults(name, method_label(name), tried, runs, maps if name in ("ans", ODD) else [])

    methods = [method(*one) for one in effects.items()]
    rows, chosen_by = Rows(640, 160, 200, same_test), {next(iter(metrics)): -1}
    usual = (
        "made-up",
        "digits",
        "an MLP",
        "classification",
        rows,
        "none",
        methods,
        3,
        3,
        5,
        repeats,
        repeats,
    )
    return replace(Experiment(*usual, chosen_by, metrics, {}), **fields)


FOUR = {"dropout": {"ece": -0.06, "nll": -0.07}, "none": {}, "ans": {"accuracy": -0.05}, "depth": {}}


def recomputed(path, scores):
    """The manual's formula, from runs.csv alone."""
    runs = pd.read_csv(path).set_index(["method", "repeat", "seed"]).sort_index()
    first, methods = runs.iloc[0], list(runs.index.unique("method"))
    same_test = first.get("same_test", False)
    if "test_rows" not in runs:
        overlap = 0
    elif same_test:
        overlap = first.validation_rows / (first.pool_rows - first.validation_rows)
    else:
        overlap = first.test_rows / first.pool_rows

    def t(freedom, rate):
        return stats.t.isf(rate / 2, freedom)

    for place, score in enumerate(scores):
        columns = runs[[score, *(name for name in runs if name.startswith(f"{score} without part"))]]
        rate = 0.05 if len(scores) == 1 else 0.025 / (len(scores) - 1 if place else 1)
        pairs = {
            (a, b): (columns.loc[a] - columns.loc[b]).dropna().groupby("repeat")
            for a, b in combinations(methods, 2)
        }
        pooled = math.sqrt(np.mean([one.mean()[score].var() for one in pairs.values()]))
        each = rate / len(pairs)
        for pair, one in pairs.items():
            d, parts = one.mean()[score], one.mean().drop(columns=score)
            count, s = len(d), d.std()
            noise, shared = (one.var()[score] / one.size()).mean(), 0
            if same_test:
                shared = 9 * parts.mean().var(ddof=0)
            elif len(parts.columns):
                noise = max(noise, 9 * parts.var(axis=1, ddof=0).mean())
            borrowed = min(
                t((len(methods) - 1) * (count - 1), each) * max(s, pooled), t(count - 1, each / 4) * s
            )
            c = max(t(count - 1, rate) * s, borrowed, stats.norm.isf(each / 2) * math.sqrt(noise))
            yield pair, score, d.mean(), math.sqrt(c**2 * (1 / count + overlap) + t(9, each) ** 2 * shared)


def own_code(experiment):
    methods = [
        replace(one, runs=[replace(run, without_parts=[], parameters=None) for run in one.runs])
        for one in experiment.methods
    ]
    return replace(experiment, rows=None, task=None, methods=methods)


def erratic_and_failing(experiment):
    *others, last = experiment.methods
    runs = [replace(run, scores={k: v + run.repeat for k, v in run.scores.items()}) for run in last.runs[1:]]
    return replace(experiment, methods=[*others, replace(last, runs=runs)])


@pytest.mark.parametrize(
    "experiment",
    [
        made_up(FOUR),
        made_up(FOUR, rows=Rows(640, 160, 9000, False, 36000)),
        made_up(FOUR, same_test=True, repeats=6),
        erratic_and_failing(made_up(FOUR)),
        own_code(made_up({"none": {}, "mine": {}}, metrics={"gain": Metric("gain", "higher")})),
    ],
)
def test_the_intervals_follow_from_runs_csv_by_the_manuals_formula(experiment, tmp_path):
    (tmp_path / "runs.csv").write_text(tables.runs_csv(experiment))
    ours = {(one.method, one.against, one.metric): one for one in judge(experiment).differences}
    for (a, b), score, mean, half in recomputed(tmp_path / "runs.csv", list(experiment.metrics)):
        one, mean = (
            (ours.pop((a, b, score)), mean) if (a, b, score) in ours else (ours.pop((b, a, score)), -mean)
        )
        assert (one.low, one.mean, one.high) == pytest.approx((mean - half, mean, mean + half))
    assert not ours


@pytest.mark.parametrize("luck", [{"search": 5}, {"test_rows": 5, "same_test": True}, {"erratic": 7}])
def test_simulated_intervals_hold_together_and_find_a_large_effect(luck, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks/versus")
    import simulation

    found = simulation.measure(simulation.World(**luck), 100)
    assert found["together"] >= 0.93
    assert found["power"][8] > (0.5 if "erratic" in luck else 0.9)


def test_the_verdict_follows_each_scores_direction_and_names_a_mere_temperature():
    judgement = judge(made_up(FOUR))
    assert judgement.verdict == (
        "Against no regulariser: dropout is undecided in accuracy, and better in NLL and ECE; ANS is worse in "
        "accuracy; the depth process is undecided in every score."
    )
    assert [one.split(".")[0] for one in judgement.remarks if "temperature" in one] == [
        "Dropout does only what a temperature does"
    ]
    assert len(judgement.differences) == 30 and "none" not in {one.method for one in judgement.differences}


@pytest.mark.parametrize("lasting", [{"nll_scaled": -0.03}, {"accuracy": 0.05}])
def test_a_gain_that_outlasts_calibration_is_not_called_a_temperature(lasting):
    assert "temperature" not in str(
        judge(made_up({"none": {}, "dropout": FOUR["dropout"] | lasting})).remarks
    )


def test_calibration_that_does_harm_is_named():
    remarks = judge(made_up({"none": {}, "ans": {"ece_scaled": 0.14}})).remarks
    assert [one.split(" from ")[0] for one in remarks if "raised" in one] == [
        "Calibrating raised the calibration error of ANS"
    ]


def test_only_a_stated_margin_makes_methods_equivalent():
    alike = made_up({"none": {}, "ans": {}}, noise=1e-5)
    assert {one.verdict for one in judge(alike).differences} == {"undecided"}
    judged = judge(replace(alike, margins={"nll": 0.01, "ece": 1e-6})).differences
    assert [one.metric for one in judged if one.verdict == "equivalent"] == ["nll", "nll_scaled"]


def test_the_repeats_that_are_said_to_settle_a_difference_do_and_one_fewer_does_not():
    def chief(repeats):
        """The repeats' differences have a mean of 2 and a variance of 1."""
        steps = np.arange(repeats) - (repeats - 1) / 2
        gains = {"none": 0 * steps, "mine": 2 + steps / steps.std(ddof=1)}
        methods = [
            MethodResults(
                name, name, [], [Run(r, r, {}, {"accuracy": x}, [], None, 1) for r, x in enumerate(own)]
            )
            for name, own in gains.items()
        ]
        return judge(made_up({}, repeats=repeats, methods=methods)).differences[0]

    needed = chief(3).repeats_needed
    assert [chief(3 + more).verdict for more in (needed - 1, needed)] == ["undecided", "better"]


def test_no_number_of_repeats_outweighs_the_luck_of_one_test_set():
    lucky = made_up({"none": {}, "ans": {"accuracy": 0.01}}, same_test=True, noise=1e-5, repeats=30)
    for run in lucky.methods[1].runs:
        for part, scores in enumerate(run.without_parts):
            scores["accuracy"] += 0.003 * (-1) ** part
    judgement = judge(lucky)
    assert (judgement.differences[0].verdict, judgement.differences[0].repeats_needed) == ("undecided", None)
    assert "More repeats alone would not settle accuracy for ANS" in judgement.remarks[-1]


@pytest.mark.parametrize("repeats", [0, 1])
def test_too_few_repeats_give_a_report_without_intervals(repeats):
    experiment = made_up(FOUR, repeats=repeats, planned_repeats=3, metrics={"accuracy": SCORES["accuracy"]})
    assert {(one.low, one.verdict) for one in judge(experiment).differences} == {(None, "undecided")}
    assert f"an interval needs two repeats, and {repeats} of 3" in render(experiment)
    assert len(tables.runs_csv(experiment).splitlines()) == 1 + 12 * repeats


def test_a_method_whose_runs_fail_is_undecided_and_the_others_are_still_judged():
    experiment = made_up(FOUR)
    experiment.methods[3] = replace(experiment.methods[3], runs=[], failures=["diverged\nat line 3"] * 9)
    experiment.methods[0].runs[0].scores["nll"] = math.nan
    judgement = judge(experiment)
    assert {one.mean for one in judgement.differences if one.method == "depth"} == {None}
    assert "ANS is worse in accuracy" in judgement.verdict and "better in NLL" in judgement.verdict
    assert re.fullmatch("9 runs of the depth process failed.*diverged", judgement.remarks[-1])


@pytest.mark.parametrize("chosen_by", [{"accuracy": -1}, {"ece": 1}, {"accuracy": -1, "ece": 1}])
def test_the_expected_best_is_the_mean_over_every_subset_of_the_search(chosen_by):
    scores = [{"accuracy": a, "ece": e} for a, e in np.random.default_rng(0).random((5, 2))] + [{}, {}]
    method = MethodResults("m", "m", [Tried(0, {}, one, 1) for one in scores], [])
    choose, value = {
        "accuracy": (max, lambda one: one["accuracy"]),
        "ECE": (min, lambda one: one["ece"]),
        "accuracy − ECE": (max, lambda one: one["accuracy"] - one["ece"]),
    }[criterion_words(chosen_by)]
    plain = [
        np.mean([choose(map(value, filter(None, some))) for some in combinations(scores, size) if any(some)])
        for size in range(1, 8)
    ]
    assert expected_best(method, chosen_by) == pytest.approx(plain)


@pytest.fixture(scope="module")
def odd():
    metrics = {ODD: Metric(ODD, "higher"), "seconds": Metric("seconds", "lower")}
    experiment = made_up({"none": {}, ODD: {}}, metrics=metrics, name=ODD, source=ODD, notes=[ODD])
    experiment.methods[1].runs[0].settings["repeat"] = "@SUM(A1)"
    return experiment


@pytest.fixture(scope="module")
def folder(odd, tmp_path_factory):
    write_folder(odd, folder := tmp_path_factory.mktemp("versus") / "new" / "folder")
    return folder


def test_the_folder_has_vector_figures_and_users_text_stays_text(odd, folder):
    figures = list(folder.glob("*.svg"))
    assert sorted(one.name.split("-")[0] for one in figures) == ["budget"] * 2 + ["differences"] * 2 + ["map"]
    for one in figures:
        assert not ElementTree.parse(one).findall(".//{*}image")
        assert b"/FontFile2" in one.with_suffix(".pdf").read_bytes()

    for name in ("differences.csv", "runs.csv"):
        with (folder / name).open(newline="") as file:
            header, *rows = csv.reader(file)
        assert len(set(header)) == len(header)
        assert not [field for row in (header, *rows) for field in row if field.startswith(("=", "@"))]
    assert rows[9][0] == f"'{ODD}" and rows[9][header.index("params.repeat")] == "'@SUM(A1)"

    table = (folder / "table.tex").read_text()
    assert r"=1+\$\textbackslash{}input\{x\}\_\%\&" in table and r"\input" not in table
    lines = table.partition("\\toprule\n")[2].splitlines()
    assert {len(re.findall(r"(?<!\\)&", line)) for line in lines if line.endswith(r"\\")} == {4, 2}

    console = Console(width=200, record=True)
    console.print(terminal.summary(odd))
    assert "[bold] [2J" in (printed := console.export_text()) and "\x1b" not in printed


def test_latex_gets_commands_for_the_letters_that_it_cannot_read():
    assert tables.latex('λ≥Δ"') == r"$\lambda$$\geq$$\Delta$''"


def test_the_report_shows_its_figures_and_fits_a_phone(folder, chromium):
    from rig.browser import watched_page

    address = (folder / "report.html").as_uri()
    with watched_page(chromium, address, width=360) as page:
        page.goto(address)
        assert page.text_content("h1") == ODD
        assert page.evaluate("[...document.images].map(one => one.naturalWidth > 0)") == [True] * 5
        assert page.evaluate("document.documentElement.scrollWidth") == 360
