"""From the trials of an `auto` study to its exported model."""

import functools
import shlex
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ans_tune.automl.agenda import seconds_of
from ans_tune.automl.plan import AutoPlan, loss_of
from ans_tune.catalog.families import family_of, is_network
from ans_tune.driver.progress import ProgressReporter
from ans_tune.errors import AnsTuneError
from ans_tune.exporting.finalist import Finalist
from ans_tune.exporting.finalists import ModelEvaluator, stored_finalists
from ans_tune.exporting.finishing import finish_model
from ans_tune.exporting.mixing import Scored, lead_margin, weighted_mixture
from ans_tune.inference.folder import write_folder
from ans_tune.inference.model import Model
from ans_tune.model_facts import Candidate
from ans_tune.records import Trial
from ans_tune.scoring.predictions import Prediction
from ans_tune.scoring.split_scores import validation_score
from ans_tune.search.ranking import describe_failures, shortlist
from ans_tune.sources.dataset import Dataset
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.spec.writer import study_text
from ans_tune.store.activity import store_activity
from ans_tune.store.database import Database
from ans_tune.store.models import read_costs, store_model
from ans_tune.store.reading import get_entry, read_study
from ans_tune.workloads.built_in import StudyInputs

_MOST_CUT_SHORT = 4


def make_model(
    database: Database,
    inputs: StudyInputs,
    request: AutoRequest,
    plan: AutoPlan,
    end: float,
    reporter: ProgressReporter,
    folder: Path,
    *,
    replace: bool,
) -> Model:
    entry, families = get_entry(database, inputs.spec.name), request.families
    reporter.study, spec = read_study(database, entry, ()), entry.spec
    trials = [one for one in reporter.study.trials if family_of(spec.method_of(one.params)) in families]
    # A trial that the clock cut short may still be the best there is.
    cut_short = sorted((t for t in trials if not t.finished and t.epochs), key=lambda trial: -trial.epochs)
    candidates = [*shortlist(trials, spec), *cut_short[:_MOST_CUT_SHORT]]
    if not (finalists := list(stored_finalists(database, entry, candidates))):
        raise AnsTuneError(
            _why_none(trials, families) if not candidates else "No trial's weights could be read."
        )

    evaluator, now = ModelEvaluator(inputs), time.monotonic()
    metric = spec.selection.maximize or spec.selection.minimize or loss_of(entry.data.classes)
    facts: dict[str, Any] = {}
    if plan.weighs_members:
        scored = evaluator.scored(finalists)
        chosen, held_out = weighted_mixture(scored, inputs.dataset, metric)
        facts = _contributions(scored, chosen, held_out, reporter.study.trials, inputs.dataset, metric)
    else:
        # Scoring the chosen ones on the test rows takes about as long again.
        passes = 2 + entry.data.test_rows / entry.data.validation_rows
        chosen, held_out = evaluator.choose(finalists, now + max(end - now, 3) / passes)
    notes = _time_notes(chosen, spec.epochs)
    for note in notes:
        reporter.tell(note)
    if not any(trial.state == "COMPLETE" for trial in trials):
        reporter.tell(
            "No trial is complete, which `export` needs. Run `auto` again with a longer --time, or "
            f"`ans-tune resume {shlex.quote(spec.name)}`."
        )
    module = evaluator.assemble(chosen, notes)
    predict_test = functools.partial(evaluator.predict, chosen)
    cost = request.cost or read_costs(database, entry)
    finish_model(module, inputs, held_out, predict_test=predict_test, metric=metric, cost=cost, **facts)
    study_file = study_text(inputs.spec, beside=folder)
    write_folder(
        module, folder, onnx=request.onnx, study_id=entry.uid, replace=replace, study_file=study_file
    )
    store_model(database, entry, module.description.facts, folder)
    database.write(lambda connection: store_activity(connection, entry, reporter.notices))
    return Model(module, folder)


def _why_none(trials: list[Trial], families: Collection[str]) -> str:
    if trials:
        return describe_failures(trials)
    return f"The study has no trial of {' or '.join(families)}. Give other --families, or a new --name."


def _time_notes(chosen: list[Finalist], planned: int) -> list[str]:
    epochs = [one.member.epochs for one in chosen if is_network(one.member.settings)]
    if not (short := [own for own in epochs if own < planned]):
        return []
    return [
        f"The time ran out: {len(short)} of the model's {len(epochs)} networks trained for fewer than the "
        f"planned {planned} epochs, and one for only {min(short)}."
    ]


def _contributions(
    scored: list[Scored],
    chosen: list[Finalist],
    mixed: Prediction,
    trials: list[Trial],
    dataset: Dataset,
    metric: str,
) -> dict[str, Any]:
    """The leaderboard, and what the mixture would score without networks."""
    weights = {one.member.trial: one.member.weight for one in chosen}
    candidates = [
        Candidate(
            trial=(number := finalist.member.trial),
            family=family_of(finalist.member.settings["method"]),
            method=str(finalist.member.settings["method"]),
            score=validation_score(held_out, dataset, metric),
            seconds=seconds_of(trials[number]),
            weight=weights.get(number, 0.0),
        )
        for finalist, held_out in scored
    ]
    others = [one for one in scored if not is_network(one.finalist.member.settings)]
    if not 0 < len(others) < len(scored):
        return {"candidates": candidates}
    without = weighted_mixture(others, dataset, metric)[1]
    return {
        "candidates": candidates,
        "without_networks": validation_score(without, dataset, metric),
        "networks_margin": lead_margin(mixed, without, dataset, metric),
    }
