"""A process that makes one call to the API for the server, so that its failure or its memory harms nothing else.

The call comes as a line of JSON on standard input, which keeps passwords off the command line. Further lines give
a driver its share of the workers. When that input closes the server has died, and so does this process.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import asdict, replace
from typing import Any

import ans_tune
from ans_tune.errors import AnsTuneError, Failure, Interrupted
from ans_tune.secret_variables import without_secrets
from ans_tune.server.queue.driver_calls import finish_auto
from ans_tune.server.queue.page_calls import PAGE_CALLS


class ProcessLostError(AnsTuneError):
    """The process ended without an answer."""


class ApiProcess:
    def __init__(self, call: str, arguments: dict[str, Any]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=without_secrets(opens_store=True),
            start_new_session=True,  # Ctrl-C is for the server, which then stops its drivers in order.
        )
        self.tell([call, arguments])

    def tell(self, message: Any) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(message).encode() + b"\n")

    def result(self) -> Any:
        """Waits for the process, and raises what the call raised."""
        assert self.process.stdout
        with self.process:
            answer = self.process.stdout.readline()
            self.process.wait()
        if not answer.endswith(b"\n"):
            raise ProcessLostError(
                f"Its process ended with status {self.process.returncode}. The server's log may say why."
            )
        outcome, value = json.loads(answer)
        if outcome != "done":
            raise Failure(*value).error()
        return value


def _listen() -> None:
    from ans_tune.cluster.share import SHARE

    # A file of its own: Python could not close `sys.stdin` at exit while this thread is reading it.
    for line in os.fdopen(0, "rb", buffering=0, closefd=False):
        SHARE.rank, SHARE.drivers = json.loads(line)
    os._exit(1)


def _check(study: dict[str, Any], trials: int | None, trains_here: bool) -> dict[str, Any]:
    from ans_tune.spec.reader import read_study
    from ans_tune.workloads.planning import check_study

    plan = check_study(read_study(study), trials, trains_here=trains_here)
    data = plan.data
    return {
        "budget": plan.trials,
        "task": data.task,
        "fingerprint": data.fingerprint,
        "notices": plan.notices,
        "plan": asdict(plan) | {"data": str(data)},
    }


def _check_auto(**arguments: Any) -> dict[str, Any]:
    from ans_tune.automl.run import checked_data
    from ans_tune.spec.auto_request import AutoRequest

    request = AutoRequest.read(**arguments)
    inputs, _ = checked_data(request, None)
    # An encoder that `auto` chooses may yet give way to another, once the workers' speed is known.
    notices = (inputs if request.study.data.encoder else replace(inputs, encoder=None)).notices()
    return {"budget": 0, "task": inputs.data.task, "fingerprint": None, "notices": notices}


ANSWERING: dict[str, Any] = {
    "check": _check,
    "check_auto": _check_auto,
    "finish_auto": finish_auto,
    **PAGE_CALLS,
}
"""The calls whose results come back. Any other is one of the API."""


def _main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a user's model prints goes to the log.
    call, arguments = json.loads(os.fdopen(0, "rb", buffering=0, closefd=False).readline())
    threading.Thread(target=_listen, daemon=True).start()
    try:
        result = (ANSWERING.get(call) or getattr(ans_tune, call))(**arguments)
        answer: Any = "done", result if call in ANSWERING else None
    except AnsTuneError as error:
        answer = "failed", Failure.of(error)
    except Interrupted as stop:
        sys.exit(128 + stop.signal)
    with answers:
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    _main()
