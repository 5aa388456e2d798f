"""From a study, or from data alone, to a model."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from ans_tune.api.places import file_name, remote
from ans_tune.errors import InputError
from ans_tune.inference.destination import check_destination
from ans_tune.plain_values import with_plain_scalars
from ans_tune.records import Confirmation, Progress
from ans_tune.store.database import Database

if TYPE_CHECKING:
    from ans_tune.inference.model import Model

# The other parameters of `auto` say what is wanted, and make its request.
_HOW_IT_RUNS = ("output", "replace", "workers", "address", "artifacts", "storage", "server", "on_progress")


@with_plain_scalars
def confirm(
    name: str,
    *,
    top: int = 3,
    seeds: int = 5,
    per_method: bool = False,
    workers: int | None = None,
    address: str | None = None,
    storage: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Confirmation:
    """Retrain the `top` settings and the best unregularised one on fresh seeds, and compare them on the test rows.

    `per_method` takes the best setting of each method in place of the `top`. Each run is stored as it ends, and
    a later call does not repeat it.
    """
    from ans_tune.driver.hosting import RunOptions
    from ans_tune.reruns.confirm import confirm_study
    from ans_tune.signals import Signals

    options = RunOptions(None, workers, address, None, on_progress)
    with Signals() as signals, Database(storage) as database:
        return confirm_study(database, name, top, seeds, options, signals, per_method=per_method)


@with_plain_scalars
def export(
    name: str,
    output: str | os.PathLike[str],
    *,
    trial: int | None = None,
    ensemble: bool = False,
    onnx: bool = False,
    replace: bool = False,
    storage: str | None = None,
    server: str | None = None,
) -> "Model | Any":
    """Write the best trial, the given one or an `ensemble` of the best to a folder, as a calibrated model.

    A study of `auto` gives the model that it shipped, in place of its best trial.
    For the study of a `function`, it writes the trial's state as safetensors files, and returns the folder's path.
    Another study's export in that folder is refused, unless `replace`.
    """
    folder = Path(output).expanduser()
    if client := remote(server, storage):
        check_destination(folder, onnx=False)
        return client.model(name, folder, replace=replace, trial=trial, ensemble=ensemble, onnx=onnx)
    from ans_tune.exporting.export import export_study

    with Database(storage) as database:
        return export_study(database, name, folder, trial, ensemble, onnx, replace)


@with_plain_scalars
def auto(
    data: Any,
    *,
    target: str | None = None,
    task: str | None = None,
    metric: str | None = None,
    positive: str | float | None = None,
    cost: str | Mapping[str, float] | None = None,
    order_by: str | None = None,
    group: str | None = None,
    weights: str | None = None,
    drop: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] | None = None,
    text: str | Sequence[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    families: str | Sequence[str] | None = None,
    time: str | float = "5m",
    name: str | None = None,
    output: str | os.PathLike[str] | None = None,
    seed: int = 0,
    onnx: bool = False,
    replace: bool = False,
    workers: int | None = None,
    address: str | None = None,
    artifacts: str | os.PathLike[str] | None = None,
    storage: str | None = None,
    server: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> "Model":
    """Search, ensemble, calibrate and export within about `time`. A study of that name is continued.

    `data` is whatever a study's `data` may be. `name` defaults to the data's, and `output` to NAME-model.
    `metric` is the score to be best at. `order_by`, `group`, `weights`, `drop`, `categorical` and `text` name columns,
    as the keys of a study's `data` do; "none" for `order_by` or `group` splits the rows at random. `encoder` is a
    pretrained one for text or images, or "none"; by default one is chosen. `families` are some of networks, trees,
    linear and neighbours. Another study's model in `output` is refused, unless `replace`.

    Of two classes, `positive` names the one that is looked for. A `cost` such as "fn=10,fp=1" says what missing it
    costs, and what a false alarm does. The model then predicts by the rule that costs least.
    """
    wanted = {key: value for key, value in locals().items() if key not in _HOW_IT_RUNS}
    started = monotonic()
    from ans_tune.automl.run import run_auto
    from ans_tune.driver.hosting import RunOptions
    from ans_tune.signals import Signals
    from ans_tune.spec.auto_request import AutoRequest

    options = RunOptions(None, workers, address, artifacts, on_progress)
    request = AutoRequest.read(**wanted)
    name = request.study.name
    folder = Path(output or f"{file_name(name)}-model").expanduser()
    if client := remote(server, storage, workers=workers, address=address, artifacts=artifacts):
        for key in ("image_size", "split", "limit", "tasks"):
            if getattr(request.study.data, key) is not None:
                raise InputError(
                    f"`auto` on a server takes no `data.{key}`. Leave it out, or write a study and `submit` it."
                )
        is_continued = any(one.name == name for one in client.statuses())
        check_destination(
            folder, onnx=False, may_replace=lambda export: replace or (is_continued and export.study == name)
        )
        status = client.acknowledge(client.submit_auto(request), on_progress)
        client.follow(status, on_progress, to_the_end=True)
        return client.model(name, folder, replace=replace, onnx=onnx)
    with Signals() as signals, Database(storage) as database:
        return run_auto(database, request, started, folder, options, signals, replaces=replace)
