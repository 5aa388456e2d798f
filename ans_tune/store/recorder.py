"""The study's one writer. It holds the lease, and stores changes in batches behind the driver's back."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

from sqlalchemy import Connection

from ans_tune.checkpoint_header import refuse_newer
from ans_tune.errors import AnsTuneError, Interrupted
from ans_tune.jobs import Checkpoint
from ans_tune.records import Changes, Request
from ans_tune.store import writing
from ans_tune.store.database import Database
from ans_tune.store.files import cached_data
from ans_tune.store.files.artifacts import Artifacts, Receipt, read_receipts, store_receipts
from ans_tune.store.files.trial_folders import TrialFolders
from ans_tune.store.lease import HEARTBEAT_SECONDS, Lease
from ans_tune.store.observer import Observer
from ans_tune.store.reading import StoredStudy
from ans_tune.store.requests import make_room, read_requests, store_answers
from ans_tune.store.rewinding import drop_epochs

_BATCH_SECONDS = 0.5
_MOST_LAG_SECONDS = 10
_MOST_PENDING_BYTES = 2**31
_PATIENCE_WHEN_STOPPING = 5
_SECONDS_FOR_OBSERVERS_WHEN_STOPPING = 8


class Recorder:
    """Entering takes the lease. Leaving stores what is pending, and gives the lease back.

    A batch is stored whole or not at all, with its checkpoint files written first. Whenever the process is
    killed, the store is thus in a state that the study really passed through.
    """

    def __init__(
        self,
        database: Database,
        entry: StoredStudy,
        tell: Callable[[str], None],
        observers: Sequence[Observer] = (),
    ) -> None:
        self._observers = observers
        self._database, self._entry, self._tell = database, entry, tell
        self._lease = Lease(database, entry.id)
        self.with_each_write: Callable[[Connection], None] = lambda _: None
        self._artifacts = Artifacts(entry.artifacts, database, entry.uid)
        self._receipts: dict[int, list[Receipt]] = {}
        self.requests: list[Request] = []
        """What has been enqueued, as of the last heartbeat."""
        self._pending, self._writing = Changes(), Changes()
        self._lock, self._closing, self._closed = threading.Lock(), threading.Event(), threading.Event()
        self._failure: Exception | None = None
        self._renewed = self._caught_up = time.monotonic()
        self._writer = threading.Thread(target=self._guarded, args=[self._write_batches], daemon=True)
        # Writing large checkpoints can take longer than the lease lasts.
        self._heart = threading.Thread(target=self._guarded, args=[self._beat], daemon=True)

    def __enter__(self) -> Self:
        self._lease.acquire(self._tell)
        self._receipts = self._database.read(lambda connection: read_receipts(connection, self._entry.id))
        self._fenced(lambda connection: writing.suspend_trials(connection, self._entry))
        self._read_requests()
        self._heart.start()
        self._writer.start()
        for observer in self._observers:
            observer.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self._database.patience = _PATIENCE_WHEN_STOPPING
        self._closing.set()
        try:
            self._writer.join(_MOST_LAG_SECONDS)
            if self._writer.is_alive():
                self._tell("The last results are waiting for the store.")
            self._writer.join()
        except BaseException:
            self._closed.set()
            self._close_observers(0)
            raise
        finally:
            self._database.patience = _PATIENCE_WHEN_STOPPING
        is_stopped = kind and issubclass(kind, KeyboardInterrupt)
        seconds = _SECONDS_FOR_OBSERVERS_WHEN_STOPPING if is_stopped else math.inf
        try:
            self._close_observers(0 if self._failure else seconds)  # Another driver may have the lease.
        finally:
            self._closed.set()
            self._heart.join()
            with contextlib.suppress(AnsTuneError):  # The lease then expires by itself.
                self._fenced(self._sign_off)
        if not kind and self._failure:
            raise self._failure

    def _close_observers(self, seconds: float) -> None:
        for observer in self._observers:
            observer.close(seconds)

    def revise(self, entry: StoredStudy) -> None:
        """Store this run's budget, limits and place for checkpoints. The files move along to a new place.

        A store that does not own the files there goes on with copies of them.
        """
        old, new = self._artifacts, Artifacts(entry.artifacts, self._database, entry.uid)
        if owner := new.other_owner:
            whose = (
                f"belong to the store {owner.label}" if owner.label else "may belong to a copy of this store"
            )
            entry, shared = replace(entry, artifacts=new.place_of_our_own()), new
            new = Artifacts(entry.artifacts, self._database, entry.uid)
            if new.place != old.place:
                self._tell(
                    f"The checkpoints in {shared.folder} {whose}, and stay as they are. This study goes on with "
                    f"copies of them, in {new.place}."
                )
        new.claim()
        cached_data.register(self._database, entry.uid, entry.spec, entry.data, entry.artifacts)
        sources = [old, *([shared] if owner else [])]
        wanted = {receipt.file_name: receipt for own in self._receipts.values() for receipt in own}
        present = new.file_names()
        left_behind = 0
        for name in wanted.keys() - present if new.place != old.place else []:
            if checkpoint := next(filter(None, (source.read(wanted[name]) for source in sources)), None):
                new.write(wanted[name].trial, checkpoint)
            left_behind += not checkpoint
        if left_behind:
            self._tell(
                f"{left_behind} checkpoints could not be read from {old.place}. To keep them, copy its folder "
                f"{entry.uid} into {new.place}."
            )
        for source in sources if new.place != old.place else []:
            TrialFolders(new).take_from(TrialFolders(source))
        self._fenced(lambda connection: writing.update_study(connection, entry))
        self._entry, self._artifacts = entry, new
        new.remove(present - wanted.keys())

    @property
    def folder(self) -> str:
        """Where a worker on this machine keeps its trials' folders."""
        return self._artifacts.path

    def submit(self, changes: Changes) -> None:
        with self._lock:
            self._pending.absorb(changes)

    def check(self) -> None:
        """Raise what has stopped the writing, or `Interrupted` if someone has asked for a stop."""
        if self._failure:
            raise self._failure
        if self._lease.stop_requested:
            raise Interrupted("Stopped by `ans-tune stop`.", signal.SIGTERM)

    @property
    def lagging(self) -> bool:
        """No new work should start: it might never be stored."""
        with self._lock:
            size = sum(len(checkpoint.content) for checkpoint in self._pending.checkpoints.values())
            size += sum(map(len, self._pending.files.values()))
        return size > _MOST_PENDING_BYTES or time.monotonic() - self._caught_up > _MOST_LAG_SECONDS

    def load_checkpoint(self, number: int) -> Checkpoint | None:
        """The trial's newest checkpoint that is whole."""
        with self._lock:
            unstored = self._pending.checkpoints.get(number) or self._writing.checkpoints.get(number)
            receipts = self._receipts.get(number, [])
        if unstored or not receipts:
            return unstored
        checkpoint = next(filter(None, map(self._artifacts.read, receipts)), None)
        if checkpoint:
            refuse_newer(checkpoint.content)
        if not checkpoint or checkpoint.epoch < receipts[0].epoch:
            self._tell(
                f"The checkpoint of trial {number} at epoch {receipts[0].epoch} is missing or damaged in "
                f"{self._artifacts.place}. The trial "
                + (f"goes on from epoch {checkpoint.epoch}." if checkpoint else "starts again.")
            )
        return checkpoint

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._failure = self._failure or error

    def _beat(self) -> None:
        while not self._closed.wait(HEARTBEAT_SECONDS / 2):
            self._renew_if_older(HEARTBEAT_SECONDS / 2)
            self._read_requests()

    def _read_requests(self) -> None:
        self.requests = self._database.read(lambda connection: read_requests(connection, self._entry))

    def _renew_if_older(self, seconds: float) -> None:
        if time.monotonic() - self._renewed > seconds:
            self._fenced(lambda _: None)

    def _write_batches(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_BATCH_SECONDS)
            with self._lock:
                self._writing, self._pending = self._pending, Changes()
            if self._writing:
                self._store(self._writing)
            self._caught_up = time.monotonic()

    def _store(self, changes: Changes) -> None:
        # A driver that wakes from a freeze finds out that it was replaced before it touches a file.
        self._renew_if_older(2 * HEARTBEAT_SECONDS)
        receipts: dict[int, list[Receipt]] = {
            number: [] for number in changes.discarded if number in self._receipts
        }
        for number, checkpoint in changes.checkpoints.items():
            # A trial that is under way also keeps the checkpoint before, in case the newest is found damaged.
            upto = min(checkpoint.epoch - 1, changes.rewound.get(number, checkpoint.epoch))
            earlier = [one for one in self._receipts.get(number, []) if one.epoch <= upto]
            trial = changes.trials.get(number)
            ended = checkpoint.epoch == self._entry.spec.epochs or (trial and trial.finished)
            rests = self._entry.spec.promotes and checkpoint.epoch in self._entry.spec.rungs
            spares = [] if ended or rests else earlier[:1]
            receipts[number] = [self._artifacts.write(number, checkpoint), *spares]
        for number, files in changes.files.items():
            TrialFolders(self._artifacts).put(number, files)
        self._store_logs(changes.output)

        def store(connection: Connection) -> None:
            writing.store_trials(connection, self._entry, list(changes.trials.values()))
            drop_epochs(connection, self._entry, changes.rewound)
            writing.store_epochs(connection, self._entry, changes.results)
            store_receipts(connection, self._entry.id, receipts)
            store_answers(connection, changes.answers)
            if changes.answers:
                make_room(connection, self._entry)

        self._fenced(store)
        for observer in self._observers:
            observer.committed(
                {*changes.trials, *changes.rewound, *(result[0] for result in changes.results)}
            )
        stale = [
            old
            for number, new in receipts.items()
            for old in self._receipts.get(number, [])
            if old not in new
        ]
        with self._lock:
            self._receipts |= receipts
            self._writing = Changes()
        self._artifacts.remove(receipt.file_name for receipt in stale)

    def _store_logs(self, output: dict[int, bytes]) -> None:
        """A study is not stopped for the sake of its logs."""
        try:
            for number, text in output.items():
                self._artifacts.append_log(number, text)
                self._tell(f"What trial N prints is in {self._artifacts.log_file('N')}")
        except AnsTuneError as error:
            self._tell(str(error))

    def _sign_off(self, connection: Connection) -> None:
        writing.suspend_trials(connection, self._entry)
        make_room(connection, self._entry)  # For a request that came too late for this driver.
        self._lease.release(connection)

    def _fenced(self, work: Callable[[Connection], None]) -> None:
        def fenced(connection: Connection) -> None:
            self._lease.renew(connection)
            self.with_each_write(connection)
            work(connection)

        started = time.monotonic()
        self._database.write(fenced)
        self._renewed = started
