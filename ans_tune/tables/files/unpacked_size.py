"""How large a file is once it is unpacked, found without holding it in memory."""

import contextlib
import gzip
import zipfile
import zlib
from pathlib import Path

import pyarrow
import pyarrow.compute as arrow
import pyarrow.parquet

from ans_tune.tables.files.file_kinds import PARQUET

_BYTES_A_CELL = 8


def unpacked_size(path: Path, most: int) -> int:
    """Counted only until it passes `most`. A damaged file has its size on disk: its reader names the cause."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    with contextlib.suppress(OSError, EOFError, zlib.error, zipfile.BadZipFile, pyarrow.ArrowException):
        if suffix in (".xlsx", ".npz"):
            with zipfile.ZipFile(path) as archive:
                return sum(entry.file_size for entry in archive.infolist())
        if suffix in PARQUET:
            return _parquet_size(path, most)
        # An IDX file may be gzipped under any name. Any other file fails at its first bytes.
        with gzip.open(path) as file:
            return file.seek(most + 1)
    return size


def _parquet_size(path: Path, most: int) -> int:
    facts = pyarrow.parquet.read_metadata(path)
    groups = [facts.row_group(index) for index in range(facts.num_row_groups)]
    values = sum(group.column(index).num_values for group in groups for index in range(facts.num_columns))
    size: int = _BYTES_A_CELL * values
    if (least := max(size, sum(group.total_byte_size for group in groups))) > most:
        return int(least)
    # A text that is stored once may stand in millions of rows.
    texts = [column.path for column in facts.schema if column.physical_type == "BYTE_ARRAY"]
    with pyarrow.parquet.ParquetFile(path, read_dictionary=texts) as file:
        for batch in file.iter_batches(columns=texts):
            for column in batch.columns:
                if pyarrow.types.is_dictionary(column.type):
                    size += (
                        arrow.sum(arrow.binary_length(column.dictionary).take(column.indices)).as_py() or 0
                    )
            if size > most:
                break
    return size
