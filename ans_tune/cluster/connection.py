"""Starts a private Ray on loopback, or joins a cluster."""

import contextlib
import logging
import math
import os
import secrets
import socket
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import ray
from ray._private import node, ray_constants, services, utils, worker
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError

from ans_tune.cluster.gpu_probe import GpuProbe
from ans_tune.cluster.ray_internals import replaced
from ans_tune.cluster.resources import usable_cores
from ans_tune.cluster.scratch import Scratch, scratch_folder
from ans_tune.cluster.startup.forks import CAN_FORK, expect_no_workers, fork_server
from ans_tune.cluster.startup.raylet import lean_raylet
from ans_tune.cluster.worker_variables import (
    DRIVER_SETTINGS,
    inherited_by_workers,
    private_ray_settings,
    worker_variables,
)
from ans_tune.environment import with_variables
from ans_tune.errors import AnsTuneError, InputError, first_line
from ans_tune.secret_variables import secrets_hidden

_PROBE_SECONDS = 4
# A head speaks gRPC, and so answers HTTP/2's greeting with a SETTINGS frame.
_HTTP2_GREETING, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"
_MOST_PRELOADED_WORKERS = 8
# `ray.init` would wait for the workers that it starts ahead.
_ON_DEMAND = {"enable_worker_prestart": False, "prestart_worker_first_driver": False}
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}


@contextlib.contextmanager
def connected(
    address: str | None,
    cores: int | None,
    variables: dict[str, str] | None = None,
    *,
    for_others: bool = False,
) -> Iterator[bool]:
    """Yields whether the connection is ours. A program that has called `ray.init` itself keeps its own.

    A private Ray has so many `cores`, and starts its workers with the `variables`. One that is `for_others`
    prepares no workers, since a driver that joins it cannot use those.
    """
    if address or ray.is_initialized():
        expect_no_workers()
    if ray.is_initialized():
        yield False
        return
    with (
        # Tune's are set before Ray has threads that read the environment.
        with_variables(DRIVER_SETTINGS),
        warnings.catch_warnings(),
        # Ray would print its guesses about a dead worker on standard output, among the command's results.
        replaced(worker, "print_to_stdstream", _log_rays_message),
        contextlib.ExitStack() as private,
    ):
        warnings.filterwarnings("ignore", module=r"ray(\.|$)")
        try:
            with (
                # Ray would record the command line, and hand the environment on. Either may hold a password.
                replaced(utils, "get_entrypoint_name", lambda: "ans-tune"),
                secrets_hidden(),
                replaced(utils, "set_sigterm_handler", lambda _: None),
            ):
                if address:
                    _join(address)
                else:
                    private.enter_context(inherited_by_workers())
                    _embed(cores, variables or {}, private, for_others)
            yield True
        finally:
            ray.shutdown()
            AuthenticationTokenLoader.instance().reset_cache()  # The next Ray has another token.


@contextlib.contextmanager
def shared_cluster(address: str | None, cores: int | None) -> Iterator[tuple[str, float]]:
    """Yields an address that child processes can join, and the most workers that there can ever be.

    The address is the given one, once it has been tried, or a private Ray's.
    """
    with contextlib.ExitStack() as connection:
        connection.enter_context(connected(address, cores, for_others=True))
        found = ray.get_runtime_context().gcs_address
        resources = ray.cluster_resources()
        if address:  # Ray would end this process along with that cluster's head.
            connection.close()
            most = math.inf
        else:
            most = resources["GPU" if resources.get("GPU") and not GpuProbe().fault() else "CPU"]
        yield address or found, min(most, cores or most)


def _log_rays_message(message: dict[str, Any], ignore_prefix: bool) -> None:
    logging.getLogger(__name__).warning("Ray: %s", " ".join(message["lines"]))


