"""What the report shows of the best trial beyond its scores. This needs its weights, its data and torch."""

import math
from dataclasses import replace

import numpy as np
import torch

from ans_tune.catalog.backbones import backbone_of
from ans_tune.errors import InputError
from ans_tune.exporting.finalists import Finalist, ModelEvaluator, lost_weights, stored_finalists
from ans_tune.records import Fit, Inspection, Trial
from ans_tune.scoring.calibrator import Calibrator
from ans_tune.scoring.predictions import Mixture
from ans_tune.scoring.split_scores import held_out_parts
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy
from ans_tune.workloads.built_in import reload_inputs
from ans_tune.workloads.code_changes import require_same_code

_POINTS_OF_A_FIT = 300


def inspect_trial(database: Database, entry: StoredStudy, trial: Trial) -> Inspection:
    """Raises InputError if the weights or the data are out of reach."""
    if not (finalist := next(stored_finalists(database, entry, [trial]), None)):
        fault = lost_weights(database, entry, [trial]).get(
            trial.number, "they are not among the study's checkpoints."
        )
        raise InputError(f"The weights of trial {trial.number} cannot be used: {fault}")
    inputs = reload_inputs(entry)
    require_same_code(entry, [trial.params])
    evaluator, dataset = ModelEvaluator(inputs), inputs.dataset
    rows = slice(None, None, math.ceil(dataset.validation.rows / backbone_of(entry.spec.model).report_rows))
    prediction, labels = evaluator.held_out(finalist, rows), torch.tensor(dataset.validation.labels[rows])
    calibrator = Calibrator.fit(prediction, labels, parts=held_out_parts(dataset)[rows])
    before, after = (one.reliability(labels) for one in (prediction, calibrator.out_of_fold(prediction)))
    inspection = Inspection(
        trial.number, len(labels), calibrator.words(of_classes=bool(dataset.classes)), before, after
    )
    if dataset.classes or dataset.shape != (1,):
        return inspection
    return replace(inspection, fit=fitted_curve(evaluator, finalist, dataset, calibrator))


def fitted_curve(
    evaluator: ModelEvaluator, finalist: Finalist, dataset: Dataset, calibrator: Calibrator
) -> Fit:
    """For regression on one feature: a little beyond the training rows on either side."""
    count = dataset.train.rows
    rows = dataset.train.take(np.arange(0, count, math.ceil(count / (2 * _POINTS_OF_A_FIT))))
    low, high = float(rows.inputs.min()), float(rows.inputs.max())
    grid = np.linspace(low - (high - low) / 16, high + (high - low) / 16, _POINTS_OF_A_FIT, dtype=np.float32)
    fit = calibrator(evaluator.predict([finalist], Split(grid[:, None], grid)))
    assert isinstance(fit, Mixture)
    return Fit(
        grid.tolist(), fit.mean.tolist(), fit.std.tolist(), rows.inputs[:, 0].tolist(), rows.labels.tolist()
    )
