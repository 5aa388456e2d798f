"""Scores an exported model on new rows whose true values are known, and tells how any rows have drifted."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from ans_tune.catalog.costs import Costs
from ans_tune.catalog.metrics import metric_named
from ans_tune.errors import InputError, named
from ans_tune.inference import columns
from ans_tune.inference.answers import assessor_of, far_note, outputs_of, rule_of
from ans_tune.inference.breakdown import Scoring, difference_of, groups_of
from ans_tune.inference.description import Description
from ans_tune.inference.ensemble import Ensemble
from ans_tune.inference.inputs import Inputs
from ans_tune.inference.labelled import LabelledInputs, Tell, Unlabelled, read_labelled
from ans_tune.model_facts import UNUSUAL, Against, Assessment, Drift, Group, ModelFacts, UnusualRows
from ans_tune.reports.findings import decisions, shipped
from ans_tune.reports.findings.assessed import Grid, Passage, assessed
from ans_tune.reports.labels import counted, listed, metric_title, metric_words, spell_score
from ans_tune.scoring.assessment import COST, Assessor, Labelled
from ans_tune.scoring.conformal import Floats
from ans_tune.scoring.margins import TOO_FEW_UNITS, are_too_few
from ans_tune.sources.splits.duplicates import copies_among, copies_among_arrays
from ans_tune.sources.splits.time_column import times_of
from ans_tune.summary import Summarised, Summary
from ans_tune.tables.features import Unreadable
from ans_tune.tables.identifiers import compared_columns
from ans_tune.tables.roles import groups_in
from ans_tune.tables.table import Table

_MOST_DRIFTS_TOLD = 8
# Rows have drifted if so many are unusual, and chance is this unlikely a cause.
_LEAST_UNUSUAL, _CHANCE = 0.15, 0.001


@dataclass(frozen=True)
class Examination:
    """What `evaluate` is asked for."""

    target: str | None = None
    importance: bool = False
    by: str | None = None
    against: Ensemble | None = None
    threshold: float | None = None
    cost: Costs | None = None
    unreadable: Unreadable = "refuse"

    @property
    def needs_labels(self) -> bool:
        return self != Examination(unreadable=self.unreadable)


@dataclass(frozen=True, repr=False)
class Evaluation(Summarised):
    """What `evaluate` found. `stated` is the score by `metric` that the model's card gave, if it has one.

    Of two classes, the `positive` one was predicted from `threshold` up, or else where it was the more probable.
    Rows that are `unlabelled` are in no score, and if all are, there are only `drift` and `unfamiliar`. Those of
    `unseen_classes` count as errors, but for the scores that `assessment.without_unknown` names.
    `importance` is how much worse the metric gets when each column is shuffled. It, the `groups` of the column `by`,
    and `against` are None unless they were asked for.
    """

    metric: str
    stated: float | None
    positive: str | None
    threshold: float | None
    assessment: Assessment
    drift: list[Drift]
    unfamiliar: UnusualRows | None
    unlabelled: int
    notes: list[str]
    unseen_classes: dict[str, int] = field(default_factory=dict)
    importance: dict[str, float] | None = None
    by: str | None = None
    groups: list[Group] | None = None
    against: Against | None = None

    @property
    def scores(self) -> dict[str, float]:
        return self.assessment.scores

    @property
    def baseline(self) -> dict[str, float]:
        """The scores of a constant guess."""
        return self.assessment.baseline

    @property
    def cost(self) -> float | None:
        """The mean for a row, if the model or the call gave costs."""
        return self.assessment.cost

    @property
    def headline(self) -> str:
        """The result in a sentence or two."""
        if not (rows := self.assessment.rows):
            has_drifted = self.drift or (self.unfamiliar and self.unfamiliar.has_drifted)
            found = "they have drifted from the training rows" if has_drifted else "no drift was found"
            return f"On {counted(self.unlabelled, 'row')} without labels: {found}."
        stated = "" if self.stated is None else f" Its card stated {spell_score(self.stated, self.metric)}."
        return f"On {counted(rows, 'row')}: {shipped.headline(self.assessment, self.metric)}.{stated}"

    def passages(self) -> list[Passage]:
        """What the command prints below its notes: each a `title`, and `parts` that are paragraphs or tables."""
        assessment, metric = self.assessment, self.metric
        if not assessment.rows:
            parts = decisions.drift(self.drift, self.unfamiliar)
            return [Passage("drift", "Drift", parts)] if parts else []
        found = (
            [Passage("against", "Against the other model", decisions.against(self.against))]
            if self.against
            else []
        )
        if self.by and self.groups:
            parts = decisions.groups(self.groups, self.by, metric, bool(assessment.classes), self.positive)
            found.append(Passage("groups", f"By '{self.by}'", parts))
        found.append(
            Passage(
                "cost", "What its mistakes cost", decisions.cost(assessment, self.positive, self.threshold)
            )
        )
        found += assessed(assessment, metric, self.positive, self.threshold)
        found.append(Passage("abstention", "Abstaining", decisions.abstention(assessment)))
        if self.importance is not None:
            header = ["Column", f"{metric_title(metric)} worsens, when it is shuffled, by"]
            rows = [[name, spell_score(rise, metric)] for name, rise in self.importance.items()]
            found.append(Passage("importance", "What each column is worth", [Grid(header, rows)]))
        return [passage for passage in found if passage.parts]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        own = to_jsonable_python(vars(self))
        return dict(own.pop("assessment") | own)

    def _summary(self) -> Summary:
        rows = [
            {"score": name, "model": score, "constant": self.baseline.get(name)}
            for name, score in self.scores.items()
        ]
        if not rows:
            return Summary(f"o{self.headline[1:-1]}", [one.model_dump() for one in self.drift])
        return Summary(
            f"on {counted(self.assessment.rows, 'row')}: {shipped.headline(self.assessment, self.metric)}",
            rows,
        )


def evaluate_ensemble(ensemble: Ensemble, data: Any, asked: Examination) -> Evaluation:
    _check(ensemble.description, asked)
    notes: list[str] = []
    read = read_labelled(
        data, ensemble, asked.target, notes.append, asked.unreadable, [asked.by] if asked.by else []
    )
    if isinstance(read, Unlabelled):
        if asked.needs_labels:
            raise InputError(read.lack)
        return _of_drift(ensemble, read, notes)
    by = read.table.require(asked.by) if asked.by and read.table else None
    facts, errors = ensemble.description.facts, ensemble.errors
    rows = Labelled(outputs_of(ensemble, read.values), read.labels, read.weights)
    assessor = _assessor(ensemble.description, asked, read, rows, notes.append)
    covering = assessor.covering(errors.conformal, rows, errors.least) if errors else None
    scoring = Scoring(assessor, rows, *_units(read, facts, notes.append))
    assessment = assessor.assess(rows, covering, scoring.units, ordered=scoring.ordered)
    if outcomes := ensemble.outcomes:
        abstention = outcomes.at_usual_levels(
            assessor.rule, len(assessor.classes), (rows.outputs, rows.labels)
        )
        assessment = assessment.model_copy(update={"abstention": abstention})
    notes += [TOO_FEW_UNITS] * are_too_few(scoring.units)
    if unseen := sum(read.unseen.values()):
        omitting = listed([metric_words(name) for name in assessment.without_unknown])
        notes.append(
            f"The model does not know the class of {counted(unseen, 'row')}: {named(read.unseen)}. They count as "
            f"errors, and bring the accuracy to {assessment.scores['accuracy']:.4f}. Only the other rows are in the "
            f"{omitting}."
        )
    drift = columns.drifted(read.values, ensemble.description.interface, ensemble.description.profiles)
    if drift:
        changes = "; ".join(f"{one.column!r:.80}: {one.change}" for one in drift[:_MOST_DRIFTS_TOLD])
        more = f"; and {len(drift) - _MOST_DRIFTS_TOLD:,} more" * (len(drift) > _MOST_DRIFTS_TOLD)
        notes.append(f"These columns have drifted from the training rows. {changes}{more}.")
    unusual = _unusual(ensemble, Inputs(read.values, read.files, read.table), notes.append, read.places)
    if unusual and unusual.has_drifted:
        notes.append(decisions.unusual(unusual))
    if not errors:
        notes.append(
            "This export predates intervals and sets. Export its study again to measure their coverage."
        )
    return Evaluation(
        assessor.metric,
        facts.assessment.scores.get(assessor.metric) if facts else None,
        assessor.positive,
        assessor.rule.threshold,
        assessment,
        drift,
        unusual,
        read.unlabelled,
        notes,
        read.unseen,
        _importance(ensemble, scoring, read.values) if asked.importance else None,
        by,
        groups_of(
            scoring, read.table, by, notes.append, of_names=_holds_names(ensemble.description, read.table, by)
        )
        if by and read.table
        else None,
        _against(ensemble, asked.against, data, asked, read, scoring, notes.append)
        if asked.against
        else None,
    )


def _check(description: Description, asked: Examination) -> None:
    """All that can be refused before any data are read."""
    interface = description.interface
    if asked.importance and not columns.features_by_column(interface):
        raise InputError("--importance shuffles columns, and this model takes images. Leave it out.")
    if asked.by is not None and not interface.columns:
        raise InputError("--by names a table's column, and this model takes none. Leave it out.")
    rule_of(description, asked.threshold)
    if asked.cost:
        asked.cost.check_classes(len(interface.classes))
    if asked.against and bool(interface.classes) != bool(asked.against.description.interface.classes):
        raise InputError(
            "One of the two models predicts classes and the other a number, so no score compares them."
        )


def _holds_names(description: Description, table: Table, column: str) -> bool:
    """Whether the model knows that its values name things, as the numbers of shops do."""
    interface, facts = description.interface, description.facts
    names = [one.name for one in interface.columns if one.kind == "category"]
    known = [*names, facts and facts.group, interface.classes and interface.target]
    return any(table.find(name) == column for name in known if isinstance(name, str))


def _plain_metric(description: Description) -> str:
    return "nll" if description.interface.classes else "rmse"


def _assessor(
    description: Description, asked: Examination, read: LabelledInputs, rows: Labelled, tell: Tell
) -> Assessor:
    metric = description.facts.metric if description.facts else _plain_metric(description)
    assessor = replace(
        assessor_of(description, metric, _constant(description, read, tell)),
        rule=rule_of(description, asked.threshold),
        costs=asked.cost or description.cost,
    )
    if not math.isnan(assessor.score(rows)):
        return assessor
    tell(f"These rows do not define the model's metric, {metric_words(metric)}.")
    return replace(assessor, metric=_plain_metric(description))


def _of_drift(ensemble: Ensemble, read: Unlabelled, notes: list[str]) -> Evaluation:
    description, values = ensemble.description, read.inputs.values
    if not (description.interface.columns or ensemble.unfamiliarity):
        raise InputError(f"{read.lack} To report drift without them, export the model's study again.")
    notes.append(f"{read.lack} Until then, only drift is reported.")
    metric = description.facts.metric if description.facts else _plain_metric(description)
    return Evaluation(
        metric,
        description.facts.assessment.scores.get(metric) if description.facts else None,
        assessor_of(description, metric, []).positive,
        description.threshold,
        Assessment(rows=0, scores={}, baseline={}),
        columns.drifted(values, description.interface, description.profiles),
        _unusual(ensemble, read.inputs, notes.append),
        len(values),
        notes,
    )


def _unusual(
    ensemble: Ensemble,
    inputs: Inputs,
    tell: Tell,
    places: NDArray[np.intp] | None = None,
) -> UnusualRows | None:
    """The rows are those at `places` of the user's data, or else all of them."""
    from scipy.special import bdtrc

    if not ensemble.unfamiliarity:
        return None
    values, files, table = inputs
    scored, held_out = ensemble.unfamiliarity.score(values, table), ensemble.unfamiliarity.held_out_rows
    for note in far_note(
        scored if files or places is None else scored._replace(far=places[scored.far]), files
    ):
        tell(note)
    count = int((scored.shares > UNUSUAL).sum())
    # The held-out rows are a sample too, so the share beyond their cutoff may be this high without any drift.
    expected = min(1 - UNUSUAL + 3 * math.sqrt((1 - UNUSUAL) / held_out) + 1 / held_out, 1)
    has_drifted = count >= _LEAST_UNUSUAL * len(values) and bdtrc(count - 1, len(values), expected) < _CHANCE
    return UnusualRows(unusual=count / len(values), has_drifted=bool(has_drifted), far=len(scored.far))


