"""How a worker's process ended. Ray discards its exit status, so the process notes it beside Ray's logs."""

import faulthandler
import os
from pathlib import Path
from typing import Any, NoReturn

import ray
from ray._private import state, worker
from ray.exceptions import RayActorError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_READING_SECONDS = 10
_EXIT, _FAULT = "exit code ", "Fatal Python error: "
# In the words of `faulthandler`, whose spelling of the last varies with Python's version.
_SIGNALS = {
    "Segmentation fault": "SIGSEGV",
    "Aborted": "SIGABRT",
    "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL",
    "Floating": "SIGFPE",
}


def keep_exit_note(path: Path) -> None:
    """From now on, this process writes there as it ends by `os._exit` or by a fatal signal."""
    note, pid, leave = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), os.getpid(), os._exit

    def noting(status: int) -> NoReturn:
        try:
            if os.getpid() == pid:
                os.write(note, f"{_EXIT}{status & 255}\n".encode())
        finally:
            leave(status)

    os._exit = noting
    faulthandler.enable(note, all_threads=False)
    os.register_at_fork(after_in_child=faulthandler.disable)


def note_path(actor_id: str) -> Path:
    """On the node of the process that asks."""
    node: Any = worker.global_worker.node
    return Path(node.get_logs_dir_path(), f"ans-tune-worker-{actor_id}.exit")


def cause_of_death(error: RayActorError) -> str:
    note = _fetch(error.actor_id) if error.actor_id else None
    return "its worker died" if note is None else f"its worker died {describe(note)}"


def describe(note: str) -> str:
    line = note.partition("\n")[0]
    if line.startswith(_EXIT):
        return f"with {line}"
    for words, name in _SIGNALS.items():
        if line.startswith(_FAULT + words):
            return f"by signal {name} ({line.removeprefix(_FAULT).lower()})"
    return "at once, probably by signal SIGKILL, which a machine sends when its memory runs out"


def _fetch(actor_id: str) -> str | None:
    """None if the worker never came up, or its node is gone too."""
    if (note := _read(actor_id)) is not None:
        return note
    try:
        node = NodeAffinitySchedulingStrategy(state.actors(actor_id)["Address"]["NodeID"], soft=False)
        reading = ray.remote(_read).options(num_cpus=0, max_retries=0, scheduling_strategy=node)
        return ray.get(reading.remote(actor_id), timeout=_READING_SECONDS)
    except (RayError, KeyError, ValueError):
        return None


def _read(actor_id: str) -> str | None:
    try:
        return note_path(actor_id).read_text(errors="replace")
    except OSError:
        return None
