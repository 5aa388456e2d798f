"""A worker, as Ray Tune sees it. One Tune trial runs one job."""

import importlib
import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import ray
from ray import tune

from ans_tune.cluster.exit_note import keep_exit_note, note_path
from ans_tune.cluster.resources import Resources
from ans_tune.errors import WorkerSetupError, first_line
from ans_tune.jobs import Trainer, Work
from ans_tune.secret_variables import remove_secrets

if TYPE_CHECKING:
    import torch

    from ans_tune.sources.dataset import Dataset
    from ans_tune.training.background import BackgroundJob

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


class RetiredError(Exception):
    """Tune ends a worker whose step raises, and would give any other its next job."""


class Worker(tune.Trainable):
    """torch is imported in the methods, so that the driver, which imports this class, need not."""

    def setup(self, config: dict[str, Any]) -> None:
        """Starts no job: while a worker comes up, Tune may give its job to another."""
        self._config = config
        self._job: BackgroundJob | None = None
        self._notices: list[str] = []
        self._failure: Exception | None = None
        try:
            self._load(config)
        except Exception as error:
            # Raised here, it would reach the driver only as a dead worker.
            self._failure = WorkerSetupError(first_line(error))

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._config = new_config
        # This job is ours for good. Starting now overlaps it with the driver's drawing of the next trials.
        self._job = None if self._failure else self._start()
        return True

    def step(self) -> dict[str, Any]:
        if self._failure:
            raise self._failure
        self._job = self._job or self._start()
        report = self._job.collect(_REPORT_SECONDS)
        report.notices += self._notices
        self._notices = []
        self._failure = RetiredError() if report.retires else None
        return {"report": Parcel(report)}

    def answer(self, is_pruned: bool) -> None:
        """The driver calls this between two steps, for the trial that waits at a rung."""
        assert self._job
        self._job.answer(is_pruned)

    def cleanup(self) -> None:
        if self._job:
            self._job.cancel()

    def _load(self, config: dict[str, Any]) -> None:
        resources: Resources = config["resources"]
        if actor_id := ray.is_initialized() and ray.get_runtime_context().get_actor_id():
            keep_exit_note(note_path(actor_id))
        remove_secrets()  # A node that the user has started may have its own.
        # Tune would move each job to a temporary folder.
        os.environ["RAY_CHDIR_TO_TRIAL_DIR"] = "0"
        if not resources.gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray shows every GPU to a worker that has reserved none.
        importlib.import_module("ans_tune.cluster.preload")
        import torch

        from ans_tune.training.failures import gpu_fault

        os.environ.update(resources.variables)
        torch.set_num_threads(resources.threads)
        fault = bool(resources.gpus) and gpu_fault(torch.device("cuda"))
        if fault:
            self._notices.append(
                f"A node declares a GPU that torch cannot use ({fault}). Its worker trains on the CPU."
            )
        on_gpu = bool(resources.gpus) and not fault
        # The arrays stay in the node's object store, where all its workers share one copy.
        self._trainer = trainer_for(ray.get(config["data"].take()), torch.device("cuda" if on_gpu else "cpu"))

    def _start(self) -> "BackgroundJob":
        from ans_tune.training.background import BackgroundJob

        return BackgroundJob(ray.get(self._config["job"].take()), self._trainer)


def trainer_for(work: Work, device: "torch.device") -> Trainer:
    trainer: Trainer = resolve_name(work.trainer)(work.content, device)
    return trainer


def built_in_trainer(dataset: "Dataset", device: "torch.device") -> Trainer:
    from ans_tune.classical.trainer import FamilyTrainer
    from ans_tune.training.background import EngineTrainer
    from ans_tune.training.device import DeviceData

    return FamilyTrainer(dataset, EngineTrainer(DeviceData(dataset, device)))
