"""Copies a study into a changed one, with the trials that still fit it."""

import contextlib
import math
import uuid
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from ans_tune.catalog.backbones import backbone_of
from ans_tune.catalog.methods import METHODS
from ans_tune.errors import InputError
from ans_tune.jobs import EpochResult, Params
from ans_tune.records import Study, Trial
from ans_tune.search.promotion import Promotion
from ans_tune.search.sampling import Sampler
from ans_tune.search.trial_table import TrialTable
from ans_tune.spec import reader
from ans_tune.spec.space import Choice
from ans_tune.spec.study import StudySpec
from ans_tune.spec.versus.refusal import refuse_a_comparison
from ans_tune.store import writing
from ans_tune.store.database import Database
from ans_tune.store.files import cached_data
from ans_tune.store.files.artifacts import Artifacts, Receipt, read_receipts, store_receipts
from ans_tune.store.files.trial_folders import TrialFolders
from ans_tune.store.priors import read_prior, store_prior
from ans_tune.store.reading import StoredStudy, find_entry, get_entry, read_study
from ans_tune.workloads.code_changes import comparable_trials
from ans_tune.workloads.inputs import Inputs
from ans_tune.workloads.planning import prepare_inputs

_DRAWS, _TRIALS_OF_A_METHOD, _TRIALS_OF_A_SETTING = 300, 5, 3


def fork_study(
    database: Database,
    name: str,
    new: str,
    source: reader.StudySource | None,
    overrides: Mapping[str, Any],
    without: Collection[int],
) -> None:
    parent = get_entry(database, name)
    refuse_a_comparison(parent.spec)
    old = read_study(database, parent)
    spec = reader.read_study(parent.spec.document() if source is None else source, {**overrides, "name": new})
    if spec.versus:
        raise InputError("A comparison draws all its own trials, so it is no fork. Use `ans-tune versus`.")
    spec = spec.model_copy(update={"defaults": _inherited_defaults(parent.spec, spec)})
    taken = InputError(f"There is already a study named '{new}' in {database.label}. Choose another name.")
    if find_entry(database, new):
        raise taken
    if unknown := sorted(set(without) - {trial.number for trial in old.trials}):
        raise InputError(f"--without {unknown[0]}: the study '{name}' has no such trial.")
    inputs = _load(spec, parent)
    spec, data = inputs.spec, inputs.data
    kept = _fitting(old, Study(spec, 0, data, []), without)
    extended = old.budget if spec.trials == old.spec.trials and old.budget > old.spec.budget() else None
    budget = max(spec.budget(extended), len(kept))
    inputs.need().require()
    added = _trying_what_is_new(old.spec, spec, list(kept.values()), budget)
    # A total that the fork states itself is kept to.
    added = added if spec.trials == old.spec.trials else added[: budget - len(kept)]
    trials = [
        *kept.values(),
        *(Trial(number, "WAITING", params) for number, params in enumerate(added, len(kept))),
    ]
    budget = max(budget, len(trials))
    uid, prior = uuid.uuid4().hex, read_prior(database, parent)
    receipts = _copy_checkpoints(database, parent, uid, kept)

    def store(connection: Connection) -> None:
        entry = writing.create_study(connection, spec, data, budget, parent.artifacts, uid)
        if entry.uid != uid:
            raise taken
        writing.store_trials(connection, entry, trials)
        results = (
            EpochResult(t.number, metrics["epoch"], metrics) for t in kept.values() for metrics in t.curve
        )
        writing.store_epochs(connection, entry, results)
        store_receipts(connection, entry.id, receipts)
        store_prior(connection, entry, prior)

    database.write(store)
    cached_data.register(database, uid, spec, data, parent.artifacts)


def _inherited_defaults(parent: StudySpec, fork: StudySpec) -> Params:
    """Under a later release's defaults, none of the parent's trials would fit."""
    follow_other_keys = (
        ["seed"] if parent.space.get("optimizer") == fork.space.get("optimizer") else ["seed", "lr"]
    )
    if parent.model != fork.model:
        follow_other_keys += [*backbone_of(parent.model).defaults, *backbone_of(fork.model).defaults]
    return {name: value for name, value in parent.search_space.fixed.items() if name not in follow_other_keys}


def _load(spec: StudySpec, parent: StoredStudy) -> Inputs:
    """A fork of the same data reads them as its parent did, so that the trials still fit.

    An early fingerprint of images does not show a split by another seed, so there today's is taken.
    """
    if (not parent.data.read_by_todays_rules or parent.data.encoder) and spec.seed == parent.spec.seed:
        with contextlib.suppress(InputError):
            if (inputs := prepare_inputs(spec, parent)).data.fingerprint == parent.data.fingerprint:
                return inputs
    return prepare_inputs(spec)