def _embed(
    cores: int | None, variables: dict[str, str], until_shutdown: contextlib.ExitStack, for_others: bool
) -> None:
    os.environ |= private_ray_settings()
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    if not cores and usable_cores() < (os.cpu_count() or 1):  # Ray heeds only a container's limits.
        cores = min(usable_cores(), int(utils.get_num_cpus()))
    # It is closed after the folder, whose janitor ends the forks that are left.
    forks = until_shutdown.enter_context(contextlib.ExitStack())
    scratch = until_shutdown.enter_context(scratch_folder())
    forks_at = scratch.path / "forks" if CAN_FORK and not for_others else None
    with contextlib.ExitStack() as patches:
        patches.enter_context(with_variables(worker_variables() | variables | {"TMPDIR": str(scratch.path)}))
        patches.enter_context(replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # The API server queries cloud metadata addresses even with the dashboard and usage statistics off.
        # The monitors serve an autoscaler and log streaming. None is needed, and `ray.init` has no switch.
        for starter in ("start_api_server", "start_monitor", "start_log_monitor"):
            patches.enter_context(replaced(node.Node, starter, lambda *_, **__: None))
        if CAN_FORK:
            patches.enter_context(lean_raylet(forks_at, until_shutdown))
        patches.enter_context(_explaining_a_failed_start(scratch))
        if forks_at:
            server = forks.enter_context(contextlib.closing(fork_server()))
            scratch.end_with_it([server.pid])
            server.listen(forks_at)
        ray.init(
            address="local",
            num_cpus=cores,
            num_gpus=0 if sys.platform == "darwin" else None,  # Ray counts Apple's GPU, and we train on CUDA.
            include_dashboard=False,
            # Ray lets every user write in its folder, so that must lie inside one which they cannot enter.
            _temp_dir=str(scratch.path / "ray"),
            _system_config=_ON_DEMAND if CAN_FORK or for_others else _preloading(cores or usable_cores()),
            **_QUIET,
        )
    scratch.end_with_it(_agents())


def _preloading(cores: int) -> dict[str, Any]:
    """Workers that start with Ray import torch while the driver is still busy with its own imports."""
    # Without the soft limit, Ray ends them as idle the moment that Tune reserves their cores.
    settings = {"preload_python_modules": ["ans_tune.cluster.preload"], "num_workers_soft_limit": cores}
    return settings if cores <= _MOST_PRELOADED_WORKERS else {}


@contextlib.contextmanager
def _explaining_a_failed_start(scratch: Scratch) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Ray's time-out is a bare Exception.
        scratch.check_room()
        raise AnsTuneError(
            f"Ray could not start on this machine ({first_line(error)}). That happens when its cores, memory or "
            "temporary folder are used up. Nothing was trained. Run the command again once there is room."
        ) from None


def _agents() -> list[int]:
    """With the raylet. It dies with the driver, but its children would go on calling the dead head for a minute."""
    head: Any = worker.global_worker.node
    (raylet,) = head.all_processes[ray_constants.PROCESS_TYPE_RAYLET]
    return [raylet.process.pid, *(child.pid for child in psutil.Process(raylet.process.pid).children())]


def _join(address: str) -> None:
    if "://" in address:
        raise InputError(
            "--address takes HOST:PORT or auto. The driver must run on a node of the cluster, so ray:// and "
            "http:// cannot work: log in to a node, or use `ray job submit`."
        )
    _probe(address)
    try:
        ray.init(address=address, runtime_env={"py_modules": [str(Path(__file__).parents[1])]}, **_QUIET)
    except AuthenticationError:
        raise InputError(
            f"The Ray cluster at {address} refused the token. Set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to "
            "the token that the cluster was started with."
        ) from None
    except (ConnectionError, RuntimeError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].partition(" Last connection")[0]
        raise InputError(f"Cannot join the Ray cluster at {address}: {cause}") from None


def _probe(address: str) -> None:
    """Ray would retry a dead or wrong address for minutes."""
    try:
        found = services.canonicalize_bootstrap_address(address) if address == "auto" else address
        host, _, port = (found or "").rpartition(":")
        with socket.create_connection((host.strip("[]"), int(port)), _PROBE_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0") in ("0", "false"):
                connection.sendall(_HTTP2_GREETING)
                if connection.recv(9)[3:4] != _HTTP2_SETTINGS:
                    raise ConnectionError(0, "something else listens there")
    except (OSError, ValueError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or (
            "no answer" if isinstance(error, TimeoutError) else "not found"
        )
        raise InputError(
            f"Cannot reach a Ray cluster at {address} ({cause}). Give the HOST:PORT that `ray start --head` "
            "printed, or leave --address out to run on this machine."
        ) from None