def _importance(ensemble: Ensemble, scoring: Scoring, values: NDArray[Any]) -> dict[str, float]:
    def loss(outputs: Floats, places: NDArray[np.intp]) -> float:
        score = scoring.assessor.score(scoring.rows.take(places)._replace(outputs=outputs))
        return -score if metric_named(scoring.assessor.metric).better == "higher" else score

    rises = columns.importance(
        lambda own: outputs_of(ensemble, own), loss, values, ensemble.description.interface
    )
    return {name: rise for name, rise in rises.items() if math.isfinite(rise)}


def _against(
    ensemble: Ensemble,
    other: Ensemble,
    data: Any,
    asked: Examination,
    read: LabelledInputs,
    own: Scoring,
    tell: Tell,
) -> Against:
    """The other model reads the data its own way, and decides by its own rule. The weights and costs are this one's."""
    interface = ensemble.description.interface
    target = None if isinstance(data, tuple) or not interface.columns else asked.target or interface.target
    try:
        theirs = read_labelled(data, other, target, lambda _: None, asked.unreadable)
    except InputError as error:
        raise InputError(f"The other model cannot read these data. {error}") from None
    if isinstance(theirs, Unlabelled) or not np.array_equal(theirs.places, read.places):
        raise InputError("The two models find labels in different rows, so they cannot be compared on them.")
    metric = own.assessor.metric
    assessor = replace(assessor_of(other.description, metric, []), costs=None)
    if own.assessor.classes:
        # Their classes may be in another order, or spelt otherwise. The rows tell which is which.
        first, second = len(own.assessor.classes), len(assessor.classes)
        known = read.labels < first, theirs.labels < second
        if first != second or not np.array_equal(*known):
            tell("The two models know different classes, so they are compared by accuracy.")
            metric = "accuracy"
        elif first == 2:
            same = np.array_equal(read.labels[known[0]], theirs.labels[known[0]])
            rule = assessor.rule.seen_from(
                own.assessor.rule.positive if same else 1 - own.assessor.rule.positive
            )
            assessor = replace(assessor, rule=rule, costs=own.assessor.costs)
    others = own._replace(
        assessor=assessor, rows=Labelled(outputs_of(other, theirs.values), theirs.labels, read.weights)
    )
    if not (found := difference_of(own, others, metric)):
        raise InputError(f"These rows do not define the {metric_words(metric)} of both models.")
    cost = difference_of(own, others, COST) if assessor.costs else None
    return Against(**vars(found), model=other.description.study, cost=cost)


def _units(
    read: LabelledInputs, facts: ModelFacts | None, tell: Callable[[str], None]
) -> tuple[NDArray[Any] | None, bool]:
    """What joins rows that are not independent, as in the model's study, and whether it runs in time."""
    table, count = read.table, len(read.labels)
    if facts and facts.group:
        if not table or not (name := table.find(facts.group)):
            tell(
                f"There is no column '{facts.group}' to say which rows belong together, so all count as one group."
            )
            return np.zeros(count), False
        return groups_in(table.cells[name], table), False
    if facts and facts.order_by:
        name = table.find(facts.order_by) if table else None
        return times_of(table.cells[name], table) if table and name else None, True
    return copies_among(compared_columns(table), count) if table else copies_among_arrays(read.values), False


def _constant(description: Description, read: LabelledInputs, tell: Callable[[str], None]) -> list[float]:
    if description.constant:
        return description.constant
    classes = len(description.interface.classes)
    tell("This export does not hold its classes' shares, so the constant guess takes them from these rows.")
    counts = np.bincount(read.labels, read.weights, classes)[:classes]
    return list((counts / counts.sum()).tolist())
