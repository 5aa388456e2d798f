"""The most that is read. docs/data.md states the same figures."""

from ans_tune.errors import InputError

MOST_ROWS = 50_000_000
MOST_COLUMNS = 50_000
MOST_CLASSES = 25_000
MOST_BYTES = 2**34
MOST_LINE_BYTES = 2**24
MOST_CHANNELS = 4
MOST_PIXELS = 80_000_000
LARGEST_SIDE = 1024


def check_limit(count: int, limit: int, what: str, holder: object, cure: str = "") -> None:
    if count > limit:
        raise InputError(f"{holder} has {count:,} {what}; the limit is {limit:,}. {cure}".strip())


def check_size(size: int, holder: object, cure: str) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{holder} would take {size / 2**30:,.1f} GiB; the limit is {MOST_BYTES >> 30} GiB. {cure}"
        )
