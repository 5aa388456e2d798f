"""What an exception in training means for the job and for the worker."""

import errno

import torch

from ans_tune.errors import first_line
from ans_tune.jobs import OUT_OF_MEMORY

# cuBLAS and cuDNN allocate outside torch's allocator, and report a full device in words of their own.
_NO_MEMORY = (
    "can't allocate memory",
    "out of memory",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "CUBLAS_STATUS_NOT_INITIALIZED",
    "CUDNN_STATUS_ALLOC_FAILED",
    "CUDNN_STATUS_NOT_INITIALIZED",
    "ALLOCATION_FAILED",
    "Unable to find a valid cuDNN algorithm",
    "unable to find an engine to execute this computation",
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, RuntimeError) and any(words in str(error) for words in _NO_MEMORY)


def describe_failure(error: BaseException) -> str:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return OUT_OF_MEMORY
    # A broken installation gives some of the libraries' words too, so they are passed on.
    return f"{OUT_OF_MEMORY} ({first_line(error)})" if is_out_of_memory(error) else first_line(error)


def is_usable(device: torch.device) -> bool:
    """After a failed assertion or an illegal access on a GPU, every later call of this process fails too."""
    try:
        if device.type == "cuda":
            torch.cuda.synchronize()
            torch.zeros(1, device=device).item()
    except RuntimeError as error:
        return is_out_of_memory(error)
    return True


def gpu_fault(device: torch.device) -> str | None:
    """Why torch cannot compute on this GPU, if it cannot. Only a kernel shows that a card is too old for it."""
    if not torch.cuda.is_available():
        return "torch finds no CUDA device" if torch.version.cuda else "this torch is built without CUDA"
    try:
        torch.ones(1, device=device).add_(1).item()
    except Exception as error:
        is_taken = is_out_of_memory(error) or "busy or unavailable" in str(error)
        return None if is_taken else first_line(error)
    return None
