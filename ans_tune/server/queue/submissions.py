"""What the server does for each request, apart from HTTP."""

import contextlib
import io
import threading
import time
import zipfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ans_tune.driver.run import total_of
from ans_tune.errors import BusyError, InputError, NameTakenError
from ans_tune.inference.destination import ONNX, STUDY_FILE, TRIAL_FILE, check_destination
from ans_tune.records import Acceptance, Status
from ans_tune.removal import Removal
from ans_tune.server.http.uploads import Upload
from ans_tune.server.queue.api_process import ApiProcess
from ans_tune.server.queue.policy import Policy
from ans_tune.server.queue.server_folder import ServerFolder, StagedUpload
from ans_tune.server.redaction import Redactor
from ans_tune.spec import reader
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.spec.difference import differences
from ans_tune.spec.study import OPERATIONAL_KEYS, StudySpec
from ans_tune.spec.unstated_keys import with_defaults_of
from ans_tune.spec.writer import study_text
from ans_tune.spec.yaml_text import MOST_BYTES
from ans_tune.store import queue
from ans_tune.store.database import Database
from ans_tune.store.files.claims import Claim, store_claim
from ans_tune.store.reading import StoredStudy, find_entry
from ans_tune.studies.lifecycle import clean_store, delete_study, rename_study
from ans_tune.studies.status import read_status
from ans_tune.workloads.planning import check_counts

# Each loads a study's data, and so may need much memory.
_MOST_CALLS = 2
# Each request that waits for an API process holds one of the web server's 40 threads, which `status` needs too.
_MOST_WAITING = 20
_SECONDS_FOR_A_DRIVER_TO_END = 30
_MAY_DIFFER = ("time", "onnx")
_CHANGEABLE = [key for key in OPERATIONAL_KEYS if key != "model_folder"]


