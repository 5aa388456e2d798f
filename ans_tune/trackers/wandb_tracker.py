"""A study as a group of W&B runs.

W&B cannot take back a value, nor use a deleted run's id again.
So a run is written once its trial has ended or waits at a rung.
"""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import wandb
from requests.utils import get_netrc_auth

from ans_tune.trackers.tracker import Run, Tracker, digest

# W&B would otherwise send this machine's name, paths, packages, git remote and output.
_NOTHING_ELSE = {
    "console": "off",
    "host": "ans-tune",
    "program": "ans-tune",
    "disable_git": True,
    "save_code": False,
    "sagemaker_disable": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}


@dataclass
class _Receipt:
    """What was sent of a trial: `curve` is the digest of so many `entries`. It is `whole` once that has ended.

    Offline there is nobody to ask. Without its receipt a run is only sent again, under the same id.
    """

    id: str
    entries: int
    curve: str
    whole: str | None = None
    path: str | None = None
    version: int = 1


class WandbTracker(Tracker):
    def open(self) -> None:
        settings = wandb.setup(wandb.Settings(**_NOTHING_ELSE)).settings  # type: ignore[arg-type]
        has_key = settings.api_key or settings.identity_token_file or get_netrc_auth(settings.base_url)
        self._is_online = bool(has_key) and settings.mode in ("online", "shared", "run")
        self._mode: Literal["online", "offline", "disabled"] = (
            "online" if self._is_online else "disabled" if settings.mode == "disabled" else "offline"
        )
        self._project, self._folder = settings.project or "ans-tune", Path(settings.wandb_dir)
        self._group = settings.run_group or self.study
        target = [self._mode, settings.base_url, settings.entity, self._project]
        self._receipts = self._folder / "ans-tune" / self.uid / digest(target)
        self._receipts.mkdir(parents=True, exist_ok=True)
        self.place = f"the project '{self._project}'" + (
            "" if self._is_online else ", offline until `wandb sync`"
        )

    def write(self, run: Run) -> None:
        file = self._receipts / f"{run.number}.json"
        sent = _Receipt(**json.loads(file.read_text())) if file.exists() else None
        if sent.whole == run.digest if sent else run.state in ("waiting", "stopped"):
            return
        if run.state == "running":
            return
        run_id = sent.id if sent else f"{self.uid[:16]}-{run.number}"
        if not self._is_online:  # An offline run cannot be added to.
            for folder in self._folder.glob(f"offline-run-*-{run_id}"):
                shutil.rmtree(folder)
        if sent and sent.curve != digest(run.curve[: sent.entries]):
            if self._is_online and sent.path:
                self._delete(sent.path)
            run_id = f"{self.uid[:16]}-{run.number}-{digest([run_id, run.curve])[-8:]}"
        receipt = _Receipt(run_id, len(run.curve), digest(run.curve))
        receipt.path = sent.path if sent and sent.id == run_id else None
        _store(file, receipt)
        remote = wandb.init(
            project=self._project,
            id=run_id,
            name=self.name_of(run),
            group=self._group,
            config=run.settings,
            mode=self._mode,
            resume="allow" if self._is_online else None,
            reinit="create_new",
        )
        self.answered()
        receipt.path = remote.path
        _store(file, receipt)
        first = remote.step
        for entry in run.curve:
            if entry["epoch"] >= first:
                remote.log(dict(entry), step=int(entry["epoch"]), commit=True)
        remote.summary.update({"ans_tune/state": run.state, "ans_tune/trial": run.number})
        if not run.ended:
            remote.mark_preempting()
        remote.finish(exit_code=0 if run.state in ("complete", "pruned") else 1)
        receipt.whole = run.digest
        _store(file, receipt)

    def _delete(self, path: str) -> None:
        project, _, run_id = path.rpartition("/")
        for found in wandb.Api().runs(project, filters={"name": run_id}):
            found.delete()
        self.answered()


def _store(file: Path, receipt: _Receipt) -> None:
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(asdict(receipt)))
    draft.replace(file)
