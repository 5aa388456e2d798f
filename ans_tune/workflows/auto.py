"""`auto`: plan a study, search until the time is nearly up, then ensemble, calibrate, refit and export."""

import shlex
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.inference.destination import STUDY_FILE, check_destination
from ans_tune.ledger.database import Database
from ans_tune.ledger.models import store_model
from ans_tune.ledger.reading import Entry, find_entry, get_entry, read_study
from ans_tune.records import Study
from ans_tune.reports.output import write_text
from ans_tune.search.auto_plan import REFIT_ROWS, Situation, held_out_shares, plan_study
from ans_tune.search.linearity import is_nearly_linear
from ans_tune.search.ranking import describe_failures, ranked
from ans_tune.sources.reading import read_source
from ans_tune.sources.source import Source
from ans_tune.spec import reader
from ans_tune.spec.study import StudySpec
from ans_tune.spec.writer import study_text
from ans_tune.workflows.hosting import Options, on_cluster
from ans_tune.workflows.planning import StudyInputs, inputs_of, split_for
from ans_tune.workflows.progress import ProgressReporter
from ans_tune.workflows.run import launch
from ans_tune.workflows.signals import Signals

if TYPE_CHECKING:
    from ans_tune.inference.model import Model

# For workers to come up, and for Ray to stop and torch to be imported here.
_START_SECONDS, _HANDOVER_SECONDS = 7, 4
# Shares of the whole time.
_FOR_REFITTING, _FOR_SCORING, _OVERRUN = 0.15, 0.04, 0.1
_HOW_TO_READ = ("target", "image_size", "split")


def run_auto(
    database: Database,
    asked: StudySpec,
    seconds: float,
    started: float,
    folder: Path,
    onnx: bool,
    options: Options,
    signals: Signals,
    families: tuple[str, ...],
) -> "Model":
    """`asked` holds the name, the data, the task and the seed. The time counts from `started`."""
    check_destination(folder, onnx=onnx)
    entry = find_entry(database, asked.name)
    inputs, source = _read(asked, entry)
    rows = inputs.data.train_rows + inputs.data.validation_rows + inputs.data.test_rows
    may_refit = rows <= REFIT_ROWS and len(inputs.data.shape) == 1
    end = started + seconds
    deadline = end - _HANDOVER_SECONDS - seconds * (_FOR_REFITTING if may_refit else _FOR_SCORING)
    reporter = ProgressReporter(options.on_progress, Study(inputs.spec, 1, inputs.data, []))

    with on_cluster(inputs.spec, options, reporter, signals) as cluster:
        if not entry:
            left = max(deadline - time.monotonic() - _START_SECONDS, 5)
            workers = max(1, cluster.capacity.available)
            data, given = inputs.data, frozenset(source.splits)
            situation = Situation(
                min(source.rows, inputs.spec.data.limit or source.rows),
                tuple(data.shape),
                data.classes,
                given,
                left,
                workers,
                bool(cluster.capacity.gpus),
                is_nearly_linear(inputs.dataset),
            )
            inputs = _planned(inputs, source, situation, seconds)
        del source
        launch(database, inputs.spec, replace(options, deadline=deadline), signals, inputs, cluster)
    may_refit = may_refit and not inputs.spec.data.limit
    model = _finish(database, inputs, folder, onnx, may_refit, end + seconds * _OVERRUN, reporter)
    write_text(folder / STUDY_FILE, study_text(inputs.spec))
    return model


