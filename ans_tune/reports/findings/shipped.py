"""What there is to say of a finished model. The card, the report and the terminal each set these passages their way."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ans_tune.catalog.metrics import metric_named
from ans_tune.errors import named
from ans_tune.model_facts import USUAL_LEVEL, Assessment, Candidate, ModelFacts, StoredModel
from ans_tune.records import ShippedModel
from ans_tune.reports.labels import (
    counted,
    listed,
    method_label,
    metric_title,
    metric_words,
    spell_score,
    spell_value,
)

_MOST_NAMED, _MOST_RANKED, _MOST_CLASSES, _MOST_COLUMNS = 5, 12, 20, 12
# A smaller share of the score is no reason to prefer one mixture.
_WORTHWHILE = 0.005
_FAMILY_WORDS = {"networks": "networks", "trees": "trees", "linear": "linear models"}


class Grid(NamedTuple):
    """A table, whose first `words` columns are text and the rest numbers."""

    header: list[str]
    rows: list[list[str]]
    words: int = 1


class Passage(NamedTuple):
    """`parts` are plain paragraphs, which may hold users' words, and tables."""

    key: str
    title: str
    parts: list[str | Grid]


def split_at_code(paragraph: str) -> list[str]:
    """Every second piece is a command, a flag or a column of ours. Backticks round anything else are a user's text."""
    return re.split(r"`((?:evaluate|predict|set|std|lower|upper|--[a-z]+)[ a-z,-]*)`", paragraph)


def purpose(facts: ModelFacts) -> str:
    target = f"'{facts.target}', " if facts.target else ""
    if facts.classes:
        return f"It predicts {target}one of {len(facts.classes):,} classes: {named(facts.classes)}."
    return f"It predicts {target}a number{' that is never negative' * facts.never_negative}."


def headline(assessment: Assessment, metric: str) -> str:
    """With no more digits than its margin bears out."""
    score, baseline, margin = (
        assessment.scores.get(metric),
        assessment.baseline.get(metric),
        assessment.margin,
    )
    words = [_score(score, metric), _score(baseline, metric)]
    if margin and score is not None and baseline is not None and 1e-6 < margin < 1e12:
        decimals = max(0, 1 - math.floor(math.log10(margin)))
        words = [f"{score:,.{decimals}f} ± {margin:,.{decimals}f}", f"{baseline:,.{decimals}f}"]
    return f"{metric_title(metric)} {words[0]}, where a constant guess scores {words[1]}"


def rows_measured(facts: ModelFacts) -> str:
    rows = facts.assessment.rows
    if facts.order_by and facts.measured_on != "folds":
        return f"the latest {counted(rows, 'row')} by '{facts.order_by}'"
    return (
        f"{counted(rows, 'row')}, out of fold"
        if facts.measured_on == "folds"
        else counted(rows, f"{facts.measured_on} row")
    )


def verdict(facts: ModelFacts) -> list[str]:
    """How the headline was measured, and how far it can be relied on."""
    how = {
        "test": "They played no part in training, choosing or calibrating the model.",
        "validation": "The model was chosen and calibrated on them, so the scores flatter it somewhat.",
        "folds": "Each was predicted by models that did not train on it. The same rows chose and calibrated the "
        "mixture, which flatters it a little; the shipped model averages all folds, which helps it a little.",
        "latest fold": "They were predicted by models that trained on earlier rows only, though they helped to choose "
        "and calibrate the mixture. The shipped model has learnt from them too.",
    }[facts.measured_on]
    words = [f"Measured on {rows_measured(facts)}. {how}"]
    words += [f"No '{facts.group}' is on both sides of a split."] * bool(facts.group)
    words += [f"Scores weigh the rows by '{facts.weights}'."] * bool(facts.weights)
    words += ["± is the 95% margin from the luck of these rows."] * bool(facts.assessment.margin)
    lines = [" ".join(words)]
    if not _gain(
        facts.assessment.scores.get(facts.metric), facts.assessment.baseline.get(facts.metric), facts.metric
    ) > (facts.assessment.margin or 0):
        lines.append("It is not measurably better than that guess, so do not rely on it.")
    if facts.order_by and facts.fold_scores:
        periods = ", ".join(map(spell_value, facts.fold_scores))
        lines.append(
            f"By period of the training rows, from the earliest, its {metric_words(facts.metric)} was {periods}. "
            "All but the last were predicted with knowledge of later rows, so expect the headline, not their average."
        )
    lines.append(
        "The further ahead it predicts, the less this holds: check it with `evaluate` as new rows come in."
        if facts.order_by
        else "This holds for rows from the same population and time. For any others, check it with `evaluate`."
    )
    return lines


