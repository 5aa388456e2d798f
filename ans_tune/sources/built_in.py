"""The data sets that a study can name. All but digits live in a cache with torchvision's layout."""

import contextlib
import http.client
import importlib.util
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ans_tune.errors import InputError
from ans_tune.sources.cache import cache_folder
from ans_tune.sources.dataset import Split
from ans_tune.sources.idx import read_idx_folder

_TORCHVISION_CLASSES = {
    "mnist": "MNIST",
    "fashion-mnist": "FashionMNIST",
    "cifar10": "CIFAR10",
    "cifar100": "CIFAR100",
}
_DOWNLOAD_ERRORS = (OSError, RuntimeError, http.client.HTTPException)
_SILENCE_SECONDS = 20


def read_built_in(name: str) -> dict[str, Split]:
    if name == "digits":
        return {"train": _read_digits()}
    read = _read_cifar if name.startswith("cifar") else _read_mnist
    return read(_TORCHVISION_CLASSES[name], cache_folder())


def _read_digits() -> Split:
    # Importing scikit-learn for this one file would add two seconds to every start.
    package = importlib.util.find_spec("sklearn")
    assert package and package.origin
    table = np.loadtxt(Path(package.origin).parent / "datasets/data/digits.csv.gz", np.uint8, delimiter=",")
    return Split(table[:, :-1].reshape(-1, 1, 8, 8), table[:, -1].astype(np.int64))


def _read_mnist(title: str, root: Path) -> dict[str, Split]:
    folder = root / title / "raw"
    with contextlib.suppress(InputError):
        if "test" in (splits := read_idx_folder(folder)):
            return splits

    from torchvision import datasets

    source = getattr(datasets, title)
    try:
        with _only_downloader(root, title):
            for file, checksum in source.resources:
                _fetch([mirror + file for mirror in source.mirrors], folder, checksum)
    except _DOWNLOAD_ERRORS as error:
        files = [file for file, _ in source.resources]
        raise _missing(title, error, f"{', '.join(files)} from {source.mirrors[0]}", folder) from None
    return read_idx_folder(folder)


def _fetch(urls: list[str], folder: Path, checksum: str) -> None:
    """Download from the first mirror that works. A file that is there, and whole, is left alone."""
    from torchvision.datasets.utils import download_url

    for url in urls[:-1]:
        with contextlib.suppress(*_DOWNLOAD_ERRORS):
            return download_url(url, folder, md5=checksum)
    return download_url(urls[-1], folder, md5=checksum)


def _read_cifar(title: str, root: Path) -> dict[str, Split]:
    from torchvision import datasets

    source = getattr(datasets, title)
    with contextlib.suppress(RuntimeError):
        return _unpickle_cifar(source, root)
    try:
        with _only_downloader(root, title):
            # Whoever held the lock may have done the work, and unpacking again would disturb its readers.
            with contextlib.suppress(RuntimeError):
                return _unpickle_cifar(source, root)
            _fetch([source.url], root, source.tgz_md5)
            datasets.utils.extract_archive(root / source.filename, root)
            return _unpickle_cifar(source, root)
    except _DOWNLOAD_ERRORS as error:
        raise _missing(title, error, source.url, root) from None


def _unpickle_cifar(source: Any, root: Path) -> dict[str, Split]:
    """torchvision opens these pickles only if they have the published checksums, or raises RuntimeError."""
    parts = {"train": source(root, train=True), "test": source(root, train=False)}
    return {
        name: Split(part.data.transpose(0, 3, 1, 2), np.asarray(part.targets, np.int64))
        for name, part in parts.items()
    }


@contextlib.contextmanager
def _only_downloader(root: Path, title: str) -> Iterator[None]:
    """Other processes that want the same files wait here, and then find them in place."""
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / f".{title}.lock"), contextlib.redirect_stdout(sys.stderr):
        timeout = socket.getdefaulttimeout()
        socket.setdefaulttimeout(_SILENCE_SECONDS)
        try:
            yield
        finally:
            socket.setdefaulttimeout(timeout)


def _missing(title: str, error: Exception, what: str, folder: Path) -> InputError:
    return InputError(
        f"{title} is missing or incomplete, and could not be downloaded ({error}).\n"
        f"Fetch {what} and put that in {folder}, or set ANS_TUNE_DATA to a torchvision folder that has it."
    )
