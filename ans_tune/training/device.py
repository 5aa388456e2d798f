"""Where and in what precision a worker computes, and the data as it holds them."""

import functools
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from ans_tune.models.table_layout import TableLayout
from ans_tune.sources.dataset import Dataset
from ans_tune.training.failures import gpu_fault
from ans_tune.training.folds import Folds

_DATA_SHARE_OF_MEMORY = 0.4
_FREE_SHARE_OF_AN_IDLE_GPU = 0.8


@dataclass(frozen=True)
class Arithmetic:
    device: torch.device
    dtype: torch.dtype
    bfloat16: bool

    @classmethod
    def choose(cls, device: torch.device, precision: str, *, regresses: bool = False) -> "Arithmetic":
        """bfloat16 has under three digits. That is enough to choose a class, but not for a precise regression."""
        may_round = precision == "auto" and not regresses
        bfloat16 = may_round and device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        return cls(device, torch.float64 if precision == "float64" else torch.float32, bfloat16)

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def configure_kernels(self) -> None:
        """Set torch's switches for a GPU, which hold for the whole process."""
        exact = self.dtype == torch.float64  # It is chosen for exact repeats.
        torch.backends.cudnn.benchmark = not exact  # The fastest kernel may be another on each run.
        torch.backends.cudnn.allow_tf32 = self.bfloat16
        if exact:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        # A user's layer that has no deterministic kernel must still train. The strict mode is the user's own.
        lenient = torch.is_deterministic_algorithms_warn_only_enabled()
        if lenient != exact and lenient == torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(exact, warn_only=exact)
        # A recent torch has Triton kernels, which need a C compiler. Workers start without, but the driver trains too.
        if (native := getattr(torch.backends, "python_native", None)) and native.triton.enabled:
            native.triton.enabled = False

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self.device, dtype=self.dtype)

    def autocast(self) -> AbstractContextManager[Any]:
        if not self.bfloat16:
            return nullcontext()
        # Cached casts of the weights would go stale inside a CUDA graph.
        return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)


class DeviceData:
    """The training and validation rows, on the device if they fit and otherwise streamed from the host.

    `rows` are those of an epoch: all the training rows, one task's, or those that one fold trains on.
    """

    def __init__(self, dataset: Dataset, device: torch.device, resident: bool | None = None) -> None:
        self.device = device
        self.shape, self.classes, self.tasks = dataset.shape, dataset.classes, dataset.tasks
        self.dataset = dataset
        self.folds = None if dataset.folds is None else Folds(dataset.folds, device)
        self.fold_count = dataset.fold_count or 1
        self.rows = self.folds.rows if self.folds else dataset.train.rows // self.tasks
        size = dataset.train.inputs.nbytes + (0 if self.folds else dataset.validation.inputs.nbytes)
        self.resident = _fits(size, device) if resident is None else resident
        home = device if self.resident else torch.device("cpu")
        self.inputs, self.labels = (_share(array).to(home) for array in dataset.train)
        # A regressor trains on standardised targets, and is scored in their own units.
        self.target_mean, self.target_std = dataset.target_mean, dataset.target_std
        if not self.classes:
            self.labels = (self.labels - self.target_mean) / self.target_std
        self.validation_inputs = self.inputs if self.folds else _share(dataset.validation.inputs).to(home)
        self.validation_labels = _share(dataset.validation.labels).to(home)
        self.weights = _share(dataset.weights["train"]).to(home) if dataset.weights else None
        self.validation_weights = _share(dataset.weights["validation"]) if dataset.weights else None
        per_channel = (-1, *[1] * (len(self.shape) - 1))
        statistics = torch.stack([_share(dataset.mean), 1 / _share(dataset.std)]).view(2, *per_channel)
        self._statistics = {
            dtype: statistics.to(device, dtype).unbind() for dtype in (torch.float32, torch.float64)
        }

    @functools.cached_property
    def table_layout(self) -> TableLayout:
        dataset = self.dataset
        return TableLayout.of(dataset.shape[0], dataset.layout).measured(
            dataset.train.inputs, dataset.mean, dataset.std
        )

    def held_out_batches(self, rows: int, folds: Sequence[int]) -> Iterator[tuple[Tensor, Tensor]]:
        """Inputs and labels, with a leading entry for each of `folds`, or without folds a single one."""
        inputs, labels = self.validation_inputs, self.validation_labels
        if not self.folds:
            return zip(inputs[None].split(rows, 1), labels[None].split(rows, 1), strict=True)
        held_out = self.folds.held_out[list(folds)].to(inputs.device)
        return ((inputs[batch], labels[batch]) for batch in held_out.split(rows, 1))

    def standardise(self, inputs: Tensor, dtype: torch.dtype) -> Tensor:
        mean, scale = self._statistics[dtype]
        return inputs.to(dtype, copy=True).sub_(mean).mul_(scale)


def driver_device(gpus_per_worker: float | None) -> torch.device:
    """Where the driver runs networks itself: on an idle GPU if the study may use one, and else on the CPU."""
    if gpus_per_worker != 0 and torch.cuda.is_available():
        # Workers and most other programs take the first GPUs first.
        for index in reversed(range(torch.cuda.device_count())):
            with suppress(
                RuntimeError
            ):  # A GPU that is full, or held exclusively, refuses even the question.
                free, total = torch.cuda.mem_get_info(index)
                device = torch.device("cuda", index)
                if free >= _FREE_SHARE_OF_AN_IDLE_GPU * total and not gpu_fault(device):
                    return device
    return torch.device("cpu")


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """An idle weight's moments decay into the denormal range, where many CPUs are far slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _fits(size: int, device: torch.device) -> bool:
    return device.type == "cpu" or size < _DATA_SHARE_OF_MEMORY * torch.cuda.mem_get_info(device)[0]


def _share(array: NDArray[Any]) -> Tensor:
    """A tensor on the array's own memory, which in Ray's object store is read-only and shared by a node."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)
