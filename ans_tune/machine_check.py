"""Checks this machine: its libraries, its folders, and each fast path on each device."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal

import psutil
import torch

from ans_tune.cluster.scratch import check_temp_folder
from ans_tune.errors import AnsTuneError, first_line
from ans_tune.scoring.threads import torch_threads
from ans_tune.store.database import check_sqlite
from ans_tune.training.fast.self_test import UnavailableError, self_tests

_PACKAGES = ("ans-tune", "torch", "ray", "optuna", "sqlalchemy", "numpy", "pandas", "pyarrow")


@dataclass(frozen=True)
class Check:
    """`device` is None for a check of the machine as a whole."""

    name: str
    device: str | None
    result: Literal["pass", "fail", "skipped"]
    detail: str


@dataclass(frozen=True)
class Diagnosis:
    """What `doctor` found. Each of `devices` has a `name`, a `description` and its `memory` in bytes."""

    versions: dict[str, str]
    devices: list[dict[str, str | int]]
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.result != "fail" for check in self.checks)


def diagnose() -> Diagnosis:
    versions = {"python": platform.python_version(), "system": platform.platform()}
    versions |= {name: version(name) for name in _PACKAGES}
    cores = f"{psutil.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}"
    devices: list[dict[str, str | int]] = [
        {"name": "cpu", "description": cores, "memory": psutil.virtual_memory().total}
    ]
    checks = [_check("SQLite", None, check_sqlite), _check("temp folder", None, check_temp_folder)]
    with torch_threads(1):  # As in a worker.
        checks += _device_checks(torch.device("cpu"))
        for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
            device = torch.device("cuda", index)
            checks.append(_check("device", str(device), lambda gpu=device: _describe_gpu(gpu, devices)))  # type: ignore[misc]
            if checks[-1].result == "pass":
                versions["cuda"] = str(torch.version.cuda)
                with torch.cuda.device(device):
                    checks += _device_checks(device)
    if len(devices) == 1:
        reason = "torch finds no CUDA device" if torch.version.cuda else "this torch is built without CUDA"
        checks.append(Check("GPU paths", "cuda", "skipped", reason))
    if torch.backends.mps.is_available():
        checks.append(Check("GPU paths", "mps", "skipped", "MPS is not offered; studies use all the cores"))
    return Diagnosis(versions, devices, checks)


def _describe_gpu(device: torch.device, devices: list[dict[str, str | int]]) -> str:
    free, total = torch.cuda.mem_get_info(device)
    devices.append({"name": str(device), "description": torch.cuda.get_device_name(device), "memory": total})
    return f"{free / 2**30:.1f} GiB free"


def _device_checks(device: torch.device) -> Iterator[Check]:
    return (_check(name, str(device), test) for name, test in self_tests(device))


def _check(name: str, device: str | None, test: Callable[[], str]) -> Check:
    try:
        return Check(name, device, "pass", test())
    except UnavailableError as error:
        return Check(name, device, "skipped", str(error))
    except Exception as error:
        return Check(
            name, device, "fail", str(error) if isinstance(error, AnsTuneError) else first_line(error)
        )
