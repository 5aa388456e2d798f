"""Finishes a chosen mixture: calibrates it, and measures what its card and its report will say."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ans_tune.catalog.costs import Costs
from ans_tune.catalog.families import stores_rows
from ans_tune.errors import named
from ans_tune.exporting.error_fitting import fit_spread
from ans_tune.inference import columns
from ans_tune.inference.answers import assessor_of, outputs_of
from ans_tune.inference.description import Interface
from ans_tune.inference.ensemble import Ensemble
from ans_tune.inference.error_model import ErrorModel
from ans_tune.inference.unfamiliarity import Unfamiliarity
from ans_tune.model_facts import Assessment, Candidate, ModelFacts
from ans_tune.scoring.abstention import Outcomes
from ans_tune.scoring.assessment import Assessor, Labelled
from ans_tune.scoring.calibrator import Calibrator
from ans_tune.scoring.conformal import ConformalScores, Floats
from ans_tune.scoring.decision_rule import Rule, cheapest_rule, choose_rule
from ans_tune.scoring.predictions import Prediction
from ans_tune.scoring.split_scores import assess, held_out_parts
from ans_tune.scoring.worsening import worsened_by_scaling
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.workloads.built_in import StudyInputs

_MOST_ROWS_CALIBRATED = 25_000


def finish_model(
    ensemble: Ensemble,
    inputs: StudyInputs,
    held_out: Prediction,
    *,
    predict_test: Callable[[Split], Prediction] | None = None,
    metric: str | None = None,
    cost: Costs | None = None,
    candidates: Sequence[Candidate] = (),
    without_networks: float | None = None,
    networks_margin: float | None = None,
) -> None:
    """Completes the `ensemble`, given its unscaled prediction for the validation rows: out of fold, if there are folds.

    With `predict_test`, which is unscaled too, the test rows are scored once all is fitted. A `cost` sets the
    decision rule, in place of the `metric`.
    """
    dataset, data = inputs.dataset, inputs.spec.data
    metric = metric or ("nll" if dataset.classes else "rmse")
    rows, parts, conformal = _calibrate(ensemble, dataset, held_out)
    assessor = _add_decisions(ensemble, dataset, rows, metric, cost)
    floor = ensemble.errors.least if ensemble.errors else -math.inf
    scores = {"validation": _split_scores(held_out, rows, ensemble.calibrator, assessor)}

    tested = None
    if predict_test and dataset.test.rows:
        unscaled = predict_test(dataset.test)
        tested = _labelled(_finished(ensemble, unscaled, dataset.test.inputs), dataset, "test")
        scores["test"] = _split_scores(unscaled, tested, ensemble.calibrator, assessor)
        covering = assessor.covering(conformal, tested, floor)
        assessment = assessor.assess(tested, covering, dataset.units.get("test"), ordered=dataset.ordered)
        measured_on = "test"
    else:
        assessment = _assess_held_out(assessor, rows, parts, conformal, floor, dataset)
        measured_on = "validation" if dataset.folds is None else "latest fold" if dataset.ordered else "folds"

    ensemble.unfamiliarity = Unfamiliarity.fit(ensemble.description.interface, dataset)
    if dataset.classes:
        ensemble.outcomes = _held_out_outcomes(dataset, assessor.rule, rows, tested)
        abstention = ensemble.outcomes.at_usual_levels(assessor.rule, dataset.classes)
        assessment = assessment.model_copy(update={"abstention": abstention})

    def predict(values: NDArray[Any]) -> Floats:
        return outputs_of(ensemble, values)[:, : dataset.classes or 1]

    description, interface = ensemble.description, ensemble.description.interface
    overall = assessor.score(rows)
    by_fold = [assessor.score(rows.take(parts == fold)) for fold in range(dataset.fold_count or 0)]
    dropped = [f"Left out, as was asked: {named(data.drop)}."] if data.drop else []
    facts = ModelFacts.model_validate(
        {
            "metric": metric,
            "target": interface.target,
            "classes": assessor.classes,
            "positive": assessor.positive,
            "threshold": assessor.rule.threshold,
            "never_negative": floor == 0,
            "measured_on": measured_on,
            "order_by": dataset.origin.order_by,
            "group": dataset.origin.group,
            "groups_apart": not dataset.origin.group or _are_apart(dataset),
            "weights": data.weights,
            "assessment": assessment,
            "held_out_rows": dataset.validation.rows,
            "held_out_score": overall if math.isfinite(overall) else None,
            "fold_scores": by_fold if np.isfinite(by_fold).all() else [],
            "trials": list(dict.fromkeys(member.trial for member in description.members)),
            "candidates": candidates,
            "without_networks": without_networks,
            "networks_margin": networks_margin,
            "reliance": columns.reliance(predict, dataset.validation.inputs, interface),
            "abstention_rows": len(ensemble.outcomes.stated) if ensemble.outcomes else 0,
            "unfamiliar_rows": ensemble.unfamiliarity.held_out_rows,
            "worsened": worsened_by_scaling(scores.get("test", {})),
            "storing_rows": sorted(
                {str(one.settings["method"]) for one in description.members if stores_rows(one.settings)}
            ),
            "notes": [*description.notes, *dropped],
        }
    )
    profiles = columns.profiles_of(dataset.train.inputs, interface) if interface.columns else {}
    ensemble.describe(scores=scores, facts=facts, profiles=profiles)


def _calibrate(
    ensemble: Ensemble, dataset: Dataset, held_out: Prediction
) -> tuple[Labelled, NDArray[Any], ConformalScores]:
    """Gives the ensemble its `calibrator` and `errors`. Returns its answers for the held-out rows, and their parts."""
    validation = dataset.validation
    labels = torch.from_numpy(validation.labels)
    parts = held_out_parts(dataset)
    ensemble.calibrator = Calibrator.fit(held_out, labels, dataset.weights.get("validation"), parts)
    ensemble.describe(**ensemble.calibrator.stored())
    outputs = ensemble.calibrator.out_of_fold(held_out).outputs.numpy()
    periods = parts if dataset.ordered else np.zeros_like(parts)
    tensors: dict[str, NDArray[Any]] = {}
    if not dataset.classes:
        never_negative = min(dataset.train.labels.min(), validation.labels.min()) >= 0
        tensors, outputs = fit_spread(
            validation,
            outputs,
            parts,
            periods,
            _usable_features(ensemble.description.interface, dataset),
            floor=0 if never_negative else -math.inf,
            # Out of fold, one model of each trial answers. Exported, all do, so that spread is another quantity.
            own_spread=dataset.folds is None,
        )
    conformal = ConformalScores.of(outputs, validation.labels, periods, of_classes=bool(dataset.classes))
    kept = conformal.sampled(_MOST_ROWS_CALIBRATED, of_classes=bool(dataset.classes))
    ensemble.errors = ErrorModel(tensors | vars(kept)).to(ensemble.mean.device)
    return _labelled(outputs, dataset, "validation"), parts, conformal


def _are_apart(dataset: Dataset) -> bool:
    parts = ["train", "test", *["validation"] * (dataset.folds is None)]
    units = np.concatenate([np.unique(dataset.units[part]) for part in parts])
    return len(np.unique(units)) == len(units)


def _usable_features(interface: Interface, dataset: Dataset) -> NDArray[np.intp]:
    """None of an image. Nor, for the future, a date's count of days, of which every new value is beyond the known."""
    places = columns.features_by_column(interface)
    days = [
        places[column.name][0] for column in interface.columns if column.kind == "date" and dataset.ordered
    ]
    usable = dataset.layout.dense if dataset.layout.bags else range(interface.shape[0] if places else 0)
    return np.setdiff1d(usable, days).astype(np.intp)


