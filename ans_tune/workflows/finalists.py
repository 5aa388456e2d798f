"""Trials with their weights: read from the store, scored on held-out rows, mixed and calibrated."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

from ans_tune.inference.description import Description, Interface, MemberDescription
from ans_tune.inference.ensemble import Ensemble, Weights
from ans_tune.jobs import Checkpoint, Params
from ans_tune.ledger.artifacts import Artifacts, read_receipts
from ans_tune.ledger.database import Database
from ans_tune.ledger.reading import Entry
from ans_tune.records import Trial
from ans_tune.scoring.predictions import Prediction, assess, ensemble_size, fit_scaling, mix
from ans_tune.sources.dataset import Split
from ans_tune.training.device import driver_device
from ans_tune.training.failures import is_out_of_memory
from ans_tune.training.snapshot import network_weights
from ans_tune.workflows.planning import StudyInputs

MOST_MEMBERS = 10


class Finalist(NamedTuple):
    member: MemberDescription
    weights: Weights

    @classmethod
    def of(
        cls, trial: int, settings: Params, checkpoint: Checkpoint, *, refitted: bool = False
    ) -> "Finalist":
        member = MemberDescription(trial=trial, settings=settings, epochs=checkpoint.epoch, refitted=refitted)
        return cls(member, network_weights(checkpoint))


def stored_finalists(database: Database, entry: Entry, trials: Iterable[Trial]) -> Iterator[Finalist]:
    """Those of the trials that have weights, each read when it is asked for."""
    artifacts = Artifacts(entry.artifacts, database, entry.uid)
    receipts = database.read(lambda connection: read_receipts(connection, entry.id))
    for trial in trials:
        if checkpoint := next(filter(None, map(artifacts.read, receipts.get(trial.number, []))), None):
            yield Finalist.of(trial.number, entry.spec.search_space.settings(trial.params), checkpoint)


def lost_weights(database: Database, entry: Entry, trials: Iterable[Trial]) -> dict[int, str]:
    """Of trials that `stored_finalists` left out, what is wrong with each whose weights were meant to be kept."""
    artifacts = Artifacts(entry.artifacts, database, entry.uid)
    receipts = database.read(lambda connection: read_receipts(connection, entry.id))
    return {trial.number: artifacts.fault(own[0]) for trial in trials if (own := receipts.get(trial.number))}


class ModelEvaluator:
    """Runs finalists in this process, on a GPU if one is idle and the study may use it."""

    def __init__(self, inputs: StudyInputs) -> None:
        self._inputs, self._dataset = inputs, inputs.dataset
        self._interface = Interface.of(inputs.dataset)
        self._device = driver_device(inputs.spec.gpus_per_worker)

    def assemble(self, finalists: list[Finalist], notes: Iterable[str] = (), **facts: object) -> Ensemble:
        spec, data = self._inputs.spec, self._inputs.data
        description = Description.model_validate(
            {
                "study": spec.name,
                "model": spec.model,
                "precision": "float64" if spec.precision == "float64" else "float32",
                "interface": self._interface,
                "members": [finalist.member for finalist in finalists],
                "rows": {
                    "training": data.train_rows,
                    "validation": data.validation_rows,
                    "test": data.test_rows,
                },
                "notes": [*self._dataset.origin.notes, *notes],
            }
            | facts
        )
        return Ensemble(description, [finalist.weights for finalist in finalists])

    def choose(
        self, candidates: Iterable[Finalist], deadline: float = math.inf
    ) -> tuple[list[Finalist], Prediction]:
        """The best few on the validation rows, and their mixture's prediction. At `deadline` no more are looked at."""
        validation, scored = self._dataset.validation, []
        labels = torch.from_numpy(validation.labels)
        for finalist in candidates:
            prediction = self.predict([finalist], validation)
            scored.append((float(prediction.errors(labels).mean()), finalist, prediction))
            scored = sorted(scored, key=lambda entry: entry[0])[:MOST_MEMBERS]
            if time.monotonic() > deadline:
                break
        _, finalists, predictions = zip(*scored, strict=True)
        size = ensemble_size(predictions, labels)
        return list(finalists[:size]), mix(predictions[:size])

    def calibrate(
        self, finalists: list[Finalist], validated: Prediction | None = None, *, test: bool
    ) -> dict[str, Any]:
        """The `scaling` and the `scores` of their mixture, whose prediction on the validation rows may be given."""
        dataset = self._dataset
        validated = validated or self.predict(finalists, dataset.validation)
        labels = torch.from_numpy(dataset.validation.labels)
        scaling = fit_scaling(validated, labels)
        scores = {"validation": assess(validated, labels, scaling)}
        if test and dataset.test.rows:
            scores["test"] = assess(
                self.predict(finalists, dataset.test), torch.from_numpy(dataset.test.labels), scaling
            )
        return {"scaling": scaling, "scores": scores}

    @torch.no_grad()
    def predict(self, finalists: list[Finalist], split: Split) -> Prediction:
        try:
            return self.assemble(finalists).to(self._device).unscaled(split.inputs)
        except RuntimeError as error:
            if self._device.type == "cpu" or not is_out_of_memory(error):
                raise
        # Workers may have filled the GPU since it was chosen.
        self._device = torch.device("cpu")
        torch.cuda.empty_cache()
        return self.predict(finalists, split)
