"""Chooses the reader for a name or a path. Each is imported on demand, since pandas takes a second."""

import os
from pathlib import Path

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, suggest
from ans_tune.sources.built_in import read_built_in
from ans_tune.sources.dataset import BUILT_IN, UCI_FOLDERS
from ans_tune.sources.idx import read_idx_folder
from ans_tune.sources.regression_sets import read_synthetic, read_uci
from ans_tune.sources.source import SPLIT_NAMES, TABLE_SUFFIXES, Source, by_split


def read_source(
    name: str | None,
    path: str | None,
    target: str | None = None,
    task: Task | None = None,
    image_size: int | None = None,
    split: int | None = None,
) -> Source:
    if split is not None and name not in UCI_FOLDERS and not is_table(Path(path or "")):
        raise InputError(f"`data.split` is for one table or a UCI set, which {name or path} is not.")
    source = (
        _read_name(name, split) if name else _read_path(Path(path or ""), target, task, image_size, split)
    )
    if target and not source.table:
        raise InputError(f"{name or path} is no table, so it has no column '{target}'. Leave the target out.")
    if image_size and not source.origin.checksum:
        raise InputError(f"`data.image_size` is for folders of image files, which {name or path} is not.")
    if task == "regression" and source.origin.class_names:
        raise InputError(f"{name or path} holds classes. Regression needs a table or an npz file.")
    return source


def _read_name(name: str, split: int | None) -> Source:
    if name in UCI_FOLDERS:
        return read_uci(name, split or 0)
    return read_synthetic() if name == "synthetic" else Source.of_indices(read_built_in(name))


def _read_path(
    path: Path, target: str | None, task: Task | None, image_size: int | None, standard_split: int | None
) -> Source:
    if not os.access(path, os.R_OK):
        hint = "" if path.suffix else f" {suggest(path.name, BUILT_IN)}"
        raise InputError(
            f"The data '{path.name}' are neither built in nor a readable file or folder ({path}).{hint}"
        )
    inside = sorted(path.iterdir()) if path.is_dir() else []
    # Beside a train/ folder of images, train.csv only describes them.
    of_images = any(SPLIT_NAMES.get(file.name.lower()) == "train" for file in inside)
    tables = (
        {"train": path} if is_table(path) else by_split([f for f in inside if is_table(f) and not of_images])
    )
    if "train" in tables:
        from ans_tune.sources.tables import read_tables

        return read_tables(tables, target, task, standard_split)
    if any("-ubyte" in file.name.lower() for file in inside):
        return Source.of_indices(read_idx_folder(path))
    if path.is_dir():
        from ans_tune.sources.images import read_image_folder

        return read_image_folder(path, image_size)
    if path.suffix.lower() == ".npz":
        from ans_tune.sources.arrays import read_arrays

        return read_arrays(path, task)
    raise InputError(
        f"{path} is a file of a kind that is not read. Data are a .csv, .tsv, .parquet or .npz file, a folder of "
        "images or of IDX files, or a built-in name."
    )


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and path.is_file()
