"""Asks the nodes whether torch can use their GPUs. Ray counts all that NVIDIA's driver lists."""

import os
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ans_tune.cluster.worker_variables import variables_to_send

_PATIENCE_SECONDS = 60


class GpuProbe:
    """The nodes start on it at once, so that the driver can do other work before it needs the answer."""

    def __init__(self) -> None:
        # It reserves nothing, since other studies may hold every GPU. Its process ends, and so frees the GPU's memory.
        task = ray.remote(
            num_cpus=0, max_calls=1, max_retries=0, runtime_env={"env_vars": variables_to_send()}
        )
        probe: Any = task(_fault_of_this_node)
        self._answers = [
            probe.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            ).remote()
            for node in ray.nodes()
            if node["Alive"] and node["Resources"].get("GPU")
        ]

    def fault(self) -> str | None:
        """Why torch can use no GPU of any node. None if it can use one, or a node has not said."""
        fault = None
        for answer in self._answers:
            try:
                fault = ray.get(answer, timeout=_PATIENCE_SECONDS)
            except RayError:
                fault = None
            if not fault:
                break
        return fault


def _fault_of_this_node() -> str | None:
    import torch

    from ans_tune.training.failures import gpu_fault

    if os.environ.get("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0").lower() in ("1", "true"):
        return None  # Ray has hidden the GPUs from this process.
    fault = None
    for index in range(max(1, torch.cuda.device_count())):
        if not (fault := gpu_fault(torch.device("cuda", index))):
            break
    return fault