def _read(asked: StudySpec, entry: Entry | None) -> tuple[StudyInputs, Source]:
    """The data, split as the stored study does or as a new one will."""
    if asked.data.tasks:
        raise InputError("`auto` makes one model of all rows. For `data.tasks`, write a study and use `run`.")
    where = asked.data.model_dump(include={"name", "path", *_HOW_TO_READ})
    if entry:
        where |= {key: getattr(entry.spec.data, key) for key in _HOW_TO_READ if where[key] is None}
        update = {"data": entry.spec.data.model_copy(update=where)}
        spec = entry.spec.model_copy(update=update)
        source = read_source(**where, task=asked.task or spec.task, reading=entry.data.reading)
    else:
        source = read_source(**where, task=asked.task)
        data = asked.data.model_copy(update=held_out_shares(source.rows) | {"target": source.origin.target})
        spec = asked.model_copy(update={"data": data})
    dataset = split_for(spec, source)
    if entry and (asked.seed != spec.seed or dataset.summarise().fingerprint != entry.data.fingerprint):
        raise InputError(
            f"There is already a study named '{asked.name}', of other data, another target or seed. Give --name."
        )
    return inputs_of(spec, dataset), source


def _planned(inputs: StudyInputs, source: Source, situation: Situation, seconds: float) -> StudyInputs:
    asked, plan = inputs.spec, plan_study(situation)
    document: dict[str, Any] = {"name": asked.name, "task": asked.task, "seed": asked.seed} | plan
    document["data"] = asked.data.model_dump(exclude_none=True) | plan["data"]
    if asked.data.limit:
        document["data"]["limit"] = min(asked.data.limit, document["data"]["limit"])
    spec = reader.read_study(document | {"time_limit": seconds, "checkpoint_every": min(10, seconds / 30)})
    if spec.data.limit == asked.data.limit:
        return inputs_of(spec, inputs.dataset)
    dataset = split_for(spec, source)
    note = f"In the time given, the networks train on {dataset.train.rows:,} of the {inputs.data.train_rows:,} rows."
    return inputs_of(
        spec, replace(dataset, origin=replace(dataset.origin, notes=[*dataset.origin.notes, note]))
    )


def _finish(
    database: Database,
    inputs: StudyInputs,
    folder: Path,
    onnx: bool,
    may_refit: bool,
    end: float,
    reporter: ProgressReporter,
) -> "Model":
    from ans_tune.inference.folder import write_folder
    from ans_tune.inference.model import Model
    from ans_tune.workflows.finalists import ModelEvaluator, stored_finalists
    from ans_tune.workflows.refitting import refit
    from ans_tune.workflows.shipping import finish_model

    entry = get_entry(database, inputs.spec.name)
    reporter.study = read_study(database, entry, ())
    trials = reporter.study.trials
    # A trial that the clock cut short may still be the best there is.
    cut_short = sorted((t for t in trials if not t.finished and t.epochs), key=lambda trial: -trial.epochs)
    candidates = [*ranked(trials, entry.spec.selection)[: entry.spec.keep_weights], *cut_short[:4]]
    if not (finalists := list(stored_finalists(database, entry, candidates))):
        raise AnsTuneError(
            describe_failures(trials) if not candidates else "No trial's weights could be read."
        )

    evaluator, now = ModelEvaluator(inputs), time.monotonic()
    # Scoring the chosen ones on the test rows takes about as long again.
    chosen, validated = evaluator.choose(
        finalists, now + max(end - now, 3) / (2 + entry.data.test_rows / entry.data.validation_rows)
    )
    if may_refit:
        seconds = {trial.number: trial.metrics["seconds"] * entry.spec.epochs for trial in candidates}
        chosen = refit(inputs, chosen, seconds, end)
    notes = []
    if short := [one.member.epochs for one in chosen if one.member.epochs < entry.spec.epochs]:
        notes.append(
            f"The time ran out: {len(short)} of the model's {len(chosen)} networks trained for fewer than the "
            f"planned {entry.spec.epochs} epochs, and one for only {min(short)}."
        )
        reporter.tell(notes[0])
    if not any(trial.state == "COMPLETE" for trial in trials):
        reporter.tell(
            "No trial is complete, which `confirm` and `export` need. Run `auto` again with a longer --time, or "
            f"`ans-tune resume {shlex.quote(entry.spec.name)}`."
        )
    module = evaluator.assemble(chosen, notes)
    finish_model(module, inputs, validated, test=not any(one.member.refitted for one in chosen))
    write_folder(module, folder, onnx=onnx)
    store_model(database, entry, module.description.facts, folder)
    return Model(module, folder)
