"""Scores an exported model on new rows whose true values are known."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.catalog.metrics import metric_named
from ans_tune.errors import InputError, named
from ans_tune.inference import columns
from ans_tune.inference.answers import assessor_of, outputs_of
from ans_tune.inference.description import Description
from ans_tune.inference.ensemble import Ensemble
from ans_tune.inference.labelled import LabelledInputs, read_labelled
from ans_tune.model_facts import Assessment, Drift, ModelFacts
from ans_tune.reports.findings.shipped import headline
from ans_tune.reports.labels import counted, listed, metric_words
from ans_tune.scoring.assessment import Labelled
from ans_tune.scoring.conformal import Floats
from ans_tune.scoring.margins import TOO_FEW_UNITS, are_too_few
from ans_tune.sources.splits.duplicates import copies_among, copies_among_arrays
from ans_tune.sources.splits.time_column import times_of
from ans_tune.summary import Summarised, Summary
from ans_tune.tables.features import Unreadable
from ans_tune.tables.identifiers import compared_columns
from ans_tune.tables.roles import groups_in

_MOST_DRIFTS_TOLD = 8


@dataclass(frozen=True, repr=False)
class Evaluation(Summarised):
    """What `evaluate` found. `stated` is the score by `metric` that the model's card gave, if it has one.

    Of two classes, the `positive` one was predicted from `threshold` up, or else where it was the more probable.
    `importance` is how much worse that metric gets when each column is shuffled, and None unless it was asked for.
    Rows that are `unlabelled` are in no score. Those of `unseen_classes` count as errors, but for the scores that
    `assessment.without_unknown` names.
    """

    metric: str
    stated: float | None
    positive: str | None
    threshold: float | None
    assessment: Assessment
    importance: dict[str, float] | None
    drift: list[Drift]
    unlabelled: int
    unseen_classes: dict[str, int]
    notes: list[str]

    @property
    def scores(self) -> dict[str, float]:
        return self.assessment.scores

    @property
    def baseline(self) -> dict[str, float]:
        """The scores of a constant guess."""
        return self.assessment.baseline

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        own = {name: value for name, value in vars(self).items() if name != "assessment"}
        return self.assessment.model_dump() | own | {"drift": [one.model_dump() for one in self.drift]}

    def _summary(self) -> Summary:
        rows = [
            {"score": name, "model": score, "constant": self.baseline.get(name)}
            for name, score in self.scores.items()
        ]
        return Summary(
            f"on {counted(self.assessment.rows, 'row')}: {headline(self.assessment, self.metric)}", rows
        )


def evaluate_ensemble(
    ensemble: Ensemble, data: Any, target: str | None, importance: bool, unreadable: Unreadable = "refuse"
) -> Evaluation:
    description, interface, errors = ensemble.description, ensemble.description.interface, ensemble.errors
    if importance and not columns.features_by_column(interface):
        raise InputError("--importance shuffles columns, and this model takes images. Leave it out.")
    notes: list[str] = []
    read = read_labelled(data, ensemble, target, notes.append, unreadable)
    rows = Labelled(outputs_of(ensemble, read.values), read.labels, read.weights)
    plain, facts = "nll" if interface.classes else "rmse", description.facts
    constant = _constant(description, read, notes.append)
    assessor = assessor_of(description, facts.metric if facts else plain, constant)
    if math.isnan(assessor.score(rows)):
        notes.append(f"These rows do not define the model's metric, {metric_words(assessor.metric)}.")
        assessor = assessor_of(description, plain, constant)
    covering = assessor.covering(errors.conformal, rows, errors.least) if errors else None
    units, ordered = _units(read, facts, notes.append)
    assessment = assessor.assess(rows, covering, units, ordered=ordered)
    notes += [TOO_FEW_UNITS] * are_too_few(units)
    metric, drift = assessor.metric, columns.drifted(read.values, interface, description.profiles)

    if unseen := sum(read.unseen.values()):
        omitting = listed([metric_words(name) for name in assessment.without_unknown])
        notes.append(
            f"The model does not know the class of {counted(unseen, 'row')}: {named(read.unseen)}. They count as "
            f"errors, and bring the accuracy to {assessment.scores['accuracy']:.4f}. Only the other rows are in the "
            f"{omitting}."
        )
    if drift:
        changes = "; ".join(f"{one.column!r:.80}: {one.change}" for one in drift[:_MOST_DRIFTS_TOLD])
        more = f"; and {len(drift) - _MOST_DRIFTS_TOLD:,} more" * (len(drift) > _MOST_DRIFTS_TOLD)
        notes.append(f"These columns have drifted from the training rows. {changes}{more}.")
    if not errors:
        notes.append(
            "This export predates intervals and sets. Export its study again to measure their coverage."
        )

    def loss(outputs: Floats, places: NDArray[np.intp]) -> float:
        score = assessor.score(rows.take(places)._replace(outputs=outputs))
        return -score if metric_named(metric).better == "higher" else score

    rises = None
    if importance:
        rises = columns.importance(lambda values: outputs_of(ensemble, values), loss, read.values, interface)
        rises = {name: rise for name, rise in rises.items() if math.isfinite(rise)}
    stated = facts.assessment.scores.get(metric) if facts else None
    return Evaluation(
        metric,
        stated,
        assessor.positive,
        description.threshold,
        assessment,
        rises,
        drift,
        read.unlabelled,
        read.unseen,
        notes,
    )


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
