"""A study as a folder of TensorBoard runs, each with one event file."""

import os
import re
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from ans_tune.trackers.tracker import Point, Run, Tracker

_EVENTS = "events.out.tfevents.{}.ans-tune"


class TensorBoardTracker(Tracker):
    def open(self) -> None:
        root, ending = Path(os.environ.get("TENSORBOARD_LOG_DIR") or "runs"), f"-{self.uid[:8]}"
        name = re.sub(r"[^\w-]", "_", self.study)[:50]
        # The study may have been renamed.
        self._folder = next(root.glob(f"*{ending}"), root / f"{name}{ending}")
        self._folder.mkdir(parents=True, exist_ok=True)
        self.place = f"the folder {self._folder.name}" + ("" if root.is_absolute() else f" in {root}")
        self._running: dict[int, tuple[Path, set[Point]]] = {}

    def write(self, run: Run) -> None:
        folder = self._folder / f"trial-{run.number}"
        whole = folder / f".{run.digest}"
        if whole.exists() or (run.state == "waiting" and not folder.exists()):
            return
        file, written = self._running.pop(run.number, (None, set()))
        events = []
        if not (file and file.exists() and written <= set(run.points)):
            folder.mkdir(parents=True, exist_ok=True)
            for old in [*folder.glob(".[0-9]*-*"), *folder.glob(_EVENTS.format("*"))]:
                old.unlink()
            file, written, events = folder / _EVENTS.format(time.time_ns()), set(), self._opening(run)
        events += [
            Event(step=epoch, summary=Summary(value=[Summary.Value(tag=name, simple_value=value)]))
            for epoch, name, value in run.points
            if (epoch, name, value) not in written
        ]
        if run.state != "running":
            last = int(run.curve[-1]["epoch"]) if run.curve else 0
            events.append(Event(step=last, summary=text_pb("ans_tune/state", run.state)))
        with file.open("ab") as stream:
            for event in events:
                event.wall_time = time.time()
                RecordWriter(stream).write(event.SerializeToString())
        if run.state == "running":
            self._running[run.number] = file, set(run.points)
        else:
            whole.touch()

    def _opening(self, run: Run) -> list[Event]:
        settings = {name: "null" if value is None else value for name, value in run.settings.items()}
        return [
            Event(file_version="brain.Event:2"),
            # A TensorBoard that is open then forgets what it read from the file before.
            Event(step=0, session_log=SessionLog(status=SessionLog.START)),
            Event(summary=hparams_pb(settings, f"{self._folder.name}/trial-{run.number}", run.started)),
        ]
