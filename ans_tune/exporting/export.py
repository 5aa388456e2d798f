"""Writes a study's model, one of its trials or an ensemble of its best, as a calibrated model."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

from ans_tune.errors import InputError
from ans_tune.exporting.destination import check_export
from ans_tune.exporting.finalists import ModelEvaluator, lost_weights, stored_finalists
from ans_tune.exporting.finishing import finish_model
from ans_tune.exporting.shipped import holds_shipped, shipped_folder
from ans_tune.inference.destination import CARD, WEIGHTS
from ans_tune.inference.folder import read_folder, write_folder
from ans_tune.inference.model import Model
from ans_tune.model_facts import ModelFacts
from ans_tune.output_files import locked_folder
from ans_tune.records import Study, Trial
from ans_tune.search.ranking import contenders, require_best, shortlist
from ans_tune.spec.versus.refusal import refuse_a_comparison
from ans_tune.spec.writer import study_text
from ans_tune.store.database import Database
from ans_tune.store.models import read_costs, read_model
from ans_tune.store.reading import StoredStudy, get_entry, read_study
from ans_tune.workloads.built_in import StudyInputs


class Exporter(Protocol):
    def __call__(
        self,
        database: Database,
        entry: StoredStudy,
        trials: list[Trial],
        folder: Path,
        *,
        onnx: bool,
        replace: bool,
    ) -> Model | Path:
        """Only a workload that `makes_model` is given several `trials` to choose from, or is asked for `onnx`."""


def export_study(
    database: Database,
    name: str,
    folder: Path,
    trial: int | None,
    ensemble: bool,
    onnx: bool,
    replace: bool = False,
) -> Model | Path:
    if ensemble and trial is not None:
        raise InputError("Give --trial or --ensemble, not both.")
    entry = get_entry(database, name)
    refuse_a_comparison(entry.spec)
    workload = entry.spec.workload
    if (ensemble or onnx) and not workload.makes_model:
        raise InputError(
            f"--ensemble and --onnx need the built-in loop. A {workload.key}'s trial is exported as its state."
        )
    study = read_study(database, entry, ())
    if trial is None and not ensemble and (shipped := read_model(database, entry)):
        check_export(database, entry, folder, onnx=onnx, replace=replace)
        return _export_shipped(database, entry, study, shipped.facts, folder, onnx=onnx, replace=replace)
    if not replace and holds_shipped(database, entry, folder):
        raise InputError(
            f"{folder} holds the model that `auto` shipped, which is the one that `status` describes. Give -o "
            "another folder, or --replace to replace it."
        )
    first = require_best(study) if trial is None else _complete_trial(study, trial)
    files = (WEIGHTS, CARD) if workload.makes_model else ()
    check_export(database, entry, folder, onnx=onnx, replace=replace, files=files)
    trials = shortlist(contenders(study), study.spec) if ensemble else [first]
    export: Exporter = resolve_name(workload.exporter)
    return export(database, entry, trials, folder, onnx=onnx, replace=replace)


def _export_shipped(
    database: Database,
    entry: StoredStudy,
    study: Study,
    facts: ModelFacts,
    folder: Path,
    *,
    onnx: bool,
    replace: bool,
) -> Model:
    """Under the study's present name. If its folder has gone, its trials are mixed anew."""
    if not (source := shipped_folder(database, entry)):
        trials = [study.trials[number] for number in facts.trials]
        trials += [one for one in shortlist(contenders(study), study.spec) if one.number not in facts.trials]
        return export_model(database, entry, trials, folder, onnx=onnx, replace=replace, like=facts)
    with locked_folder(source):  # An extension may be about to replace it.
        module = read_folder(source, None)
    module.describe(study=entry.spec.name)
    study_file = study_text(entry.spec, beside=folder)
    write_folder(module, folder, onnx=onnx, study_id=entry.uid, replace=replace, study_file=study_file)
    return Model(module, folder)


def export_model(
    database: Database,
    entry: StoredStudy,
    trials: list[Trial],
    folder: Path,
    *,
    onnx: bool,
    replace: bool,
    like: ModelFacts | None = None,
) -> Model:
    """One that stands in for a lost model aims for the same score as the one that it is `like`."""
    finalists = list(stored_finalists(database, entry, trials))
    found = {finalist.member.trial for finalist in finalists}
    faults = lost_weights(database, entry, [one for one in trials if one.number not in found])
    if faults and not finalists:
        raise InputError(
            f"The weights of trial {min(faults)} cannot be used: {faults[min(faults)]} --trial exports another trial."
        )
    if not finalists:
        raise InputError(
            f"The weights of trial {trials[0].number} are not among the study's checkpoints. They are kept for "
            f"the front and the {entry.spec.keep_weights} best trials (`keep_weights`), in the folder beside the "
            "store or where --artifacts said."
        )
    notes = [
        f"The ensemble was chosen without trial {number}, whose checkpoint is missing or damaged."
        for number in faults
    ]
    notes += [
        "The model that `auto` shipped was no longer in its folder, so this one was mixed anew."
    ] * bool(like)
    inputs = StudyInputs.for_runs(entry, [trial.params for trial in trials])
    evaluator = ModelEvaluator(inputs)
    chosen, validated = evaluator.choose(finalists)
    module = evaluator.assemble(chosen, notes)
    # A constant guess is well calibrated too, so such a score makes no headline.
    metric = next((name for name in entry.spec.objectives if name not in ("ece", "calibration_error")), None)
    finish_model(
        module, inputs, validated, metric=like.metric if like else metric, cost=read_costs(database, entry)
    )
    write_folder(module, folder, onnx=onnx, study_id=entry.uid, replace=replace)
    return Model(module, folder)


def _complete_trial(study: Study, number: int) -> Trial:
    if not 0 <= number < len(study.trials):
        raise InputError(
            f"The study '{study.spec.name}' has no trial {number}. `ans-tune trials` lists them."
        )
    if (trial := study.trials[number]).state != "COMPLETE":
        raise InputError(
            f"Trial {number} is {trial.state}. Only a trial that ran every epoch can be exported."
        )
    return trial
