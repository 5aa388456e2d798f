"""What one worker reserves, and how many such workers a node holds."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

from ans_tune.jobs import Work

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class Resources:
    """All of it is on one node, and the `processes` of a trial divide it. None leaves a count to its default."""

    gpus: float | None = None
    cores: int | None = None
    processes: int = 1

    @property
    def threads(self) -> int:
        return self.cores or self.processes

    @property
    def variables(self) -> dict[str, str]:
        """For a worker's environment. With one thread there are none, since that is Ray's default."""
        return _thread_variables(self.threads) if self.threads > 1 else {}

    @property
    def bundle(self) -> dict[str, float]:
        """For a placement group. Beside a GPU, a core only launches kernels, so none is reserved unless asked for."""
        cores = self.cores if self.gpus else self.threads
        return {name: float(amount) for name, amount in (("GPU", self.gpus), ("CPU", cores)) if amount}

    def workers_on(self, node: Mapping[str, float]) -> int:
        def fit(devices: int, amount: float) -> int:
            # A share comes from one GPU, so what is left over on each is of no use.
            return devices * math.floor(1 / amount + 1e-9) if amount < 1 else int(devices // amount)

        return min(fit(math.floor(node.get(name, 0)), amount) for name, amount in self.bundle.items())

    def divided(self, work: Work) -> Work:
        """The work as this worker runs it: by itself, or in ranks that each get their part of the threads."""
        if self.processes == 1:
            return work
        variables = _thread_variables(max(1, self.threads // self.processes))
        return Work("ans_tune.ranks.trainer:RanksTrainer", (work.content, self.processes, variables))


def usable_cores() -> int:
    """Those that this process may run on, which Slurm and `taskset` limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _thread_variables(threads: int) -> dict[str, str]:
    return dict.fromkeys(_THREAD_VARIABLES, str(threads))
