"""What a model's rule costs, where it abstains, its groups of rows, and whether it beats another."""

from ans_tune.catalog.metrics import SCORES
from ans_tune.model_facts import (
    ABSTAIN_CONFIDENCE,
    UNUSUAL,
    Against,
    Assessment,
    Difference,
    Drift,
    Group,
    ModelFacts,
    UnusualRows,
)
from ans_tune.reports.findings.assessed import Grid, Passage
from ans_tune.reports.labels import counted, metric_title, metric_words, spell_score, spell_value

Parts = list[str | Grid]
_VERDICTS = {"better": "is better than", "worse": "is worse than", "unclear": "cannot be told apart from"}


def of_model(facts: ModelFacts) -> list[Passage]:
    """A model of an earlier release has none of them."""
    abstaining: Parts = []
    if facts.abstention_rows:
        each = f", one for each '{facts.group}'" if facts.group else ""
        abstaining = [
            f"`--abstain` marks the rows to leave to a person, so that the others err no more often than you allow. "
            f"That holds with {ABSTAIN_CONFIDENCE:.0%} confidence for new rows that are drawn like the "
            f"{counted(facts.abstention_rows, 'held-out row')} that it rests on{each}.",
            *(abstention(facts.assessment) or ["They are too few to promise any usual level."]),
        ]
    unfamiliar: Parts = [
        f"`--unfamiliar` gives the share of {counted(facts.unfamiliar_rows, 'held-out row')} that were less unusual "
        "than each new one. `predict` always counts the rows that lie far outside, for which nothing here holds."
    ]
    return [
        Passage("cost", "What its mistakes cost", cost(facts.assessment, facts.positive, facts.threshold)),
        Passage("abstention", "Abstaining", abstaining),
        Passage("unfamiliar", "Unfamiliar rows", unfamiliar if facts.unfamiliar_rows else []),
    ]


def cost(assessment: Assessment, positive: str | None, threshold: float | None) -> Parts:
    if not (costs := assessment.costs) or assessment.cost is None:
        return []
    rule = (
        "The more probable class"
        if threshold is None
        else f"'{positive}' from a probability of {threshold:g}"
    )
    rows = [[f"{rule} (in use)", _with_margin(assessment.cost, assessment.cost_margin, "cost")]]
    others = {
        "The more probable class": assessment.cost_of_likelier,
        "The cheaper class, always": assessment.cost_baseline,
    }
    rows += [
        [name, _spelled(one, "cost")] for name, one in others.items() if name != rule and one is not None
    ]
    return [
        f"A missed '{positive}' costs {costs.fn:g}, and a false alarm {costs.fp:g}. For calibrated probabilities, the "
        f"cheapest threshold is then {costs.threshold:.3g}.",
        Grid(["Predicting", "Cost of a row"], rows),
    ]


def abstention(assessment: Assessment) -> Parts:
    rows = [
        [f"{one.level:.0%}", f"{one.answered:.1%}", "" if one.error is None else f"{one.error:.1%}"]
        for one in assessment.abstention
    ]
    return [Grid(["Error allowed", "Rows answered", "Their error"], rows, 0)] if rows else []


def groups(found: list[Group], column: str, metric: str, of_classes: bool, positive: str | None) -> Parts:
    usual = SCORES["classification" if of_classes else "regression"][:2]
    names = [
        name for name in dict.fromkeys([metric, *usual, "cost"]) if any(name in one.scores for one in found)
    ]
    means = ["Mean prediction", "Mean true value"]
    if of_classes:
        means = ["Confidence", "Right"] if positive is None else [f"Stated '{positive}'", "Was so"]
    rows = [
        [
            one.value or "(empty)",
            f"{one.rows:,}",
            *(_with_margin(one.scores.get(name), one.margins.get(name), name) for name in names),
            *(f"{mean:.1%}" if of_classes else spell_value(mean, 4) for mean in (one.stated, one.observed)),
        ]
        for one in found
    ]
    return [
        "± is the 95% margin, for groups of enough rows. Few rows raise the calibration score by chance alone, so "
        "compare the last two columns as well.",
        Grid([column, "Rows", *map(_title, names), *means], rows),
    ]


def verdict(found: Against) -> str:
    said = [
        f"by {metric_words(one.metric)} it {_VERDICTS[one.verdict]}" + " it" * (one is not found)
        for one in (found, found.cost)
        if one
    ]
    said[0] = f"B{said[0][1:]} the other model, of '{found.model}'"
    return ", and ".join(said) + "."


def against(found: Against) -> Parts:
    def row(one: Difference) -> list[str]:
        ends = [_spelled(end, one.metric) for end in (one.low, one.high) if end is not None]
        scores = (_spelled(score, one.metric) for score in (one.score, one.other, one.difference))
        return [_title(one.metric), *scores, " to ".join(ends) or "too few rows"]

    rows = [row(one) for one in (found, found.cost) if one]
    return [
        verdict(found),
        Grid(["Score", "This model", "The other", "Difference", "Its 95% interval"], rows),
    ]


def drift(columns: list[Drift], rows: UnusualRows | None) -> Parts:
    parts: Parts = []
    if columns:
        cells = [[one.column, one.change, f"{one.distance:.0%}"] for one in columns]
        parts.append(Grid(["Column", "Change", "Cells that would have to move"], cells, 2))
    return [*parts, unusual(rows)] if rows else parts


def unusual(rows: UnusualRows) -> str:
    judged = "They have drifted." if rows.has_drifted else "That shows no drift."
    return f"{rows.unusual:.1%} of the rows are as unusual as only {1 - UNUSUAL:.0%} of held-out ones were. {judged}"


def _title(name: str) -> str:
    return "Cost" if name == "cost" else metric_title(name)


def _spelled(score: float, name: str) -> str:
    return spell_value(score, 4) if name == "cost" else spell_score(score, name)


def _with_margin(score: float | None, margin: float | None, name: str) -> str:
    if score is None:
        return ""
    spelled = _spelled(score, name) if name == "cost" else spell_score(score, name, 3)
    return spelled + ("" if margin is None else f" ± {spell_value(margin, 2)}")
