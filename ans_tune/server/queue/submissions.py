"""What the server does for each request, apart from HTTP."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection

from ans_tune.automl.stored_request import StoredRequest, time_to_resume
from ans_tune.driver.run import total_of
from ans_tune.errors import BusyError, InputError, NameTakenError, about
from ans_tune.inference.destination import ONNX, check_destination
from ans_tune.records import Acceptance, Status, TimeBudget
from ans_tune.removal import Removal
from ans_tune.server.http.uploads import Upload
from ans_tune.server.queue.api_process import ApiProcess
from ans_tune.server.queue.policy import Policy
from ans_tune.server.queue.server_folder import ServerFolder, StagedUpload
from ans_tune.server.queue.study_model import write_model, zipped
from ans_tune.server.redaction import Redactor
from ans_tune.spec import reader
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.spec.difference import differences
from ans_tune.spec.study import OPERATIONAL_KEYS, StudySpec
from ans_tune.spec.unstated_keys import with_defaults_of
from ans_tune.spec.versus.section import OPERATIONAL
from ans_tune.spec.yaml_text import MOST_BYTES
from ans_tune.store import queue
from ans_tune.store.activity import write_time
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
_MAY_DIFFER = ("time", "onnx", "cost")
_CHANGEABLE = [key for key in OPERATIONAL_KEYS if key != "model_folder"]


class _Examined(NamedTuple):
    """A submission that may be accepted, with what its check found."""

    name: str
    submission: dict[str, Any]
    plan: dict[str, Any]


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
            return self._accept(self._examine("run", spec, _running(trials), staged), staged)

    def check(self, study: bytes, data: Upload | None) -> dict[str, Any]:
        """The fields of its `Plan`, if `submit` would take it."""
        with self._counted_as_waiting(), self._server_folder.staged([data] if data else []) as staged:
            spec = self._with_stored_defaults(staged.read_study(study))
            return staged.as_sent(self._examine("run", spec, _running(None), staged).plan["plan"])

    def submit_auto(
        self, request_for: Callable[[str | None], AutoRequest], data: Upload | None, origin: str
    ) -> Acceptance:
        """`request_for` is given the path of the uploaded data, if there are any."""
        with self._counted_as_waiting(), self._server_folder.staged([data] if data else [], origin) as staged:
            asked = request_for(staged.path)
            check_destination(staged.folder.with_name("model"), onnx=asked.onnx)
            found = self._examine(
                "auto", asked.study, lambda own: replace(asked, study=own).arguments(), staged
            )
            return self._accept(found, staged)

    def resume(
        self,
        name: str,
        trials: int | None,
        overrides: dict[str, Any],
        same_scores: bool = False,
        time: str | float | None = None,
    ) -> Status:
        check_counts(trials)
        if unknown := [key for key in overrides if key not in _CHANGEABLE]:
            raise InputError(
                f"--set {unknown[0]} cannot be changed on a server. These can: {', '.join(_CHANGEABLE)}."
            )
        with self._queueing:
            status, queued = read_status(self.database, name), self.own_queued(name)
            self._policy.require_allowed_now(self.database, queued)
            changes = trials is not None or time is not None or overrides or same_scores
            if status.state in queue.ACTIVE and changes:
                raise InputError(
                    f"The study '{name}' is {status.state}. To change it, first use `ans-tune stop`."
                )
            if status.state in queue.ACTIVE:
                return status
            if not changes and queued.state != "finished" and status.state != "finished":
                queue.requeue(self.database, name)
                return read_status(self.database, name)
            entry = self.begun(name)
            spec = reader.read_study(entry.spec.document(), overrides)
            self._policy.require_allowed(spec)
            if given := time_to_resume(entry, time, trials, overrides):
                budget = _extended_total(spec, entry, given.trials, status) if given.trials else entry.budget
                extend: Callable[[Connection], None] = partial(_extend_auto, entry, given, budget)
            else:
                total = _extended_total(
                    spec, entry, trials or (None if "trials" in overrides else entry.budget), status
                )
                extend = partial(queue.write_budget, study=entry.id, budget=total)
            arguments = {"name": name, "trials": trials, "overrides": overrides}
            arguments |= {"same_scores": True} if same_scores else {}
            queue.requeue(self.database, name, extend, call="resume", arguments=arguments)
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
        """A zip file of the study's model, or of what `export` makes of a `trial` or as an `ensemble`."""
        with self._server_folder.scratch() as scratch:
            folder = scratch / "model"
            if trial is None and not ensemble:
                self.write_model(name, folder, onnx=onnx)
            else:
                self._exportable(name)
                self._export(name, folder, trial=trial, ensemble=ensemble, onnx=onnx)
            if onnx and not (folder / ONNX).exists():
                raise InputError(
                    f"`auto` made '{name}' without --onnx. Export it with --ensemble or --trial too."
                )
            return zipped(folder)

    def write_model(self, name: str, folder: Path, *, onnx: bool = False) -> StoredStudy:
        """Downloads, predictions and evaluations all begin here."""
        entry, shipped = self._exportable(name), self._server_folder.model_of(self.own_queued(name).id)
        write_model(self.database, entry, shipped, folder, partial(self._export, name, onnx=onnx))
        return entry

    def _exportable(self, name: str) -> StoredStudy:
        self.own_queued(name)
        self._policy.require_allowed((entry := self.begun(name)).spec)
        return entry

    def _export(self, name: str, folder: Path, **choices: Any) -> None:
        self.call("export", name=name, output=str(folder), storage=self.database.full_url, **choices)

    def _await_driver(self, name: str) -> None:
        """One that has just been stopped may hold no lease, and yet be about to store its study or its model."""
        deadline = time.monotonic() + _SECONDS_FOR_A_DRIVER_TO_END
        while self.own_queued(name).state not in queue.ACTIVE and self.has_driver(name):
            if time.monotonic() > deadline:
                raise BusyError(f"The driver of '{name}' has yet to end. Try again shortly.")
            time.sleep(0.1)

    def _with_stored_defaults(self, spec: StudySpec) -> StudySpec:
        if entry := find_entry(self.database, spec.name):
            with contextlib.suppress(InputError):  # If they do not fit, it is another study of that name.
                reader.read_study((completed := with_defaults_of(entry.spec, spec)).document())
                return completed
        return spec

    def _examine(
        self,
        call: str,
        sent: StudySpec,
        arguments_of: Callable[[StudySpec], dict[str, Any]],
        staged: StagedUpload,
    ) -> _Examined:
        """Whatever refuses a submission does so here, before anything is changed."""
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
        self._earlier(spec.name, submission, plan["fingerprint"])
        return _Examined(spec.name, submission, plan)

    def _accept(self, examined: _Examined, staged: StagedUpload) -> Acceptance:
        (name, submission, plan), unpacked = examined, staged.unpacked
        with self._queueing:
            earlier = self._earlier(name, submission, plan["fingerprint"])
            if unpacked and not (self._server_folder.uploads / unpacked.digest).exists():
                claim = Claim("upload", self._server_folder.id, unpacked.digest, name)
                self.database.write(lambda connection: store_claim(connection, claim))
                staged.folder.rename(self._server_folder.uploads / unpacked.digest)
            work = {"submission": submission, "task": plan["task"] or "", "budget": plan["budget"]}
            self._queue(name, earlier, submission | work)
        return Acceptance(read_status(self.database, name), plan["notices"])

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
        with about("name"):
            if queued or entry:
                raise NameTakenError(
                    f"The server already has a different study named '{name}', or one of other data. Give another "
                    "--name, or extend that one with `ans-tune resume`."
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

    def _asked(self, name: str, call: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """A study is read anew, since another release may have written it."""
        arguments = queue.with_name(arguments, name)
        if "study" in arguments:
            arguments["study"] = self._with_stored_defaults(reader.read_study(arguments["study"])).document()
        return {"call": call} | {key: value for key, value in arguments.items() if value is not None}

    def _identity(self, name: str, call: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """What makes two submissions those of one study."""
        asked = self._asked(name, call, arguments)
        if versus := asked.get("study", {}).get("versus"):
            asked["study"] |= {"versus": versus | dict.fromkeys(OPERATIONAL), "time_limit": None}
        return {key: value for key, value in asked.items() if key not in _MAY_DIFFER}

    def _queue(self, name: str, earlier: queue.QueuedStudy | None, work: dict[str, Any]) -> None:
        """A repeat goes on with an unfinished study, as `run` does, and with any that is asked for something more."""
        if not earlier:
            queue.enqueue(self.database, server=self._server_folder.id, name=name, **work)
            return
        if earlier.state in queue.ACTIVE:
            return
        entry, sent = find_entry(self.database, name), earlier.submission or {}
        if not entry:
            queue.requeue(self.database, name, **work)
        elif sent and self._asked(name, **sent) != self._asked(name, **work["submission"]):
            queue.requeue(self.database, name, self._extension(entry, earlier, work), **work)
        elif read_status(self.database, name).state != "finished":
            queue.requeue(self.database, name)

    def _extension(
        self, entry: StoredStudy, queued: queue.QueuedStudy, work: dict[str, Any]
    ) -> Callable[[Connection], None]:
        if work["call"] != "auto":
            return partial(queue.write_budget, study=entry.id, budget=max(work["budget"], entry.budget))
        request = AutoRequest.read(**work["arguments"])
        asked = StoredRequest(request, self._server_folder.model_of(queued.id), replaces=True)
        return partial(write_time, entry=entry, time=TimeBudget(request.seconds, 0), request=asked.document())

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
            read_status(self.database, name)  # Which refuses an unknown name.
            raise InputError(f"The study '{name}' has not begun yet. `ans-tune status` shows how it stands.")
        return entry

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


def _running(trials: int | None) -> Callable[[StudySpec], dict[str, Any]]:
    return lambda spec: {"study": spec.document(), "trials": trials}


def _extend_auto(entry: StoredStudy, given: TimeBudget, budget: int, connection: Connection) -> None:
    write_time(connection, entry, given)
    queue.write_budget(connection, study=entry.id, budget=budget)


def _extended_total(spec: StudySpec, entry: StoredStudy, trials: int | None, status: Status) -> int:
    total = total_of(spec, entry, trials, sum(status.counts.values()))
    if total == entry.budget < (trials or 0) and status.state == "finished":
        raise InputError(
            f"The study has tried all {total:,} different settings of its space. A new study can search a wider one."
        )
    return total