def answer_columns(facts: ModelFacts) -> str:
    if facts.classes:
        return (
            "Each row gets a `prediction`, the probability of each class, and a `set` of the plausible ones."
        )
    return "Each row gets a `prediction`, its standard deviation `std`, and the interval from `lower` to `upper`."


def commands(folder: str, own_code: Sequence[str] = ()) -> list[str]:
    own = ["--model", ",".join(own_code)] if own_code else []
    return [
        shlex.join(
            [
                "ans-tune",
                "predict",
                folder,
                "DATA",
                *own,
                "--interval",
                str(USUAL_LEVEL),
                "-o",
                "predictions.csv",
            ]
        ),
        shlex.join(["ans-tune", "evaluate", folder, "LABELLED-DATA", *own]),
    ]


def commands_for_study(name: str, folder: str | None) -> list[str]:
    """Without a `folder`, the model is on a server."""
    return (
        commands(folder)
        if folder
        else [f"ans-tune export {shlex.quote(name)} -o model --server URL", *commands("model")]
    )


def makeup(facts: ModelFacts) -> str:
    shares: dict[str, float] = defaultdict(float)
    for one in facts.candidates:
        shares[one.family] += one.weight
    families = [f"{share:.0%} {_FAMILY_WORDS[family]}" for family, share in _descending(shares) if share]
    trials = listed([str(number) for number in sorted(facts.trials)])
    what = f"a mixture of trials {trials}" if facts.trials[1:] else f"trial {trials}"
    if len(facts.trials) > _MOST_NAMED:
        what = f"a mixture of {len(facts.trials)} trials"
    return what + (f" ({', '.join(families)})" if families else "")


def in_brief(model: StoredModel | None) -> ShippedModel | None:
    if not model:
        return None
    facts, assessment, metric = model.facts, model.facts.assessment, model.facts.metric
    summary = f"{makeup(facts)}. On {rows_measured(facts)}: {headline(assessment, metric)}."
    scores = assessment.scores.get(metric), assessment.baseline.get(metric)
    return ShippedModel(model.folder, facts.trials, metric, *scores, summary)


def passages(facts: ModelFacts) -> list[Passage]:
    found = assessed(facts.assessment, facts.metric, facts.positive, facts.threshold)
    for passage in found:
        if passage.key == "coverage" and facts.order_by:
            passage.parts.insert(
                1,
                "To allow for drift, each level is made to hold in the worst past period, so calm ones exceed it.",
            )
    found += [Passage("columns", "The columns that matter", _reliance(facts))]
    found += [Passage("makeup", "What it is made of", _contributions(facts))]
    return [passage for passage in found if passage.parts]


def assessed(
    assessment: Assessment, metric: str, positive: str | None, threshold: float | None
) -> list[Passage]:
    found = [
        Passage("scores", "Scores", [_scores(assessment, metric)]),
        Passage("classes", "Right and wrong, by class", _classes(assessment)),
        Passage("threshold", "The threshold", _operating_points(assessment, metric, positive, threshold)),
        Passage("reliability", "Can its probabilities be trusted?", _reliability(assessment, positive)),
        Passage(
            "coverage",
            "Sets of plausible classes" if assessment.classes else "Intervals",
            _coverage(assessment),
        ),
        Passage("residuals", "Errors, by the size of the prediction", _bands(assessment)),
    ]
    return [passage for passage in found if passage.parts]


def _scores(assessment: Assessment, metric: str) -> Grid:
    rows = [
        [
            metric_title(name),
            str(metric_named(name).better),
            _score(score, name),
            _score(assessment.baseline.get(name), name),
        ]
        for name, score in sorted(assessment.scores.items(), key=lambda entry: entry[0] != metric)
    ]
    return Grid(["Score", "Better is", "Model", "Constant guess"], rows, 2)


