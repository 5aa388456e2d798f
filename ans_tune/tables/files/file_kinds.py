"""Which files are tables, by their names."""

from pathlib import Path

PARQUET = (".parquet", ".pq")
PLAIN_SUFFIXES = (".csv", ".tsv", ".txt", *PARQUET)
_SUFFIXES = (*PLAIN_SUFFIXES, ".csv.gz", ".tsv.gz", ".xlsx", ".jsonl", ".jsonl.gz", ".ndjson")
SPELLED = ".csv, .csv.gz, .tsv, .xlsx, .jsonl or .parquet"


def table_suffix(path: Path) -> str:
    """In lower case, or '' for a file of another kind."""
    return next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), "")


def bare_name(path: Path) -> str:
    """The stem, which for sales.csv.gz is sales."""
    return path.name[: -len(suffix)] if (suffix := table_suffix(path)) else path.stem


def listing_of_test_rows(table: Path) -> Path:
    return table.with_name(f"{bare_name(table)}.test-rows.txt")