class SubmissionService:
    def __init__(
        self, database: Database, server_folder: ServerFolder, policy: Policy, artifacts: str | None = None
    ) -> None:
        self.database, self._server_folder, self._policy = database, server_folder, policy
        self._remove_claimed = server_folder.remove_claimed
        self._calls, self._queueing = threading.Semaphore(_MOST_CALLS), threading.Lock()
        self.redactor = Redactor.of_server(database, server_folder.folder, artifacts)
        self.has_driver: Callable[[str], bool] = lambda _: False
        self._waiting = threading.Semaphore(_MOST_WAITING)

    def submit(self, study: Upload, trials: int | None, data: Upload | None, origin: str) -> Acceptance:
        check_counts(trials)
        with self._counted_as_waiting(), self._server_folder.staged([data] if data else [], origin) as staged:
            spec = self._with_stored_defaults(staged.read_study(study.content.read(MOST_BYTES + 1)))
            return self._accept("run", spec, lambda own: {"study": own.document(), "trials": trials}, staged)

    def submit_auto(self, source: str | None, data: Upload | None, origin: str, **options: Any) -> Acceptance:
        if not (data or source):
            raise InputError(
                "Upload `data`, or give `source`: a built-in name, or a path that the server lists."
            )
        with self._counted_as_waiting(), self._server_folder.staged([data] if data else [], origin) as staged:
            asked = AutoRequest.read(staged.path or source, **options)
            check_destination(staged.folder.with_name("model"), onnx=asked.onnx)
            return self._accept(
                "auto", asked.study, lambda own: replace(asked, study=own).arguments(), staged
            )

    def resume(
        self, name: str, trials: int | None, overrides: dict[str, Any], same_scores: bool = False
    ) -> Status:
        check_counts(trials)
        if unknown := [key for key in overrides if key not in _CHANGEABLE]:
            raise InputError(
                f"--set {unknown[0]} cannot be changed on a server. These can: {', '.join(_CHANGEABLE)}."
            )
        with self._queueing:
            status, queued = read_status(self.database, name), self.own_queued(name)
            self._policy.require_allowed_now(self.database, queued)
            changes = trials is not None or overrides or same_scores
            if status.state in queue.ACTIVE and changes:
                raise InputError(
                    f"The study '{name}' is {status.state}. To change it, first `ans-tune stop` it."
                )
            if status.state in queue.ACTIVE:
                return status
            if changes or (queued.state == "finished" and queued.call != "auto"):
                entry = self.begun(name)
                spec = reader.read_study(entry.spec.document(), overrides)
                self._policy.require_allowed(spec)
                kept = None if "trials" in overrides else entry.budget
                total = total_of(spec, entry, trials or kept, sum(status.counts.values()))
                arguments = {"name": name, "trials": trials, "overrides": overrides}
                arguments |= {"same_scores": True} if same_scores else {}
                queue.requeue(self.database, name, call="resume", arguments=arguments, budget=total)
            else:
                queue.requeue(self.database, name)
        return read_status(self.database, name)

    def rename(self, name: str, new: str) -> Status:
        self._await_driver(name)
        with self._queueing:
            return rename_study(self.database, name, new)

    def delete(self, name: str) -> Removal:
        self._await_driver(name)
        with self._queueing:  # No submission may come to rely on an upload while that is removed.
            return self.redactor.removal(delete_study(self.database, name, self._remove_claimed))

    def clean(self, *, dry_run: bool) -> Removal:
        with self._queueing:
            return self.redactor.removal(clean_store(self.database, self._remove_claimed, dry_run=dry_run))

    def report(self, name: str, role: str) -> str:
        """As a visitor of this `role` may see it."""
        self.own_queued(name)
        self.begun(name)
        return self.call("report", name=name, storage=self.database.full_url, role=role)

    def model(self, name: str, trial: int | None, ensemble: bool, onnx: bool) -> bytes:
        """A zip file of what `export` writes or, for an `auto` job that has finished, of what that wrote."""
        queued = self.own_queued(name)
        self._policy.require_allowed(self.begun(name).spec)
        if (queued.call, queued.state, trial, ensemble) == ("auto", "finished", None, False):
            if not self._server_folder.model_of(queued.id).is_dir():
                raise InputError(f"The model of '{name}' has been removed. `resume` makes it again.")
            if onnx and not (self._server_folder.model_of(queued.id) / ONNX).exists():
                raise InputError(
                    f"`auto` made '{name}' without --onnx. Export it with --ensemble or --trial too."
                )
            return self._zipped(self._server_folder.model_of(queued.id))
        with self._server_folder.scratch() as scratch:
            choices = {"trial": trial, "ensemble": ensemble, "onnx": onnx}
            self.call("export", name=name, output=str(scratch), storage=self.database.full_url, **choices)
            return self._zipped(scratch)

    def _await_driver(self, name: str) -> None:
        """One that has just been stopped may hold no lease, and yet be about to store its study or its model."""
        deadline = time.monotonic() + _SECONDS_FOR_A_DRIVER_TO_END
        while self.own_queued(name).state not in queue.ACTIVE and self.has_driver(name):
            if time.monotonic() > deadline:
                raise BusyError(f"The driver of '{name}' has yet to end. Try again shortly.")
            time.sleep(0.1)

    def _with_stored_defaults(self, spec: StudySpec) -> StudySpec:
        entry = find_entry(self.database, spec.name)
        return with_defaults_of(entry.spec, spec) if entry else spec

    def _accept(
        self,
        call: str,
        sent: StudySpec,
        arguments_of: Callable[[StudySpec], dict[str, Any]],
        staged: StagedUpload,
    ) -> Acceptance:
        spec = final = self._policy.admit(sent, staged.folder)
        if unpacked := staged.unpacked:
            path = str(self._server_folder.uploads / unpacked.digest / unpacked.data)
            final = spec.model_copy(update={"data": spec.data.model_copy(update={"path": path})})
        submission = {"call": call, "arguments": arguments_of(final)}
        self._earlier(spec.name, submission)
        if call == "auto":
            plan = self._call_in_turn("check_auto", **arguments_of(spec))
        else:
            plan = self._call_in_turn("check", **arguments_of(spec), trains_here=self._policy.trains_here)
        with self._queueing:
            earlier = self._earlier(spec.name, submission, plan["fingerprint"])
            if unpacked and not (self._server_folder.uploads / unpacked.digest).exists():
                claim = Claim("upload", self._server_folder.id, unpacked.digest, spec.name)
                self.database.write(lambda connection: store_claim(connection, claim))
                staged.folder.rename(self._server_folder.uploads / unpacked.digest)
            work = {"submission": submission, "task": plan["task"] or "", "budget": plan["budget"]}
            self._queue(spec.name, earlier, submission | work)
        return Acceptance(read_status(self.database, spec.name), plan["notices"])

    def _earlier(
        self, name: str, submission: dict[str, Any], fingerprint: str | None = None
    ) -> queue.QueuedStudy | None:
        """The same submission in the queue, or one that ended before it began and may be replaced."""
        queued, entry = queue.read_queue(self.database, name).get(name), find_entry(self.database, name)
        if queued and queued.server == self._server_folder.id:
            # Data that were read by earlier rules have another fingerprint today, so their path must do.
            known = entry.data.fingerprint if entry and entry.data.read_by_todays_rules else fingerprint
            same_data = fingerprint in (None, known)
            is_replaceable = not entry and queued.state not in queue.ACTIVE
            if is_replaceable or (same_data and self._repeats(queued, submission)):
                return queued
        if queued or entry:
            raise NameTakenError(
                f"The server already has a different study named '{name}', or one of other data. Give --name, or "
                "extend that one with `ans-tune resume --trials`."
            )
        return None

    def _repeats(self, queued: queue.QueuedStudy, submission: dict[str, Any]) -> bool:
        if queued.submission:
            return self._identity(queued.name, **queued.submission) == self._identity(
                queued.name, **submission
            )
        study = submission["arguments"].get("study")  # Only the stored study tells what was sent.
        entry = self.begun(queued.name)
        return bool(study) and not differences(entry.spec, reader.read_study(study).for_task(entry.data.task))

    def _identity(self, name: str, call: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """What makes two submissions the same. A study is read anew, since another release may have written it."""
        arguments = queue.with_name(arguments, name)
        if "study" in arguments:
            arguments["study"] = self._with_stored_defaults(reader.read_study(arguments["study"])).document()
        return call, _stated(arguments, but=_MAY_DIFFER)

    def _queue(self, name: str, earlier: queue.QueuedStudy | None, work: dict[str, Any]) -> None:
        """A repeat goes on with an unfinished study, as `run` does, and with an `auto` job for another time."""
        if not earlier:
            queue.enqueue(self.database, server=self._server_folder.id, name=name, **work)
        elif earlier.state not in queue.ACTIVE:
            asks_more = work["call"] == "auto" and _stated(work["arguments"]) != _stated(earlier.arguments)
            if asks_more or read_status(self.database, name).state != "finished":
                extended = earlier.call == "resume" and work["call"] == "run"
                queue.requeue(self.database, name, **({} if extended else work))

    def own_queued(self, name: str) -> queue.QueuedStudy:
        """Only these have passed the policy. Another study in the store may name any path or code."""
        queued = queue.read_queue(self.database, name).get(name)
        if not queued or queued.server != self._server_folder.id:
            read_status(self.database, name)
            raise InputError(
                f"The study '{name}' is in the store, but was not sent to this server. Use --storage."
            )
        return queued

    def begun(self, name: str) -> StoredStudy:
        if not (entry := find_entry(self.database, name)):
            raise InputError(f"The study '{name}' has not begun yet. `ans-tune status` shows how it stands.")
        return entry

    def _zipped(self, folder: Path) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
            # A link in a trial's folder may lead to any file of the server's.
            for file in sorted(one for one in folder.rglob("*") if not one.is_symlink()):
                if file == folder / STUDY_FILE and not (folder / TRIAL_FILE).exists():
                    # Its paths lead from the server's folder of the model.
                    archive.writestr(file.name, study_text(reader.read_study(file)))
                else:
                    archive.write(file, file.relative_to(folder))
        return content.getvalue()

    def call(self, call: str, **arguments: Any) -> Any:
        with self._counted_as_waiting():
            return self._call_in_turn(call, **arguments)

    def _call_in_turn(self, call: str, **arguments: Any) -> Any:
        with self._calls:
            return ApiProcess(call, arguments).result()

    @contextlib.contextmanager
    def _counted_as_waiting(self) -> Iterator[None]:
        if not self._waiting.acquire(blocking=False):
            raise BusyError(
                f"The server is busy: it takes {_MOST_WAITING} submissions, reports and exports at once. Try again "
                "shortly."
            )
        try:
            yield
        finally:
            self._waiting.release()


def _stated(arguments: dict[str, Any], but: Collection[str] = ()) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if value is not None and key not in but}
