"""Calls to a server that `ans-tune serve` runs. Each gives what the local call would."""

import contextlib
import json
import os
import random
import re
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote
from urllib.request import getproxies

import httpx
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from socksio import SOCKSError

from ans_tune.errors import AnsTuneError, InputError, Interrupted
from ans_tune.inference.destination import CARD, DESCRIPTION, ONNX, STUDY_FILE, TRIAL_FILE, replacing
from ans_tune.records import Acceptance, Enqueued, Progress, Status, Trial
from ans_tune.removal import Removal
from ans_tune.reports.pages.comparison import Comparison
from ans_tune.server.http.addresses import PLAIN_HTTP, allows_plain_http, host_name, is_loopback
from ans_tune.server.http.limits import LIMIT_HEADER, too_large
from ans_tune.sources.files_read import files_read
from ans_tune.spec.sections import DataSpec
from ans_tune.spec.study import StudySpec
from ans_tune.versus_records import Experiment

if TYPE_CHECKING:
    from ans_tune.inference.model import Model
    from ans_tune.spec.auto_request import AutoRequest

T = TypeVar("T")
PREFIX = "/api/v1"
_POLL_SECONDS = 1
_PATIENCE_SECONDS = 600
_SECONDS_FOR_A_BUSY_SERVER = 1800
# Checking data, and making a report or a model, can take minutes.
_TIMEOUT = httpx.Timeout(1800, connect=5)


class _UnreachableError(InputError):
    pass