def _classes(assessment: Assessment) -> list[str | Grid]:
    if not (results := assessment.classes):
        return []
    intro = "Recall is the share of a class's rows that were found; precision, of its predictions that were right."
    if assessment.confusion:
        columns, counts = [f"Predicted {one.name}" for one in results], assessment.confusion
    else:
        results = sorted((one for one in results if one.rows), key=lambda one: one.correct / one.rows)[
            :_MOST_CLASSES
        ]
        columns, counts = ["Rows"], [[one.rows] for one in results]
        intro += f" These are the {len(results)} of the {len(assessment.classes):,} classes with the lowest recall."
    rows = [
        [
            one.name,
            *(f"{count:,}" for count in own),
            _share(one.correct, one.rows),
            _share(one.correct, one.predicted),
        ]
        for one, own in zip(results, counts, strict=True)
    ]
    return [intro, Grid(["True class", *columns, "Recall", "Precision"], rows)]


def _operating_points(
    assessment: Assessment, metric: str, positive: str | None, threshold: float | None
) -> list[str | Grid]:
    if not assessment.operating_points:
        return []
    rule = (
        f"'{positive}' is predicted where it is the more probable class."
        if threshold is None
        else f"'{positive}' is predicted from a probability of {threshold:g}, which gave the best "
        f"{metric_words(metric)} on held-out rows."
    )
    best = max(
        assessment.operating_points,
        key=lambda one: one.precision * one.recall / (one.precision + one.recall or 1),
    )
    if threshold is None and best.threshold != 0.5:
        rule += f" Of the thresholds below, {best.threshold:g} balances precision and recall best."
    rows = [
        [f"{one.threshold:g}" + " (in use)" * (one.threshold == (0.5 if threshold is None else threshold))]
        + [f"{share:.1%}" for share in (one.flagged, one.precision, one.recall)]
        for one in assessment.operating_points
    ]
    return [
        f"{rule} To find more of them, or to raise fewer false alarms, give `predict` another `--threshold`.",
        Grid(["Threshold", "Rows flagged", "Precision", "Recall"], rows),
    ]


def _reliability(assessment: Assessment, positive: str | None) -> list[str | Grid]:
    if not assessment.reliability:
        return []
    header = reliability_axes(positive)
    rows = [[f"{one.stated:.1%}", f"{one.observed:.1%}", f"{one.rows:,}"] for one in assessment.reliability]
    return [
        "Rows are grouped by what it stated. Where that is close to what came true, they can.",
        Grid([*header, "Rows"], rows, 0),
    ]


def reliability_axes(positive: str | None) -> tuple[str, str]:
    if positive is None:
        return "Stated confidence", "Share that was right"
    return f"Stated probability of '{positive}'", "Share that was so"


def _coverage(assessment: Assessment) -> list[str | Grid]:
    if not assessment.coverage:
        return []
    size = "Mean classes in a set" if assessment.classes else "Mean width"
    rows = [[f"{one.level:.0%}", f"{one.covered:.1%}", spell_value(one.size)] for one in assessment.coverage]
    intro = (
        "`--interval` adds the `set` of classes that cannot be ruled out. It always holds the prediction and the "
        "most probable class, so at a low level it covers more than was asked."
        if assessment.classes
        else "`--interval` adds `lower` and `upper`, which lie further apart on rows like those where it erred most."
    )
    rated = [one for one in assessment.classes if one.covered is not None]
    if (worst := min(rated, key=lambda one: one.covered or 0, default=None)) and (
        worst.covered or 0
    ) < USUAL_LEVEL - 0.1:
        intro += (
            f" The level is over all rows, not each class: {USUAL_LEVEL:.0%} sets held the true class for only "
            f"{worst.covered:.0%} of the rows of '{worst.name}'."
        )
    return [intro, Grid(["Level", "Rows covered", size], rows, 0)]


def _bands(assessment: Assessment) -> list[str | Grid]:
    if not assessment.bands:
        return []
    header = ["Rows", "Mean prediction", "Mean true value", "Error: 5%", "median", "95%"]
    if assessment.bands[0].covered is not None:
        header += [f"In the {USUAL_LEVEL:.0%} interval", "Its width"]
    rows = [
        [
            f"{one.rows:,}",
            spell_value(one.predicted, 4),
            spell_value(one.observed, 4),
            *map(spell_value, one.errors),
        ]
        + ([] if one.covered is None else [f"{one.covered:.1%}", spell_value(one.width)])
        for one in assessment.bands
    ]
    return ["An error is the true value minus the prediction.", Grid(header, rows, 0)]


