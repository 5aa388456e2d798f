"""Chooses the reader for a name or a path. Each is imported on demand, since pandas takes a second."""

import os
from dataclasses import replace
from pathlib import Path

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, about, suggest
from ans_tune.sources.built_in import read_built_in
from ans_tune.sources.dataset import BUILT_IN, UCI_FOLDERS
from ans_tune.sources.idx import read_idx_folder
from ans_tune.sources.regression_sets import read_synthetic, read_uci
from ans_tune.sources.source import SPLIT_NAMES, Source, by_split
from ans_tune.tables.files.file_kinds import PLAIN_SUFFIXES, SPELLED, table_suffix
from ans_tune.tables.reading_version import READING, rules_of


@about("data")
def read_source(
    name: str | None,
    path: str | None,
    target: str | None = None,
    task: Task | None = None,
    image_size: int | None = None,
    split: int | None = None,
    reading: int = READING,
    *,
    for_encoder: bool = False,
) -> Source:
    """`for_encoder` leaves a folder's images on disk, and `image_size` to the encoder."""
    place = Path(path or "")
    if split is not None and name not in UCI_FOLDERS and not is_table(place):
        raise InputError(f"`data.split` is for one table or a UCI set, which {name or path} is not.")
    if name in UCI_FOLDERS:
        source = read_uci(name, split or 0)
    elif name:
        source = read_synthetic() if name == "synthetic" else Source.of_indices(read_built_in(name))
    elif not os.access(place, os.R_OK):
        hint = "" if place.suffix else f" {suggest(place.name, BUILT_IN)}"
        raise InputError(
            f"The data '{place.name}' are neither built in nor a readable file or folder ({place}).{hint}"
        )
    elif tables := tables_at(place, reading):
        from ans_tune.sources.tables import read_tables

        source = read_tables(tables, target, task, split, reading)
    elif is_idx_folder(place):
        source = Source.of_indices(read_idx_folder(place))
    elif place.is_dir():
        from ans_tune.sources.images import read_image_folder

        source = read_image_folder(place, image_size, reading, on_disk=for_encoder)
    elif place.suffix.lower() == ".npz":
        from ans_tune.sources.arrays import read_arrays

        source = read_arrays(place, task, reading)
    else:
        raise InputError(
            f"{place} is a file of a kind that is not read. Data are a table ({SPELLED}), an .npz file, a folder of "
            "images or of IDX files, or a built-in name."
        )
    if target and not source.table:
        with about("data", "target"):
            raise InputError(
                f"{name or path} is no table, so it has no column '{target}'. Leave the target out."
            )
    if image_size and not source.origin.checksum and not (for_encoder and source.has_images):
        raise InputError(f"`data.image_size` is for folders of image files, which {name or path} is not.")
    if task == "regression" and source.origin.class_names:
        raise InputError(f"{name or path} holds classes. Regression needs a table or an npz file.")
    return replace(source, origin=replace(source.origin, reading=reading))


def tables_at(path: Path, reading: int = READING) -> dict[str, Path]:
    """By split. Empty if the data are no tables."""
    if is_table(path):
        return {"train": path}
    inside = sorted(path.iterdir()) if path.is_dir() else []
    # Beside a train/ folder of images, train.csv only describes them.
    if any(SPLIT_NAMES.get(file.name.lower()) == "train" for file in inside):
        return {}
    tables = _tables_by_split(inside, reading)
    return tables if "train" in tables else {}


def is_idx_folder(path: Path) -> bool:
    return path.is_dir() and any("-ubyte" in file.name.lower() for file in path.iterdir())


def _tables_by_split(files: list[Path], reading: int) -> dict[str, Path]:
    """Beside train.csv, train.xlsx or train.csv.gz is what it was made from."""
    tables = list(filter(is_table, files))
    plain = by_split([file for file in tables if table_suffix(file) in PLAIN_SUFFIXES])
    if not rules_of(reading).typed_files:
        return plain
    return plain | by_split([file for file in tables if not by_split([file]).keys() & plain.keys()])


def is_table(path: Path) -> bool:
    return bool(table_suffix(path)) and path.is_file()
