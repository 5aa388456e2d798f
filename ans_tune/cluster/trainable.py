"""A worker, as Ray Tune sees it. One Tune trial runs one job."""

import importlib
from typing import Any, Generic, Self, TypeVar

import ray
from ray import tune

T = TypeVar("T")

_REPORT_SECONDS = 1.0


class Parcel(Generic[T]):
    """Hides its content from Tune, which copies, prints and keeps every configuration and result."""

    def __init__(self, content: T) -> None:
        self.content: T | None = content

    def take(self) -> T:
        content, self.content = self.content, None
        assert content is not None
        return content

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __repr__(self) -> str:
        return "Parcel"


class Worker(tune.Trainable):
    """torch is imported in the methods, so that the driver, which imports this class, need not."""

    def setup(self, config: dict[str, Any]) -> None:
        importlib.import_module("ans_tune.cluster.preload")
        import torch

        from ans_tune.training.device import DeviceData

        # One worker has one core. On a GPU, the core only launches graphs.
        torch.set_num_threads(1)
        self._notices = []
        on_gpu = config["on_gpu"] and torch.cuda.is_available()
        if config["on_gpu"] and not on_gpu:
            self._notices.append("A node declares a GPU that torch cannot use. Its worker trains on the CPU.")
        # The arrays stay in the node's object store, where all its workers share one copy.
        self._data = DeviceData(ray.get(config["data"].take()), torch.device("cuda" if on_gpu else "cpu"))
        self._start(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._job.cancel()
        self._start(new_config)
        return True

    def step(self) -> dict[str, Any]:
        report = self._job.collect(_REPORT_SECONDS)
        report.notices += self._notices
        self._notices = []
        return {"report": Parcel(report)}

    def cleanup(self) -> None:
        self._job.cancel()

    def _start(self, config: dict[str, Any]) -> None:
        from ans_tune.training.background import BackgroundJob

        self._job = BackgroundJob(ray.get(config["job"].take()), self._data)
