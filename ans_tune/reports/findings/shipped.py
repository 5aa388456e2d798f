"""What there is to say of a finished model. The card, the report and the terminal each set these passages their way."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence

from ans_tune.catalog.metrics import metric_named
from ans_tune.errors import named
from ans_tune.model_facts import USUAL_LEVEL, Assessment, Candidate, ModelFacts, StoredModel
from ans_tune.records import ShippedModel
from ans_tune.reports.findings import decisions
from ans_tune.reports.findings.assessed import Grid as Grid
from ans_tune.reports.findings.assessed import Passage, assessed, spell_defined
from ans_tune.reports.labels import (
    counted,
    listed,
    method_label,
    metric_title,
    metric_words,
    spell_value,
)

_MOST_NAMED, _MOST_RANKED, _MOST_COLUMNS = 5, 12, 12
# A smaller share of the score is no reason to prefer one mixture.
_WORTHWHILE = 0.005
_FAMILY_WORDS = {
    "networks": "networks",
    "trees": "trees",
    "linear": "linear models",
    "neighbours": "neighbours",
}


def split_at_code(paragraph: str) -> list[str]:
    """Every second piece is a command, a flag or a column of ours. Backticks round anything else are a user's text."""
    return re.split(
        r"`((?:evaluate|predict|set|std|lower|upper|--[a-z]+|data\.[a-z_]+)[ a-z,-]*)`", paragraph
    )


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
    words = [spell_defined(score, metric), spell_defined(baseline, metric)]
    if margin and score is not None and baseline is not None and 1e-6 < margin < 1e12:
        decimals = max(0, 1 - math.floor(math.log10(margin)))
        words = [f"{score:,.{decimals}f} ± {margin:,.{decimals}f}", f"{baseline:,.{decimals}f}"]
    title = metric_title(metric) + " (known classes only)" * (metric in assessment.without_unknown)
    return f"{title} {words[0]}, where a constant guess scores {words[1]}"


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
    """How the headline was measured, how far it can be relied on, and whether the model may be passed on."""
    how = {
        "test": "They played no part in training, choosing or calibrating the model.",
        "validation": "The model was chosen and calibrated on them, so the scores flatter it somewhat.",
        "folds": "Each was predicted by models that did not train on it. The same rows chose and calibrated the "
        "mixture, which flatters it a little; the shipped model averages the folds' models, which helps it a little.",
        "latest fold": "They were predicted by models that trained on earlier rows only, though they helped to choose "
        "and calibrate the mixture. The shipped model has learnt from them too.",
    }[facts.measured_on]
    words = [f"Measured on {rows_measured(facts)}. {how}"]
    words += [f"No '{facts.group}' is on both sides of a split."] * bool(facts.group and facts.groups_apart)
    words += [f"Scores weigh the rows by '{facts.weights}'."] * bool(facts.weights)
    words += ["± is the 95% margin from the luck of these rows."] * bool(facts.assessment.margin)
    lines = [" ".join(words)]
    if not _gain(
        facts.assessment.scores.get(facts.metric), facts.assessment.baseline.get(facts.metric), facts.metric
    ) > (facts.assessment.gain_margin or 0):
        lines.append("It is not measurably better than that guess, so do not rely on it.")
    if facts.worsened:
        before, after = map(spell_value, facts.worsened)
        lines.append(
            f"Scaling raised its calibration error on these rows from {before} to {after}. The "
            f"{facts.held_out_rows:,} held-out rows that chose the scaling may be too few, or unlike them."
        )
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
    if facts.storing_rows:
        labels = listed([method_label(method).lower() for method in facts.storing_rows])
        lines.append(
            f"Its members of {labels} store training rows, and whoever has the model can recover their values and "
            "targets. A model of `--families networks,trees,linear` stores none."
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
    summary += " It stores training rows." * bool(facts.storing_rows)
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
        if passage.key == "threshold" and facts.threshold is not None:
            aim = "least cost" if facts.assessment.costs else f"best {metric_words(facts.metric)}"
            passage.parts.append(f"The one in use was chosen on held-out rows, for the {aim}.")
    found[1:1] = decisions.of_model(facts)
    found += [Passage("columns", "The columns that matter", _reliance(facts))]
    found += [Passage("makeup", "What it is made of", _contributions(facts))]
    return [passage for passage in found if passage.parts]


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
            spell_defined(own[0].score, metric),
            *_spent(own),
        ]
        for method, own in by_method.items()
    ]
    leaders = [
        [
            str(one.trial),
            one.family.capitalize(),
            method_label(one.method),
            spell_defined(one.score, metric),
            *_spent([one]),
        ]
        for place, one in enumerate(ranking)
        if place < _MOST_RANKED or one.weight
    ]
    mixture = ["", "", "The mixture", spell_defined(facts.held_out_score, metric), "100%", _spent(ranking)[1]]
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
        f"{metric_words(metric)} is {spell_defined(facts.held_out_score, metric)} with them and "
        f"{spell_defined(other, metric)} without, and they took {seconds:.0%} of the training time"
    )
    if not any(one.weight for one in networks):
        return f"Networks were not worth it here: they took {seconds:.0%} of the training time, and none was chosen."
    if _gain(facts.held_out_score, other, metric) > max(_WORTHWHILE * room, facts.networks_margin or 0):
        return f"Networks were worth it: {evidence}."
    return f"Networks added little: {evidence}. `--families trees,linear,neighbours` would do about as well."


def _spent(candidates: list[Candidate]) -> list[str]:
    return [f"{sum(one.weight for one in candidates):.0%}", f"{sum(one.seconds for one in candidates):,.1f}"]


def _gain(score: float | None, other: float | None, metric: str) -> float:
    if score is None or other is None:
        return float("inf")
    return score - other if metric_named(metric).better == "higher" else other - score


def _descending(shares: dict[str, float]) -> list[tuple[str, float]]:
    return sorted(shares.items(), key=lambda entry: -entry[1])