def _add_decisions(
    ensemble: Ensemble, dataset: Dataset, rows: Labelled, metric: str, cost: Costs | None
) -> Assessor:
    labels, weights = dataset.train.labels, dataset.weights.get("train")
    if dataset.classes:
        # A guess that ruled out a class which only held-out rows have would be too easy to beat.
        counts = np.bincount(labels, weights, dataset.classes)
        constant = np.where(counts > 0, counts, 0.5) / (len(labels) + 0.5 * (counts == 0).sum())
    else:
        median = np.quantile(labels, 0.5, weights=weights, method="inverted_cdf")
        constant = np.array([np.average(labels, weights=weights), dataset.target_std, median])
    ensemble.describe(positive=dataset.positive, constant=constant.tolist(), cost=cost)
    assessor = assessor_of(ensemble.description, metric, constant.tolist())
    if cost:
        rule = cheapest_rule(*rows, cost, dataset.positive)
    else:
        rule = choose_rule(*rows, metric, dataset.positive) if dataset.classes else assessor.rule
    ensemble.describe(threshold=rule.threshold, class_factors=[*rule.factors])
    return replace(assessor, rule=rule)


def _held_out_outcomes(
    dataset: Dataset, rule: Rule, validated: Labelled, tested: Labelled | None
) -> Outcomes:
    """Of the rows that the card's headline is of: test rows chose nothing, and only the latest fold is a forecast."""
    rows, split = (tested, "test") if tested else (validated, "validation")
    told: Any = slice(None)
    if not tested and dataset.ordered and dataset.folds is not None:
        told = dataset.folds == dataset.folds.max()
    # Copies of a row are no further evidence, and nor is the rest of a group. Rows of one time are different ones.
    units = dataset.units.get(split) if dataset.origin.group or not dataset.ordered else None
    return Outcomes.of(rows.outputs[told], rows.labels[told], rule, None if units is None else units[told])


