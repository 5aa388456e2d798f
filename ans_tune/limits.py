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
        # Rounded, a size just above the limit would read as equal to it.
        excess = size - MOST_BYTES
        taken = (
            f"{size / 2**30:,.1f} GiB" if excess > 2**27 else f"{excess:,} byte{'s' * (excess > 1)} too many"
        )
        raise InputError(f"{holder} would take {taken}; the limit is {MOST_BYTES >> 30} GiB. {cure}")
