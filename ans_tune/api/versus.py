"""Comparing methods on equal terms."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ans_tune.api.places import remote
from ans_tune.errors import InputError
from ans_tune.plain_values import with_plain_scalars
from ans_tune.records import Progress
from ans_tune.store.database import Database
from ans_tune.store.reading import find_entry, get_entry, study_names

if TYPE_CHECKING:
    from ans_tune.client import Client
    from ans_tune.spec.reader import StudySource
    from ans_tune.studies.versus import Versus
    from ans_tune.versus_records import Experiment


@with_plain_scalars
def versus(
    study: Any,
    *,
    methods: str | Sequence[Any] | None = None,
    against: Any = None,
    trials: int | None = None,
    repeats: int | None = None,
    seeds: int | None = None,
    time: str | float | None = None,
    margins: Mapping[str, float] | None = None,
    maps: bool = True,
    setting: str | None = None,
    target: str | None = None,
    limit: int | None = None,
    name: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    address: str | None = None,
    artifacts: str | os.PathLike[str] | None = None,
    storage: str | None = None,
    server: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> "Versus":
    """Compare methods on the same network, budget, splits and seeds. The same call goes on with a comparison.

    `study` is a study as `run` takes it, data as `auto` does, or a stored comparison's name.
    Each of the `repeats` (3) has its own split, in which every method tries so many `trials` (10), and its winner is
    run on so many fresh `seeds` (3).
    `margins` has, by score, the largest difference that counts as equivalent. For your own code, `setting` is the
    one that names the method. `output` is a folder for the report, the runs, a LaTeX table and the figures.
    """
    from ans_tune.driver.hosting import RunOptions
    from ans_tune.driver.run import launch
    from ans_tune.reports.versus.own_files import check_folder
    from ans_tune.signals import Signals
    from ans_tune.spec.reader import read_study
    from ans_tune.studies.versus import Versus, read_versus

    of_the_comparison = {"methods": methods, "against": against, "trials": trials, "repeats": repeats}
    of_the_comparison |= {
        "seeds": seeds,
        "margins": margins,
        "maps": None if maps else False,
        "setting": setting,
    }
    given = {f"versus.{key}": value for key, value in of_the_comparison.items()}
    given |= {"time_limit": time, "data.target": target, "data.limit": limit, "name": name}
    given = {key: value for key, value in given.items() if value is not None}
    client = remote(server, storage, workers=workers, address=address, artifacts=artifacts)
    # The methods come first, since they decide which settings there are.
    changes = {**given, **(overrides or {})} | given
    if client and _may_be_a_name(study) and study in (one.name for one in client.statuses()):
        return _saved(Versus(_go_on_at(client, study, changes, on_progress)), output)
    stored = None if client else _stored_comparison(study, storage)
    spec = read_study(stored or _as_study(study), changes, as_comparison=True)
    if output is not None:
        check_folder(Path(output).expanduser(), spec.name)
    if client:
        client.follow(client.acknowledge(client.submit(spec, None, upload=True), on_progress), on_progress)
        result = Versus(client.experiment(spec.name))
    else:
        with Signals() as signals, Database(storage) as database:
            launch(database, spec, RunOptions(None, workers, address, artifacts, on_progress), signals)
            result = read_versus(database, get_entry(database, spec.name))
    return _saved(result, output)


def _saved(result: "Versus", output: str | os.PathLike[str] | None) -> "Versus":
    if output is not None:
        result.save(output)
    return result


def _go_on_at(
    client: "Client", name: str, changes: Mapping[str, Any], on_progress: Callable[[Progress], None] | None
) -> "Experiment":
    """A server does not hand out a study's file, so nothing can be changed by name."""
    if changes:
        raise InputError(
            f"To change '{name}' on the server, give its study file or data in place of its name."
        )
    if (status := client.status(name)).state in ("stopped", "failed"):
        client.experiment(name)  # Any other kind of study is refused, and not resumed.
        status = client.resume(name, None, {})
    client.follow(status, on_progress)
    return client.experiment(name)


def _may_be_a_name(given: Any) -> bool:
    """Of a comparison, whose report's folder often has the same one."""
    from ans_tune.spec.presets import preset_names
    from ans_tune.spec.sections import built_in_name

    if not isinstance(given, str) or given in preset_names() or built_in_name(given):
        return False
    return not os.path.lexists(given) or os.path.lexists(Path(given, "report.html"))


def _stored_comparison(given: Any, storage: str | None) -> dict[str, Any] | None:
    """Its study file, if that is what is named."""
    if not _may_be_a_name(given):
        return None
    with Database(storage) as database:
        entry = find_entry(database, given) if given in study_names(database) else None
    return entry.spec.document() if entry and entry.spec.versus else None


def _as_study(given: Any) -> "StudySource":
    from ans_tune.sources.in_memory import is_in_memory
    from ans_tune.spec.presets import preset_names
    from ans_tune.tables.files.file_kinds import table_suffix

    if not isinstance(given, str | os.PathLike):
        return (
            given
            if isinstance(given, Mapping) and not is_in_memory(given)
            else {"name": "data", "data": given}
        )
    path = Path(os.path.expanduser(given))  # noqa: PTH111 - an unknown user is named by the reader
    is_other_file = os.path.isfile(path) and not (table_suffix(path) or path.suffix.lower() == ".npz")  # noqa: PTH113
    if given in preset_names() or path.suffix.lower() in (".yaml", ".yml") or is_other_file:
        return given
    return {"name": path.name.partition(".")[0].strip("- ") or "data", "data": given}
