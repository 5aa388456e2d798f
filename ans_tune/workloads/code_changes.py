"""The one rule for a function, a network or a plugin whose code has changed: old and new scores never compete."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection

from ans_tune.errors import InputError
from ans_tune.jobs import Params
from ans_tune.records import CodeSummary, Study, Trial
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.study import StudySpec
from ans_tune.store.database import Database
from ans_tune.store.lease import Lease
from ans_tune.store.reading import StoredStudy, read_study
from ans_tune.usercode import importing
from ans_tune.usercode.fingerprint import fingerprint_of_name
from ans_tune.workloads.plugins import code_of


def fingerprints(spec: StudySpec, references: Iterable[str]) -> dict[str, str]:
    """Of networks and plugins. Each is imported first, since it may say where its helpers are found."""
    found = {}
    for reference in references:
        importing.use_folder(spec.model_folder or "", forget=False)
        with importing.on_path():
            named = reference
            if reference == spec.model:
                importing.find(reference)
            else:
                from ans_tune.methods.plugins import find_method

                method = find_method(reference)
                named = reference if ":" in reference else f"{method.__module__}:{method.__qualname__}"
            found[reference] = fingerprint_of_name(named, Path(spec.model_folder or "."))
    return found


def changed_code(stored: DataSummary, given: DataSummary) -> list[str]:
    """The references. Without `code`, a study has a checksum of a function's text, and nothing of other source."""
    if stored.code is None:
        differs = isinstance(stored, CodeSummary) and stored.fingerprint != given.fingerprint
        return list(given.code or ()) if differs else []
    return [name for name, own in (given.code or {}).items() if stored.code.get(name, own) != own]


def data_changes(stored: DataSummary, given: DataSummary) -> list[str]:
    if isinstance(given, CodeSummary):
        return []
    if stored.fingerprint != given.fingerprint:
        return [
            "data: "
            + (f"{stored} -> {given}" if str(stored) != str(given) else "the same shape, but other values")
        ]
    return (
        [f"model: {'its pretrained weights differ' if given.encoder else 'its function builds other layers'}"]
        if stored.network != given.network
        else []
    )


def comparable_trials(old: Study, new: Study) -> list[Trial]:
    """Those of `old` that had the data and the code of `new`."""
    read_their_own = isinstance(old.data, CodeSummary) and isinstance(new.data, CodeSummary)
    if not read_their_own and old.data != new.data:
        return []
    is_stale = _runs_any(old.spec, changed_code(old.data, new.data))
    return [trial for trial in old.trials if not is_stale(trial.params)]


def require_same_code(entry: StoredStudy, runs: Sequence[Params]) -> None:
    """For whatever builds the networks of these settings beside the study. Only their code is imported."""
    needed = dict.fromkeys(name for params in runs for name in code_of(entry.spec, params))
    refuse_changed_code(entry, replace(entry.data, code=fingerprints(entry.spec, needed)))


def refuse_changed_code(entry: StoredStudy, given: DataSummary) -> None:
    spec = entry.spec
    if changed := changed_code(entry.data, given):
        raise InputError(
            f"{_has_changed(spec, changed)}, so it may not be what the trials were scored with. Put the earlier "
            f"code back. If the change leaves scores as they were, `ans-tune resume {shlex.quote(spec.name)} "
            "--same-scores` accepts it."
        )


def take_up_code(
    database: Database,
    entry: StoredStudy,
    given: DataSummary,
    tell: Callable[[str], None],
    *,
    same_scores: bool,
) -> bool:
    """Store the `given` code as the study's. Unless it gives the `same_scores`, trials of the earlier start again.

    A complete trial is never thrown away, so with one of the earlier code this refuses, and changes nothing.
    Returns whether the code had changed.
    """
    spec = entry.spec
    # Checkpoints fit no other layers, whatever the scores would be.
    rebuilt = [spec.model] * (entry.data.network != given.network)
    if not (changed := list(dict.fromkeys([*rebuilt, *changed_code(entry.data, given)]))):
        return False
    is_stale = _runs_any(spec, rebuilt if same_scores else changed)
    of_code = {key: getattr(given, key) for key in ("fingerprint", "network", "code")}

    from ans_tune.store import restarting

    def begun() -> list[int]:
        stale = [trial for trial in read_study(database, entry, ()).trials if is_stale(trial.params)]
        if complete := sum(trial.state == "COMPLETE" for trial in stale):
            raise InputError(_refusal(spec, changed, complete, is_rebuilt=bool(rebuilt)))
        return [trial.number for trial in stale if trial.epochs or trial.finished]

    def store(connection: Connection) -> None:
        lease.renew(connection)
        restarting.restart_trials(connection, entry, numbers)
        restarting.drop_retrainings(connection, entry, is_stale)
        restarting.store_summary(connection, entry, replace(entry.data, **of_code))

    begun()  # Even taking the lease would leave a trace.
    lease = Lease(database, entry.id)
    lease.acquire(tell)
    try:
        numbers = begun()
        database.write(store)
    finally:
        database.write(lease.release)
    if numbers:
        tell(
            f"{_has_changed(spec, changed)}. The trials that it had begun, {len(numbers):,} in all, start again."
        )
    elif same_scores:
        tell(f"{_has_changed(spec, changed)}. Earlier trials keep their scores, as --same-scores says.")
    return True


def _runs_any(spec: StudySpec, references: Sequence[str]) -> Callable[[Params], bool]:
    return lambda params: spec.model in references or spec.method_of(params) in references


def _has_changed(spec: StudySpec, changed: Sequence[str]) -> str:
    kind = spec.workload.key if changed[0] == spec.model else "method"
    return f"The {kind} {changed[0]}, or code that it uses, has changed since the study '{spec.name}' began"


def _refusal(spec: StudySpec, changed: Sequence[str], complete: int, *, is_rebuilt: bool) -> str:
    afresh = f"`ans-tune fork {shlex.quote(spec.name)} NEW`, or --name NEW, starts afresh."
    if is_rebuilt:
        return (
            f"The model has changed since the study '{spec.name}' began: its function builds other layers. Put the "
            f"earlier code back. {afresh}"
        )
    trials = "its complete trial" if complete == 1 else f"its {complete:,} complete trials"
    return (
        f"{_has_changed(spec, changed)}. New scores could not be compared with those of {trials}. {afresh} If the "
        "change leaves scores as they were, --same-scores goes on and keeps them."
    )
