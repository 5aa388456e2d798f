"""Changes the programs that a private Ray's raylet starts: its two agents, and its workers."""

import contextlib
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import list2cmdline
from typing import Any

from ray import _raylet
from ray._private import ray_constants, services, utils

from ans_tune.cluster.ray_internals import replaced

_DASHBOARD_AGENTS_PORTS = ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN")


@contextlib.contextmanager
def lean_raylet(forks_at: Path | None, until_shutdown: contextlib.ExitStack) -> Iterator[None]:
    """A raylet that starts meanwhile has no dashboard agent.

    With the address of a fork server, its workers come from there, and the agent for runtime environments starts only
    if a user's code asks for one.
    """
    start = services.start_ray_process

    def start_leanly(command: list[str], process_type: str, *others: Any, **keywords: Any) -> Any:
        if process_type == ray_constants.PROCESS_TYPE_RAYLET:
            flags = dict(word.split("=", 1) for word in command[1:] if "=" in word)
            changed = _without_dashboard_agent(flags)
            if forks_at:
                changed |= _with_forks(flags, forks_at) | _with_late_agent(flags, until_shutdown)
            words = (word.partition("=") for word in command)
            command = [name + equals + changed.get(name, value) for name, equals, value in words]
        return start(command, process_type, *others, **keywords)

    with (
        replaced(services, "start_ray_process", start_leanly),
        # It would import the dashboard's libraries, only to choose a flag for that agent.
        replaced(utils, "get_dashboard_dependency_error", ImportError),
    ):
        yield


def _without_dashboard_agent(flags: dict[str, str]) -> dict[str, str]:
    for port in _DASHBOARD_AGENTS_PORTS:
        _announce(flags, port, -1)  # As the agent of a Ray without the dashboard's libraries does.
    return {"--dashboard_agent_command": list2cmdline([sys.executable, *_script("idle_agent.py")])}


def _with_forks(flags: dict[str, str], address: Path) -> dict[str, str]:
    rays = list2cmdline([Path(services.RAY_PATH, "_private/workers/default_worker.py")])
    ours = list2cmdline([*_script("fork_client.py"), address])
    return {"--python_worker_command": flags["--python_worker_command"].replace(rays, f"{ours} {rays}")}


def _with_late_agent(flags: dict[str, str], until_shutdown: contextlib.ExitStack) -> dict[str, str]:
    # A socket that is bound and does not listen keeps the port from being given away, and lets the agent bind it.
    host = flags["--node_ip_address"]
    reserved = until_shutdown.enter_context(socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET))
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind((host, 0))
    port = reserved.getsockname()[1]
    _announce(flags, "RUNTIME_ENV_AGENT", port)
    ours = list2cmdline([sys.executable, *_script("idle_agent.py"), host, str(port)])
    rays = flags["--runtime_env_agent_command"]
    return {"--runtime_env_agent_command": f"{ours} {rays} --runtime-env-agent-port={port}"}


def _announce(flags: dict[str, str], name: str, port: int) -> None:
    """The raylet waits for a file with each of its agents' ports."""
    internals: Any = _raylet
    internals.persist_port(
        flags["--session_dir"], flags["--node_id"], getattr(internals, f"{name}_PORT_NAME"), port
    )


def _script(name: str) -> list[str]:
    return ["-S", "-P", str(Path(__file__).with_name(name))]