def _assess_held_out(
    assessor: Assessor,
    rows: Labelled,
    parts: NDArray[Any],
    conformal: ConformalScores,
    floor: float,
    dataset: Dataset,
) -> Assessment:
    """Each part is covered by the calibration of the others. Of folds in time order, only the last is a forecast."""
    told = np.unique(parts)[-1:] if dataset.ordered and dataset.folds is not None else np.unique(parts)
    coverings = [
        assessor.covering(conformal.take(parts != part), rows.take(parts == part), floor) for part in told
    ]

    def covering(level: float) -> Floats | None:
        found = [own for one in coverings if (own := one(level)) is not None]
        return np.concatenate(found, 1) if len(found) == len(coverings) else None

    order = np.concatenate([np.flatnonzero(parts == part) for part in told])
    units = dataset.units["validation"][order] if "validation" in dataset.units else None
    return assessor.assess(rows.take(order), covering, units, ordered=dataset.ordered)


def _split_scores(
    unscaled: Prediction, rows: Labelled, calibrator: Calibrator, assessor: Assessor
) -> dict[str, float]:
    """An entry of model.json's `scores`, in which NAME_scaled is of the finished model."""
    scores, finished = assess(unscaled, rows.labels, calibrator, rows.weights), assessor.scores(rows)
    scores |= {f"{name}_scaled": score for name, score in finished.items() if f"{name}_scaled" in scores}
    return {name: score for name, score in scores.items() if math.isfinite(score)}


def _finished(ensemble: Ensemble, unscaled: Prediction, inputs: NDArray[Any]) -> Floats:
    """What the ensemble would answer, without running its members again."""
    assert ensemble.errors
    given = inputs, ensemble.calibrator(unscaled).outputs.numpy()
    return ensemble.errors(*(torch.tensor(one, device=ensemble.mean.device) for one in given)).cpu().numpy()


def _labelled(outputs: Floats, dataset: Dataset, split: str) -> Labelled:
    return Labelled(
        outputs, getattr(dataset, split).labels, dataset.weights.get(split, np.ones(len(outputs)))
    )
