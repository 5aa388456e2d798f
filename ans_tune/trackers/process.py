"""A tracker's own process, which can be ended when it hangs, and shares no library state with the user's code.

It reads a run from each line of its input. It answers with lines of JSON: `["working", ""]` any number of times,
and then `["done", PLACE]` or `["failed", CAUSE]`. It ends with its input, and so with the driver.
"""

import contextlib
import json
import os
import queue
import re
import sys
import threading
from pkgutil import resolve_name
from typing import NoReturn
from urllib.parse import unquote

import psutil

from ans_tune.trackers.tracker import Run, Tracker

_SECRET_NAME = re.compile(r"TOKEN|PASSWORD|SECRET|KEY")


def cause_of(error: BaseException) -> str:
    """The first line of a library's message, with no URL and nothing that the environment holds as a secret."""
    secrets = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    for value in os.environ.values():
        for password in re.findall(r"://[^:@]*:(.+)@", value):
            # A library that misreads the URL may show a piece of the password as the host or the port.
            secrets += [password, unquote(password), *re.split(r"[/@:?#]", password)]
    text = re.sub(r"\w[\w+]*://\S+", "its address", str(error))
    for secret in sorted((secret for secret in secrets if len(secret) > 2), key=len, reverse=True):
        text = text.replace(secret, "***")
    origin: BaseException | None = error
    while origin and not (isinstance(origin, OSError) and origin.strerror):
        origin = origin.__cause__ or origin.__context__
    if isinstance(origin, OSError):
        return str(origin.strerror)
    return f"{type(error).__name__}: {text}".strip().splitlines()[0][:300].rstrip(".")


def _end() -> NoReturn:
    for helper in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            helper.kill()
    os._exit(0)


def _listen(lines: "queue.SimpleQueue[bytes]") -> None:
    for line in sys.stdin.buffer:
        lines.put(line)
    _end()


def _main(kind: str, uid: str, study: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The libraries print.

    def answer(word: str = "working", text: str = "") -> None:
        print(json.dumps([word, text]), file=answers, flush=True)

    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[lines]).start()
    tracker: Tracker | None = None
    while True:
        run = Run(**json.loads(lines.get()))
        try:
            tracker = tracker or resolve_name(kind)(study, uid, answer)
            assert tracker
            tracker.write(run)
            answer("done", tracker.place)
        except Exception as error:
            tracker = None
            answer("failed", cause_of(error))


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    finally:
        _end()
