"""A study as an MLflow experiment. Runs are found again by their tags, since MLflow chooses their ids."""

import contextlib
import os
import re
import tempfile
import time
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from mlflow import MlflowClient, entities, get_tracking_uri
from mlflow.entities import Metric, Param, RunTag

from ans_tune.trackers.tracker import Point, Run, Tracker

_STUDY, _TRIAL, _STATE, _DIGEST = (f"ans_tune.{name}" for name in ("study", "trial", "state", "digest"))
_STATUSES = {"running": "RUNNING", "complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_MOST_METRICS, _MOST_PARAMS, _LONGEST_KEY = 900, 90, 240


@dataclass
class _Held:
    """What MLflow has of a trial. Its `points` are None until they have been asked for."""

    id: str
    status: str
    digest: str | None = None
    points: set[Point] | None = None


class MlflowTracker(Tracker):
    def open(self) -> None:
        _create_whole(get_tracking_uri())
        self._client = MlflowClient()
        self._experiment = self._find_experiment()
        self.place = f"the experiment '{self._client.get_experiment(self._experiment).name}'"
        self._held: dict[int, _Held] = {}
        runs: list[entities.Run] = []
        token = None
        while True:
            self.answered()
            page = self._client.search_runs(
                [self._experiment], f"tags.`{_STUDY}` = '{self.uid}'", page_token=token
            )
            runs += page
            if not (token := page.token):
                break
        for run in runs:
            held = _Held(run.info.run_id, run.info.status, run.data.tags.get(_DIGEST))
            # A server may have made a run for a request that had been given up.
            if self._held.setdefault(int(run.data.tags[_TRIAL]), held) is not held:
                self._client.delete_run(held.id)

    def _find_experiment(self) -> str:
        client, mark = self._client, f"{_STUDY}.{self.uid}"
        if given := os.environ.get("MLFLOW_EXPERIMENT_ID"):
            return given
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
        # The study may have been renamed.
        if not name and (marked := client.search_experiments(filter_string=f"tags.`{mark}` = 'true'")):
            return marked[0].experiment_id
        found = client.get_experiment_by_name(name or self.study)
        if not name and found and found.lifecycle_stage == "deleted":  # Its name stays taken.
            name, found = f"{self.study}-{self.uid[:8]}", None
        experiment = found.experiment_id if found else client.create_experiment(name or self.study)
        client.set_experiment_tag(experiment, mark, "true")
        return experiment

    def write(self, run: Run) -> None:
        held, client = self._held.get(run.number), self._client
        if held.digest == run.digest if held else run.state == "waiting":
            return
        keys = _keys({name for _, name, _ in run.points})
        points = {(epoch, keys[name], value) for epoch, name, value in run.points}
        if held and held.points is None:
            held.points = self._read_points(held.id)
            self._log_settings(held.id, run)
        if held and not (held.points or set()) <= points:
            client.delete_run(held.id)  # MLflow cannot take a value back.
            held = None
        held = held or self._create(run)
        now = _milliseconds(None)
        metrics = [
            Metric(key, value, now, epoch) for epoch, key, value in sorted(points - (held.points or set()))
        ]
        tags = [RunTag(_STATE, run.state), RunTag(_DIGEST, "")]
        for start in range(0, len(metrics) or 1, _MOST_METRICS):
            client.log_batch(held.id, metrics[start : start + _MOST_METRICS], tags=tags, synchronous=True)
            self.answered()
        status = _STATUSES.get(run.state, "SCHEDULED")
        if run.ended:
            client.set_terminated(held.id, status, _milliseconds(run.ended))
        elif status != held.status:
            client.update_run(held.id, status)
        if run.state != "running":  # Last, since it says that the run is whole.
            self.answered()
            client.set_tag(held.id, _DIGEST, run.digest, synchronous=True)
        self._held[run.number] = _Held(held.id, status, run.digest, None if run.ended else points)

    def _create(self, run: Run) -> _Held:
        tags = {_STUDY: self.uid, _TRIAL: str(run.number)}
        info = self._client.create_run(
            self._experiment, _milliseconds(run.started), tags, self.name_of(run)
        ).info
        self._log_settings(info.run_id, run)
        return _Held(info.run_id, info.status)

    def _log_settings(self, run_id: str, run: Run) -> None:
        params = [Param(key, str(run.settings[name])) for name, key in _keys(run.settings).items()]
        for start in range(0, len(params), _MOST_PARAMS):
            self.answered()
            self._client.log_batch(run_id, params=params[start : start + _MOST_PARAMS], synchronous=True)
        self.answered()

    def _read_points(self, run_id: str) -> set[Point]:
        points = set()
        for key in self._client.get_run(run_id).data.metrics:
            self.answered()
            points |= {(one.step, key, one.value) for one in self._client.get_metric_history(run_id, key)}
        return points


def _milliseconds(seconds: float | None) -> int:
    return round(1000 * (seconds or time.time()))


def _keys(names: Collection[str]) -> dict[str, str]:
    """MLflow allows few characters in a name, and none that reads as a way out of a folder. Names stay distinct."""
    keys = {name: re.sub(r"[^\w.\- /]|^[./]|/(?=[./]|$)", "_", name[:_LONGEST_KEY]) for name in names}
    taken = list(keys.values())
    return {
        name: key if key == name or taken.count(key) == 1 else f"{key}_{zlib.crc32(name.encode()):08x}"
        for name, key in keys.items()
    }


def _create_whole(uri: str) -> None:
    """MLflow cannot open a SQLite store again if it was killed while making the tables, so they are made aside."""
    file = Path(unquote(uri.removeprefix("sqlite:///")))
    if not uri.startswith("sqlite:///") or "?" in uri or file.exists() or not file.parent.is_dir():
        return
    with tempfile.TemporaryDirectory(prefix=".mlflow-", dir=file.parent) as folder:
        aside = Path(folder, "store.db").absolute()
        MlflowClient(f"sqlite:///{aside}").search_experiments()
        # Another study may have made it meanwhile. Where links cannot be made, MLflow makes it itself.
        with contextlib.suppress(OSError):
            os.link(aside, file)
