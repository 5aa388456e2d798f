"""What the server does for its pages. Uploads are read in API processes, under the same policy as submissions."""

import io
from collections.abc import Callable
from typing import Any

from ans_tune.errors import InputError
from ans_tune.records import Status
from ans_tune.server.http.uploads import Upload
from ans_tune.server.pages.backend import ServerBackend
from ans_tune.server.queue.server_folder import ServerFolder
from ans_tune.server.queue.submissions import SubmissionService
from ans_tune.server.redaction import Redactor
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.spec.yaml_text import MOST_BYTES


class PageBackend(ServerBackend):
    def __init__(self, service: SubmissionService, server_folder: ServerFolder) -> None:
        super().__init__(service.database)
        self.redactor = service.redactor
        self._service, self._server_folder = service, server_folder

    def actions(self, status: Status) -> set[str]:
        try:
            self._service.own_queued(status.name)
        except InputError:
            return {"stop"}
        answers = {"predict", "evaluate"} if status.task else set()
        return super().actions(status) | {"resume", "extend", "model"} | answers

    def rename(self, name: str, new: str) -> None:
        self._service.rename(name, new)

    def delete(self, name: str) -> None:
        self._service.delete(name)

    def report(self, name: str, redactor: Redactor) -> str:
        return self._service.report(name, redactor.role)

    def resume(self, name: str, trials: int | None, time: str | None) -> None:
        self._service.resume(name, trials, {}, time=time)

    def model(self, name: str) -> bytes:
        return self._service.model(name, None, ensemble=False, onnx=False)

    def columns(self, table: Upload, target: str | None) -> dict[str, Any]:
        with self._server_folder.staged([table]) as staged:
            return staged.as_sent(self._service.call("columns", path=staged.path, target=target))

    def check(self, text: str, data: Upload | None) -> dict[str, Any]:
        plan = self._service.check(text.encode(errors="replace"), data)
        return plan | {"notices": list(map(self.redactor.text, plan["notices"]))}

    def submit(self, text: str, data: Upload | None) -> str:
        study = Upload("study.yaml", io.BytesIO(text.encode(errors="replace")), MOST_BYTES)
        return self._service.submit(study, None, data, "").status.name

    def submit_auto(self, request_for: Callable[[str | None], AutoRequest], data: Upload) -> str:
        return self._service.submit_auto(request_for, data, "").status.name

    def predict(self, name: str, data: list[Upload], options: dict[str, Any]) -> dict[str, Any]:
        return self._answer("predictions", {"folder": name}, data, options)

    def evaluate(self, name: str, data: Upload, options: dict[str, Any]) -> dict[str, Any]:
        other = {"against": options["against"]} if options["against"] else {}
        return self._answer("evaluation", {"folder": name} | other, [data], options)

    def _answer(
        self, call: str, studies: dict[str, str], data: list[Upload], options: dict[str, Any]
    ) -> dict[str, Any]:
        """`studies` names, by each argument of the call that is a model's folder, whose model that is."""
        for name in studies.values():
            self._service.own_queued(name)
            if not self._service.begun(name).spec.workload.makes_model:
                raise InputError(f"The trials of '{name}' leave their state, and no model to predict with.")
        with self._server_folder.staged(data) as staged:
            folders, code = {key: staged.folder.with_name(key) for key in studies}, []
            for key, name in studies.items():
                code += self._service.write_model(name, folders[key]).spec.own_code
            models = {key: str(folder) for key, folder in folders.items()}
            answer = self._service.call(call, data=str(staged.path), model=code, **options | models)
            return answer | {"notes": list(map(self.redactor.text, staged.as_sent(answer["notes"])))}