def leading_columns(facts: ModelFacts) -> list[tuple[str, float]]:
    return _descending(facts.reliance)[:_MOST_COLUMNS]


def _reliance(facts: ModelFacts) -> list[str | Grid]:
    if not facts.reliance:
        return []
    return [
        "How far the predictions move when one column is shuffled, as a share of that for all columns. It shows "
        "what the model uses, not what causes what. `evaluate --importance` measures each one's worth on new rows.",
        Grid(["Column", "Share"], [[name, f"{share:.1%}"] for name, share in leading_columns(facts)]),
    ]


def _contributions(facts: ModelFacts) -> list[str | Grid]:
    if not facts.candidates:
        return []
    metric, title = facts.metric, metric_title(facts.metric)
    ranking = sorted(facts.candidates, key=lambda one: -_gain(one.score, 0, metric))
    by_method: dict[str, list[Candidate]] = defaultdict(list)
    for one in ranking:
        by_method[one.method].append(one)
    methods = [
        [
            own[0].family.capitalize(),
            method_label(method),
            f"{len(own):,}",
            _score(own[0].score, metric),
            *_spent(own),
        ]
        for method, own in by_method.items()
    ]
    leaders = [
        [
            str(one.trial),
            one.family.capitalize(),
            method_label(one.method),
            _score(one.score, metric),
            *_spent([one]),
        ]
        for place, one in enumerate(ranking)
        if place < _MOST_RANKED or one.weight
    ]
    mixture = ["", "", "The mixture", _score(facts.held_out_score, metric), "100%", _spent(ranking)[1]]
    apart = ", so they differ from the headline" * (facts.measured_on in ("test", "latest fold"))
    return [
        f"The model is {makeup(facts)}. {_worth_of_networks(facts, ranking)}".strip(),
        f"Scores here are on all {facts.held_out_rows:,} held-out rows by which the mixture was chosen{apart}.",
        Grid(["Family", "Method", "Trials", f"Best {metric_words(metric)}", "Weight", "Seconds"], methods, 2),
        "The leaderboard" + f", of {counted(len(ranking), 'trial')}" * (len(leaders) < len(ranking)) + ":",
        Grid(["Trial", "Family", "Method", title, "Weight", "Seconds"], [mixture, *leaders], 3),
    ]


def _worth_of_networks(facts: ModelFacts, ranking: list[Candidate]) -> str:
    networks, metric = [one for one in ranking if one.family == "networks"], facts.metric
    if len(networks) in (0, len(ranking)):
        return "Only networks were tried." if networks else "No network was tried to its end."
    other = facts.without_networks
    other = next(one.score for one in ranking if one not in networks) if other is None else other
    seconds = sum(one.seconds for one in networks) / (sum(one.seconds for one in ranking) or 1)
    # Of a score that ends at 1, such as AUC, the gain counts against what was left to gain.
    room = abs(1 - other if metric_named(metric).better == "higher" and 0 <= other <= 1 else other)
    evidence = (
        f"{metric_words(metric)} is {_score(facts.held_out_score, metric)} with them and {_score(other, metric)} "
        f"without, and they took {seconds:.0%} of the training time"
    )
    if not any(one.weight for one in networks):
        return f"Networks were not worth it here: they took {seconds:.0%} of the training time, and none was chosen."
    if _gain(facts.held_out_score, other, metric) > _WORTHWHILE * room:
        return f"Networks were worth it: {evidence}."
    return f"Networks added little: {evidence}. `--families trees,linear` would do about as well."


def _spent(candidates: list[Candidate]) -> list[str]:
    return [f"{sum(one.weight for one in candidates):.0%}", f"{sum(one.seconds for one in candidates):,.1f}"]


def _gain(score: float | None, other: float | None, metric: str) -> float:
    if score is None or other is None:
        return float("inf")
    return score - other if metric_named(metric).better == "higher" else other - score


def _score(value: float | None, metric: str) -> str:
    return "undefined" if value is None else spell_score(value, metric)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else ""


def _descending(shares: dict[str, float]) -> list[tuple[str, float]]:
    return sorted(shares.items(), key=lambda entry: -entry[1])
