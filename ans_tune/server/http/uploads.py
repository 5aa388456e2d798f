"""Unpacks what a user has sent. Only plain files come out, and all of them inside the given folder."""

import hashlib
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ans_tune.errors import InputError
from ans_tune.server.http.limits import megabytes
from ans_tune.sources.images import is_image
from ans_tune.tables.files.unpacked_size import unpacked_size

_CHUNK_BYTES = 2**20
_DEEPEST = 100


class TooLargeError(InputError):
    pass


class Upload(NamedTuple):
    """It may hold at most `most_bytes`, once all that is compressed in it is unpacked."""

    name: str
    content: IO[bytes]
    most_bytes: int


class Unpacked(NamedTuple):
    """`data` is relative to the folder. `digest` is of the files' names and bytes, and not of their dates.

    `size` is what the `files` take once they are decompressed too.
    """

    data: Path
    digest: str
    files: list[Path]
    size: int


def unpack(upload: Upload, folder: Path) -> Unpacked:
    """X.tar holds the file or folder X, or else that folder's contents. Any other upload is the data themselves."""
    name, digest = PurePosixPath(upload.name.replace("\\", "/")).name, hashlib.sha256()
    files, size = [], 0
    try:
        folder.mkdir(exist_ok=True)
        for path, content in _members(upload.content) if name.endswith(".tar") else [(name, upload.content)]:
            files.append(target := folder / _inside(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as file:
                while chunk := content.read(_CHUNK_BYTES):
                    file.write(chunk)
                    digest.update(chunk)
                digest.update(repr((path, file.tell())).encode())
            if (size := size + unpacked_size(target, upload.most_bytes - size)) > upload.most_bytes:
                raise _too_large(f"{name.removesuffix('.tar')!r:.100}", upload.most_bytes)
        data = _inside(name.removesuffix(".tar") or name)
        return Unpacked(data if (folder / data).exists() else Path(), digest.hexdigest(), files, size)
    except FileExistsError as error:
        raise InputError(f"Two files are named {Path(error.filename).name!r:.100}. Rename one.") from None
    except (tarfile.TarError, OSError, ValueError) as error:
        cause = (
            "it is damaged or compressed"
            if isinstance(error, tarfile.TarError)
            else getattr(error, "strerror", error)
        )
        raise InputError(f"Cannot unpack the upload {name!r:.100}: {cause}.") from None


def unpack_together(uploads: list[Upload], folder: Path) -> Unpacked:
    """One upload of any kind, or several images, which make the folder itself the data."""
    if not uploads:
        raise InputError("The form holds no file. Send one, as with `curl -F data=@rows.csv`.")
    if len(uploads) == 1:
        return unpack(uploads[0], folder)
    files, size = [], 0
    for upload in uploads:
        own = unpack(upload, folder)
        if not is_image(folder / own.data):
            raise InputError(f"Only images can be sent together. Send {upload.name!r:.100} by itself.")
        files += own.files
        if (size := size + own.size) > upload.most_bytes:
            raise _too_large("the form", upload.most_bytes)
    return Unpacked(Path(), "", files, size)


def _too_large(what: str, most_bytes: int) -> TooLargeError:
    return TooLargeError(
        f"Unpacked, {what} is larger than the {megabytes(most_bytes)} that the server takes. Send a part of it, or "
        "have the server's operator raise --max-upload."
    )


def _members(content: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    """A compressed or sparse archive is not read, since it could fill the disk before its size is known."""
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
