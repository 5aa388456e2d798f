"""Which files a study reads at a path. Only those are sent to a server."""

from pathlib import Path

from ans_tune.errors import InputError
from ans_tune.sources.idx import idx_files
from ans_tune.sources.reading import is_idx_folder, read_source, tables_at
from ans_tune.tables.files.file_kinds import listing_of_test_rows


def files_read(path: Path, split: int | None = None) -> list[Path]:
    """Links are followed, as the readers follow them. `split` is a study's `data.split`."""
    if tables := tables_at(path):
        listing = listing_of_test_rows(path)
        files = [*tables.values(), *([listing] if split is not None and listing.is_file() else [])]
    elif is_idx_folder(path):
        files = list(idx_files(path).values())
    elif path.is_dir():
        files = _images(path)
    else:
        files = [path] if path.suffix.lower() == ".npz" else []
    if not files:
        read_source(None, str(path))  # It says what is wrong with such data.
        raise InputError(f"{path} holds no file that a study reads.")
    return files


def _images(folder: Path) -> list[Path]:
    from ans_tune.sources.images import training_files
    from ans_tune.sources.pixels import opened

    files = training_files(folder)
    for file in files:
        # A link with an image's name may lead to anything.
        if file.is_symlink() and file.resolve().suffix.lower() != file.suffix.lower():
            with opened(file):
                pass
    return files
