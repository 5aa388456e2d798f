"""Which files are tables, by their names."""

from pathlib import Path

FIRST_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
_SUFFIXES = (*FIRST_SUFFIXES, ".csv.gz", ".tsv.gz", ".xlsx", ".jsonl", ".jsonl.gz", ".ndjson")
SPELLED = ".csv, .csv.gz, .tsv, .xlsx, .jsonl or .parquet"


def table_suffix(path: Path) -> str:
    """In lower case, or '' for a file of another kind."""
    return next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), "")


def bare_name(path: Path) -> str:
    """The stem, which for sales.csv.gz is sales."""
    return path.name[: -len(suffix)] if (suffix := table_suffix(path)) else path.stem
