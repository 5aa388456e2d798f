"""Scores a comparison's fresh runs on their repeat's test rows, which no worker ever has."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from ans_tune.catalog.settings import REPEAT
from ans_tune.driver.session import ChangeSink
from ans_tune.exporting.finalist import Finalist
from ans_tune.exporting.finalists import ModelEvaluator
from ans_tune.inference.ensemble import Ensemble
from ans_tune.inference.members import NetworkMember
from ans_tune.jobs import Checkpoint
from ans_tune.records import Changes, Trial
from ans_tune.search.versus.experiment import PURPOSE, Scored, compared_metrics
from ans_tune.spec.versus.space import ROLE, RUN
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy
from ans_tune.store.writing import store_rerun
from ans_tune.workloads.built_in import StudyInputs
from ans_tune.workloads.inputs import Inputs


class TestedRuns:
    """A `ChangeSink` before the recorder. A run's test scores are stored before the run is stored as complete."""

    def __init__(
        self, recorder: ChangeSink, repeats: Sequence[Inputs], database: Database, entry: StoredStudy
    ) -> None:
        self._recorder, self._database, self._entry = recorder, database, entry
        self._repeats = cast(Sequence[StudyInputs], repeats)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._recorder, name)

    def submit(self, changes: Changes) -> None:
        for trial in (one for one in changes.trials.values() if one.state == "COMPLETE"):
            # No model is made of a comparison, so no weights are kept.
            checkpoint = changes.checkpoints.pop(trial.number, None)
            changes.discarded.add(trial.number)
            if trial.params.get(ROLE) == RUN and checkpoint:
                self._store(self._scored(trial, checkpoint))
        self._recorder.submit(changes)

    def _store(self, run: Trial) -> None:
        self._database.write(lambda connection: store_rerun(connection, self._entry, PURPOSE, run))

    def _scored(self, trial: Trial, checkpoint: Checkpoint) -> Trial:
        run = replace(trial, params=self._entry.spec.search_space.settings(trial.params))
        inputs, settings = self._repeats[run.params[REPEAT]], run.params.copy()
        del settings[REPEAT]
        evaluator, finalist = ModelEvaluator(inputs), Finalist.of(trial.number, settings, checkpoint)
        (scores, without_parts), names = evaluator.test_scores(finalist), compared_metrics(inputs.spec)
        if broken := [name for name in names if not math.isfinite(scores[name])]:
            return replace(run, state="FAIL", reason=f"its {broken[0]} on the test rows is not finite")
        parts = [{name: part[name] for name in names} for part in without_parts]
        if not all(math.isfinite(score) for part in parts for score in part.values()):
            parts = []  # A part may hold all rows of a class, without which there is no AUC.
        scores = {name: score for name, score in scores.items() if math.isfinite(score)}
        parameters = _parameters(evaluator.assemble([finalist]))
        origin = inputs.dataset.origin
        pool = None if inputs.dataset.ordered else origin.pool_rows
        return replace(run, metrics=Scored(scores, parts, parameters, origin.test_rows, pool)._asdict())


def _parameters(model: Ensemble) -> int | None:
    """Of one network, though each fold has its own. Trees and linear models have no count."""
    networks = (one.network for one in model.modules() if isinstance(one, NetworkMember))
    return next((sum(weights.numel() for weights in one.parameters()) for one in networks), None)
