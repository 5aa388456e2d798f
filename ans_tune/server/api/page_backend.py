"""What the server does for its pages. Uploads are read in API processes, under the same policy as submissions."""

from typing import Any

from ans_tune.errors import InputError
from ans_tune.records import Status
from ans_tune.server.http.uploads import Upload
from ans_tune.server.pages.backend import ServerBackend
from ans_tune.server.queue.policy import Policy
from ans_tune.server.queue.server_folder import ServerFolder
from ans_tune.server.queue.submissions import SubmissionService
from ans_tune.server.redaction import Redactor

_NO_MODEL = "A function's trials leave their state, and no model that the server could predict with."


class PageBackend(ServerBackend):
    def __init__(self, service: SubmissionService, server_folder: ServerFolder, policy: Policy) -> None:
        super().__init__(service.database)
        self.redactor = service.redactor
        self._service, self._server_folder, self._policy = service, server_folder, policy

    def obstacles(self, status: Status) -> dict[str, str]:
        try:
            self._service.own_queued(status.name)
        except InputError:
            reason = "The study was not sent to this server, which runs nothing for it. Use --storage."
            return dict.fromkeys(
                ("resume", "extend", "rename", "delete", "report", "model", "predict"), reason
            )
        return {} if status.task else {"predict": _NO_MODEL}

    def rename(self, name: str, new: str) -> None:
        self._service.rename(name, new)

    def delete(self, name: str) -> None:
        self._service.delete(name)

    def report(self, name: str, redactor: Redactor) -> str:
        return self._service.report(name, redactor.role)

    def resume(self, name: str, trials: int | None) -> None:
        self._service.resume(name, trials, {})

    def columns(self, table: Upload) -> dict[str, Any]:
        with self._server_folder.staged([table]) as staged:
            return _without(f"{staged.folder}/", self._service.call("columns", path=staged.path))

    def check(self, text: str, data: Upload | None) -> dict[str, Any]:
        with self._server_folder.staged([data] if data else []) as staged:
            spec = self._policy.admit(staged.read_study(text.encode(errors="replace")), staged.folder)
            plan = self._service.call("plan", study=spec.document(), trains_here=self._policy.trains_here)
            notices = list(map(self.redactor.text, plan["notices"]))
            return _without(f"{staged.folder}/", plan) | {"notices": notices}

    def predict(self, name: str, data: list[Upload], unreadable: str) -> dict[str, Any]:
        queued, entry = self._service.own_queued(name), self._service.begun(name)
        self._policy.require_allowed(entry.spec)
        if not entry.spec.workload.makes_model:
            raise InputError(_NO_MODEL)
        exported = self._server_folder.model_of(queued.id)
        with self._server_folder.staged(data) as staged:
            folder, storage = staged.folder.with_name("model"), self.database.full_url
            model: dict[str, Any] = {"folder": str(folder), "storage": storage}
            if (queued.call, queued.state) == ("auto", "finished") and exported.is_dir():
                model = {"folder": str(exported), "storage": None}
            code = list(entry.spec.own_code)
            answer = self._service.call(
                "predictions", name=name, data=str(staged.path), code=code, unreadable=unreadable, **model
            )
            notes = _without(f"{staged.folder}/", answer["notes"])
            return answer | {"notes": list(map(self.redactor.text, notes))}


def _without(folder: str, value: Any) -> Any:
    """Notes name a file as its sender knows it."""
    if isinstance(value, dict):
        return {key: _without(folder, one) for key, one in value.items()}
    if isinstance(value, list):
        return [_without(folder, one) for one in value]
    return value.replace(folder, "") if isinstance(value, str) else value
