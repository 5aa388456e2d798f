"""Unpacks what a user has sent. Only plain files come out, and all of them inside the given folder."""

import hashlib
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ans_tune.errors import InputError

_CHUNK_BYTES = 2**20
_DEEPEST = 100


class Upload(NamedTuple):
    name: str
    content: IO[bytes]


class Unpacked(NamedTuple):
    """`data` is relative to the folder. `digest` is of the files' names and bytes, and not of their dates."""

    data: Path
    digest: str


def unpack(upload: Upload, folder: Path) -> Unpacked:
    """X.tar holds the file or folder X, or else that folder's contents. Any other upload is the data themselves."""
    name, digest = PurePosixPath(upload.name.replace("\\", "/")).name, hashlib.sha256()
    try:
        folder.mkdir()
        for path, content in _members(upload.content) if name.endswith(".tar") else [(name, upload.content)]:
            target = folder / _inside(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as file:
                while chunk := content.read(_CHUNK_BYTES):
                    file.write(chunk)
                    digest.update(chunk)
                digest.update(repr((path, file.tell())).encode())
        data = _inside(name.removesuffix(".tar") or name)
        return Unpacked(data if (folder / data).exists() else Path(), digest.hexdigest())
    except (tarfile.TarError, OSError, ValueError) as error:
        cause = (
            "it is damaged or compressed"
            if isinstance(error, tarfile.TarError)
            else getattr(error, "strerror", error)
        )
        raise InputError(f"Cannot unpack the upload {name!r:.100}: {cause}.") from None


def _members(content: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    """Nothing compressed or sparse is read, so the limit on uploads also bounds what they unpack to."""
    with tarfile.open(fileobj=content, mode="r:") as archive:
        for member in (member for member in archive if not member.isdir()):
            if not member.isreg() or member.issparse() or not (file := archive.extractfile(member)):
                raise InputError(
                    f"{member.name!r:.100} in the upload is no plain file. Send what it stands for."
                )
            yield member.name, file


def _inside(name: str) -> Path:
    path = Path(name)
    if path.anchor or ".." in path.parts or not 0 < len(path.parts) <= _DEEPEST:
        raise InputError(
            f"{name!r:.100} is not allowed as a name in an upload. Give one inside its own folder."
        )
    return path