class Client:
    def __init__(self, address: str) -> None:
        try:
            url = httpx.URL(address)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
            raise InputError(
                "--server takes an address like http://HOST:8080. The token goes in ANS_TUNE_TOKEN."
            )
        is_clear = url.scheme == "http" and not allows_plain_http()
        if is_clear and not is_loopback(url.host):
            raise InputError(
                f"The token would travel unencrypted to {url.host}. Use an https:// address or an SSH tunnel. On a "
                f"network that you trust, give --plain-http, or set {PLAIN_HTTP}=1."
            )
        self._uses_proxies = not is_clear or _proxy_is_a_tunnel()
        self._address, token = str(url).rstrip("/"), os.environ.get("ANS_TUNE_TOKEN", "").strip()
        if not token or not (token.isascii() and token.isprintable()):
            raise InputError("Set ANS_TUNE_TOKEN to the server's token, which its operator has.")
        self._headers = {"Authorization": f"Bearer {token}"}
        try:
            self._tls = httpx.create_ssl_context() if url.scheme == "https" else False
        except OSError as error:
            raise InputError(f"Cannot read the certificates that SSL_CERT_FILE names: {error}.") from None

    def statuses(self) -> list[Status]:
        return self._parse(list[Status], self._ask("GET", "/studies"))

    def status(self, name: str) -> Status:
        return self._parse(Status, self._ask("GET", _path(name)))

    def trials(self, name: str) -> list[Trial]:
        return self._parse(list[Trial], self._ask("GET", _path(name, "trials")))

    def experiment(self, name: str) -> Experiment:
        return self._parse(Experiment, self._ask("GET", _path(name, "versus")))

    def logs(self, name: str, trial: int) -> str:
        return self._ask("GET", _path(name, "trials", str(trial), "log")).text

    def stop(self, name: str) -> Status:
        return self._parse(Status, self._ask("POST", _path(name, "stop")))

    def resume(
        self,
        name: str,
        trials: int | None,
        overrides: Mapping[str, Any],
        same_scores: bool = False,
        time: str | float | None = None,
    ) -> Status:
        asked = {"trials": trials, "time": time, "overrides": dict(overrides), "same_scores": same_scores}
        return self._parse(Status, self._ask("POST", _path(name, "resume"), json=_plain(asked)))

    def rename(self, name: str, new: str) -> Status:
        asked = {"name": new.encode(errors="replace").decode()}
        return self._parse(Status, self._ask("POST", _path(name, "rename"), json=asked))

    def delete(self, name: str) -> Removal:
        return self._parse(Removal, self._ask("DELETE", _path(name)))

    def clean(self, *, dry_run: bool) -> Removal:
        return self._parse(Removal, self._ask("POST", "/clean", params={"dry_run": dry_run}))

    def compare(self, names: Sequence[str]) -> Comparison:
        asked = [name.encode(errors="replace").decode() for name in names]
        return self._parse(Comparison, self._ask("GET", "/compare", params={"name": asked}))

    def enqueue(self, name: str, settings: Mapping[str, Any]) -> Enqueued:
        asked = _plain({"settings": dict(settings)})
        return self._parse(Enqueued, self._ask("POST", _path(name, "enqueue"), json=asked))

    def report(self, name: str) -> str:
        return self._ask("GET", _path(name, "report")).text

    def submit(self, spec: StudySpec, trials: int | None, *, upload: bool) -> Acceptance:
        stated = spec.document(exclude_unset=True)  # The server fills in the defaults.
        document = {key: value for key, value in stated.items() if not key.endswith("_folder")}
        study = {"study": ("study.yaml", json.dumps(document, ensure_ascii=False).encode(errors="replace"))}
        return self._send("/studies", {"trials": trials}, study, spec.data if upload else None)

    def submit_auto(self, request: "AutoRequest") -> Acceptance:
        fields = request.arguments()
        fields["source"] = fields.pop("data")
        return self._send("/auto", fields, {}, request.study.data)

    def model(
        self, name: str, folder: Path, *, replace: bool = False, **choices: int | None
    ) -> "Model | Any":
        given = {key: value for key, value in choices.items() if value is not None}
        content = self._ask("GET", _path(name, "model"), params=given).content
        with zipfile.ZipFile(BytesIO(content)) as archive, replacing(folder, replace=replace) as scratch:
            files = archive.namelist()
            of_a_model = (DESCRIPTION, CARD, ONNX, STUDY_FILE)
            for (
                file
            ) in files:  # A trial's own files may have any names. None is extracted outside the folder.
                if TRIAL_FILE in files or file in of_a_model or re.fullmatch(r"\w+\.safetensors", file):
                    archive.extract(file, scratch)
        if TRIAL_FILE in files:
            return folder
        from ans_tune.inference.model import Model

        return Model(None, folder)

    @staticmethod
    def acknowledge(acceptance: Acceptance, on_progress: Callable[[Progress], None] | None) -> Status:
        if on_progress and acceptance.notices:
            on_progress(Progress(acceptance.status, 0, 0, None, acceptance.notices))
        return acceptance.status

    def follow(
        self, status: Status, on_progress: Callable[[Progress], None] | None, *, to_the_end: bool = False
    ) -> Status:
        """Until the study no longer waits or runs. A server that restarts is waited for."""
        from ans_tune.signals import Signals

        started = heard = time.monotonic()
        notices: list[str] = []
        away = False
        try:
            with Signals():
                while status.state in ("waiting", "running"):
                    if on_progress:
                        on_progress(Progress(status, 0, time.monotonic() - started, None, notices))
                    time.sleep(_POLL_SECONDS)
                    try:
                        status, heard, notices, away = self.status(status.name), time.monotonic(), [], False
                    except _UnreachableError as error:
                        if time.monotonic() - heard > _PATIENCE_SECONDS:
                            raise AnsTuneError(str(error)) from None
                        notices, away = [] if away else ["The server does not answer. Waiting for it."], True
        except Interrupted as stop:
            raise Interrupted("No longer following. The study goes on on the server.", stop.signal) from None
        if status.state == "failed":
            raise AnsTuneError(status.error)
        if to_the_end and status.state == "stopped":
            raise AnsTuneError(
                f"'{status.name}' was stopped on the server. The same command goes on with it."
            )
        return status

    def _send(
        self, path: str, fields: dict[str, Any], files: dict[str, Any], data: DataSpec | None
    ) -> Acceptance:
        """Data that are not on this machine are left for the server to find."""
        fields = {key: value for key, value in fields.items() if value is not None}
        if not (data and data.path and (source := Path(data.path)).exists()):
            return self._parse(Acceptance, self._ask("POST", path, data=fields, files=files or None))
        # Asked first, so that neither a wrong token nor the limit is met at the end of a long upload.
        limit = int(self._ask("GET", "/openapi.json").headers[LIMIT_HEADER])
        with _archive(files_read(source, data.split), source.parent, limit) as archive:
            files = files | {"data": (f"{source.name}.tar", archive)}
            answer = self._ask("POST", path, data=fields | {"origin": str(source.parent)}, files=files)
        return self._parse(Acceptance, answer)

    def _ask(self, method: str, path: str, **content: Any) -> httpx.Response:
        try:
            answer = self._when_there_is_room(method, self._address + PREFIX + path, content)
        except (httpx.HTTPError, SOCKSError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise InputError(
                    f"The certificate of {self._address} is not trusted ({error}). For a private one, set "
                    "SSL_CERT_FILE to its PEM file, or to its authority's. It must also name the server's host."
                ) from None
            proxy = (
                ", and that the proxy works or NO_PROXY names the server"
                if self._uses_proxies and _has_proxy()
                else ""
            )
            raise _UnreachableError(
                f"Cannot reach the server at {self._address} ({error or type(error).__name__}). Make sure that "
                f"`ans-tune serve` runs there{proxy}. The address begins with https:// only if the server has TLS."
            ) from None
        if answer.is_success:
            if LIMIT_HEADER not in answer.headers:
                raise self._stranger()
            return answer
        if answer.has_redirect_location:
            raise InputError(
                f"{self._address} redirects to {answer.headers['location']!r:.200}. The token is not sent on, so give "
                "--server the server's own address."
            )
        with contextlib.suppress(ValueError, KeyError, TypeError):
            raise (InputError if answer.is_client_error and not _wait_of(answer) else AnsTuneError)(
                answer.json()["detail"]
            )
        # A proxy answers like this while the server behind it restarts.
        raise _UnreachableError(
            f"The server at {self._address} answered {answer.status_code} {answer.reason_phrase}."
        )

    def _when_there_is_room(self, method: str, url: str, content: dict[str, Any]) -> httpx.Response:
        deadline = time.monotonic() + _SECONDS_FOR_A_BUSY_SERVER
        while True:
            with self._connect() as http:
                answer = http.request(method, url, **content)
            if not (seconds := _wait_of(answer)) or time.monotonic() + seconds > deadline:
                return answer
            # Those who were turned away together should not all come back together.
            time.sleep(seconds * random.uniform(1, 2))

    def _connect(self) -> httpx.Client:
        try:
            return httpx.Client(
                headers=self._headers, timeout=_TIMEOUT, verify=self._tls, trust_env=self._uses_proxies
            )
        except (ValueError, httpx.InvalidURL):
            # The value is not repeated, since it may hold a password.
            raise InputError(
                "The proxy settings cannot be used. ALL_PROXY, HTTP_PROXY and HTTPS_PROXY must each be unset or like "
                "http://HOST:PORT or socks5://HOST:PORT, and NO_PROXY a list of hosts."
            ) from None

    def _parse(self, kind: type[T], answer: httpx.Response) -> T:
        try:
            return TypeAdapter(kind).validate_json(answer.content)
        except ValidationError:
            raise self._stranger() from None

    def _stranger(self) -> InputError:
        return InputError(f"What answers at {self._address} is not `ans-tune serve`.")


def _plain(value: Any) -> Any:
    return json.loads(to_json(value, inf_nan_mode="strings"))


def _wait_of(answer: httpx.Response) -> int:
    """The seconds that a busy server asks for, and 0 for any other answer."""
    asked = answer.headers.get("retry-after", "")
    return max(int(asked) if asked.isdecimal() else 0, 1) if answer.status_code == 429 else 0


def _has_proxy() -> bool:
    return bool(getproxies().keys() & {"all", "http", "https"})


def _proxy_is_a_tunnel() -> bool:
    """As `ssh -D` makes. Any other proxy would read the token of a plain request, and may pass it on."""
    proxy = getproxies().get("http") or getproxies().get("all", "")
    return proxy.startswith("socks") and is_loopback(host_name(proxy))


def _path(name: str, *rest: str) -> str:
    if not name.strip(".") or "/" in name:
        raise InputError(
            f"There is no study named '{name}' on a server, where names hold no slash and not just dots."
        )
    return "/".join(["/studies", quote(name, safe="", errors="replace"), *rest])


@contextlib.contextmanager
def _archive(files: list[Path], root: Path, limit: int) -> Iterator[IO[bytes]]:
    """A tar file of them, in a fixed order, with links followed."""
    size = 0
    try:
        with tempfile.TemporaryFile() as packed:
            with tarfile.open(
                fileobj=packed, mode="w", dereference=True, format=tarfile.GNU_FORMAT
            ) as archive:
                for file in sorted(files, key=lambda one: one.parts):
                    if (size := size + file.stat().st_size + tarfile.BLOCKSIZE) > limit:
                        raise InputError(too_large(size, limit).replace(" is ", " is at least ", 1))
                    archive.add(file, file.relative_to(root), recursive=False)
            packed.seek(0)
            yield packed
    except OSError as error:
        raise InputError(f"Cannot send {error.filename or 'the data'}: {error.strerror}.") from None