def _fitting(old: Study, new: Study, without: Collection[int]) -> dict[int, Trial]:
    """By their old numbers, the trials that the new study would train in just the same way, numbered anew."""
    keys = ("model", "epochs", "precision")
    if any(getattr(old.spec, key) != getattr(new.spec, key) for key in keys):
        return {}
    fitting = []
    for trial in comparable_trials(old, new):
        params = new.spec.search_space.params_for(old.spec.search_space.settings(trial.params))
        # A trial that ran out of time or memory may fare better in the new study.
        unlucky = trial.state == "FAIL" and not trial.diverged
        if (
            params is not None
            and trial.number not in without
            and not unlucky
            and _has_scores(trial, new.spec)
            and (trial.finished or trial.epochs)
        ):
            state = trial.state if trial.finished else "WAITING"
            fitting.append(replace(trial, params=params, state=state, pruning=None))
    rungs = TrialTable(new.spec, [replace(trial) for trial in fitting]).rungs
    if new.spec.promotes:
        return _reopened(
            [trial for trial in fitting if trial.state != "PRUNED" or trial.epochs in rungs], new.spec
        )

    def stands(trial: Trial) -> bool:
        """A pruned trial may have lost only to trials that are now gone."""
        return trial.state != "PRUNED" or (
            trial.epochs in rungs and not rungs[trial.epochs].keeps(trial.number)
        )

    kept = {}
    for number, trial in enumerate(filter(stands, fitting)):
        why = (
            rungs[trial.epochs].why_not_kept(trial.number, trial.epochs) if trial.state == "PRUNED" else None
        )
        kept[trial.number] = replace(trial, number=number, pruning=why)
    return kept


def _reopened(trials: list[Trial], spec: StudySpec) -> dict[int, Trial]:
    """Numbered anew. A pruned trial that has a place, now that others are gone, is WAITING."""
    kept = {trial.number: replace(trial, number=number) for number, trial in enumerate(trials)}
    table = TrialTable(spec, [replace(trial) for trial in kept.values()])
    promotion = Promotion(table, in_step=False, pack=1, checkpoints=0)
    due = {trial.number for trial in promotion.promote(math.inf)}
    reasons = promotion.reasons({trial.number for trial in table.trials if trial.state == "PRUNED"})
    return {
        old: replace(
            trial, state="WAITING" if trial.number in due else trial.state, pruning=reasons.get(trial.number)
        )
        for old, trial in kept.items()
    }


def _has_scores(trial: Trial, spec: StudySpec) -> bool:
    """A user's function may not have reported what the new study goes by."""
    needed = {"COMPLETE": spec.scores, "PRUNED": spec.objectives}.get(trial.state, ())
    return all(name in trial.metrics for name in needed)


def _trying_what_is_new(old: StudySpec, new: StudySpec, kept: list[Trial], budget: int) -> list[Params]:
    """A few random points for each method, and each setting's values, that the old space did not hold.

    The copied trials may use up the total, and a sampler that has learnt from them may never turn there.
    """
    before, space = old.search_space, new.search_space
    if not kept or budget >= space.size():
        return []
    held = {name: Choice((value,)) for name, value in before.fixed.items()} | before.dimensions
    shares = Counter(trial.params.get("method") for trial in kept)
    of_a_method = max(shares.values()) if new.equal_budget else _TRIALS_OF_A_METHOD
    draws = int(min(space.size() - len(kept), _DRAWS + of_a_method * len(METHODS)))
    tried: Counter[object] = Counter()
    points = []
    for params in Sampler(new.model_copy(update={"search": "random"}), kept).wave(draws, kept):
        settings = space.settings(params)
        novel = [name for name, value in settings.items() if value not in held.get(name, ())]
        wanted = dict.fromkeys(novel, _TRIALS_OF_A_SETTING)
        if "method" in novel:
            wanted = {f"method {settings['method']}": of_a_method}
        if any(tried[key] < count for key, count in wanted.items()):
            tried.update(wanted.keys())
            points.append(params)
    return points


def _copy_checkpoints(
    database: Database, parent: StoredStudy, uid: str, kept: dict[int, Trial]
) -> dict[int, list[Receipt]]:
    """The fork gets files of its own, since either study may discard its checkpoints."""
    source, target = (Artifacts(parent.artifacts, database, owner) for owner in (parent.uid, uid))
    receipts = database.read(lambda connection: read_receipts(connection, parent.id))
    TrialFolders(target).take_from(TrialFolders(source), {old: trial.number for old, trial in kept.items()})
    copies = {}
    for number, trial in kept.items():
        # A parent that is running may have got further than the curve that was read.
        usable = [receipt for receipt in receipts.get(number, []) if receipt.epoch <= trial.epochs]
        if checkpoint := next(filter(None, map(source.read, usable)), None):
            copies[trial.number] = [target.write(trial.number, checkpoint)]
        elif (
            usable
        ):  # The receipt alone lets the fork say that the file is lost, and not that it was discarded.
            copies[trial.number] = usable[:1]
    return copies
