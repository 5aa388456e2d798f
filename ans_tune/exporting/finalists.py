"""Trials with their weights: read from the store, scored on held-out rows, and mixed."""

import math
import time
from collections.abc import Iterable, Iterator

import torch

from ans_tune.exporting.finalist import Finalist
from ans_tune.exporting.mixing import Scored, weighted_mixture
from ans_tune.inference.description import Description, Interface
from ans_tune.inference.ensemble import Ensemble
from ans_tune.records import Trial
from ans_tune.scoring.calibrator import Calibrator
from ans_tune.scoring.predictions import Mixture, Prediction, Probabilities, ensemble_size, mix
from ans_tune.scoring.split_scores import assess_split, held_out_parts, scores_without_parts
from ans_tune.scoring.threads import torch_threads
from ans_tune.search.ranking import mixes_by_weight
from ans_tune.sources.dataset import Split
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts, read_receipts
from ans_tune.store.reading import StoredStudy
from ans_tune.training.device import driver_device
from ans_tune.training.failures import is_out_of_memory
from ans_tune.workloads.built_in import StudyInputs

_MOST_MEMBERS = 10


def stored_finalists(database: Database, entry: StoredStudy, trials: Iterable[Trial]) -> Iterator[Finalist]:
    """Those of the trials that have weights, each read when it is asked for."""
    artifacts = Artifacts(entry.artifacts, database, entry.uid)
    receipts = database.read(lambda connection: read_receipts(connection, entry.id))
    for trial in trials:
        if checkpoint := next(filter(None, map(artifacts.read, receipts.get(trial.number, []))), None):
            yield Finalist.of(trial.number, entry.spec.search_space.settings(trial.params), checkpoint)


def lost_weights(database: Database, entry: StoredStudy, trials: Iterable[Trial]) -> dict[int, str]:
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
        # A fine-tuned network has weights of its own.
        self._encoder = (
            inputs.encoder.untrained() if inputs.encoder and inputs.dataset.backbone else inputs.encoder
        )

    def assemble(self, finalists: list[Finalist], notes: Iterable[str] = ()) -> Ensemble:
        spec, data, encoder = self._inputs.spec, self._inputs.data, self._encoder
        description = Description(
            study=spec.name,
            model=spec.model,
            precision="float64" if spec.precision == "float64" else "float32",
            interface=self._interface,
            encoder=encoder.facts if encoder else None,
            members=[member for one in finalists for member in one.members(has_folds=bool(data.folds))],
            rows={"training": data.train_rows, "validation": data.validation_rows, "test": data.test_rows},
            notes=[*self._dataset.origin.notes, *notes],
        )
        weights = [own for one in finalists for own in one.models.values()]
        return Ensemble(description, weights, encoder=encoder)

    def scored(self, finalists: Iterable[Finalist]) -> list[Scored]:
        return [Scored(one, self.held_out(one)) for one in finalists]

    def held_out(self, finalist: Finalist, rows: slice = slice(None)) -> Prediction:
        """For these validation rows, each by the model that has not seen it."""
        if finalist.out_of_fold is None:
            return self.predict([finalist], Split(*(part[rows] for part in self._dataset.validation)))
        stored = finalist.out_of_fold[rows].double()
        if self._dataset.classes:
            return Probabilities(stored / stored.sum(1, keepdim=True))
        scale = stored[:, 1].square().mean().sqrt().view(1, 1)
        return Mixture(stored[None, :, 0], scale, torch.ones_like(scale))

    def choose(
        self, candidates: Iterable[Finalist], deadline: float = math.inf
    ) -> tuple[list[Finalist], Prediction]:
        """The best few on the validation rows, and their mixture's prediction. At `deadline` no more are looked at."""
        if mixes_by_weight(spec := self._inputs.spec):
            return weighted_mixture(self.scored(candidates), self._dataset, spec.selection.minimize)
        labels, scored = torch.from_numpy(self._dataset.validation.labels), []
        for finalist in candidates:
            prediction = self.held_out(finalist)
            scored.append((float(prediction.errors(labels).mean()), finalist, prediction))
            scored = sorted(scored, key=lambda entry: entry[0])[:_MOST_MEMBERS]
            if time.monotonic() > deadline:
                break
        _, finalists, predictions = zip(*scored, strict=True)
        size = ensemble_size(predictions, labels, self._dataset.units_to_fit)
        return list(finalists[:size]), mix(predictions[:size])

    def test_scores(self, finalist: Finalist) -> tuple[dict[str, float], list[dict[str, float]]]:
        """On all test rows, and without each part of them. It is calibrated on the validation rows first."""
        dataset = self._dataset
        labels, weights = torch.from_numpy(dataset.validation.labels), dataset.weights.get("validation")
        # Workers are training meanwhile, so it takes no more cores than one of them.
        with torch_threads(min(self._inputs.spec.cpus_per_worker or 1, torch.get_num_threads())):
            held_out, prediction = self.held_out(finalist), self.predict([finalist], dataset.test)
        with torch_threads(1):
            calibrator = Calibrator.fit(held_out, labels, weights, held_out_parts(dataset))
            whole = assess_split(prediction, dataset, "test", calibrator)
            return whole, scores_without_parts(prediction, dataset, calibrator)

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
