"""The weekday, month and hour of dates, as features. A time with a zone counts in UTC."""

import numpy as np
from numpy.typing import NDArray

CYCLES = {"weekday": 7, "month": 12, "hour": 24}
# A part says something beside the date itself only once its cycle has come round again.
_DAYS_OF_CYCLE = {"weekday": 7, "month": 366, "hour": 1}
_THURSDAY = 3


def calendar_parts(days: NDArray[np.float64]) -> list[str]:
    """Those that differ, and recur, among these days since 1970."""
    span = np.ptp(days)
    return [part for part in CYCLES if span >= _DAYS_OF_CYCLE[part] and np.ptp(_places(days, part))]


def calendar_features(days: NDArray[np.float64], part: str) -> NDArray[np.float64]:
    """Rows × 3, each of about unit variance, and 0 for an empty cell."""
    empty = np.isnan(days)
    share = (_places(np.where(empty, 0, days), part) + 0.5) / CYCLES[part]
    angle = 2 * np.pi * share
    features = np.stack([(share - 0.5) * 12**0.5, np.sin(angle) * 2**0.5, np.cos(angle) * 2**0.5], 1)
    # Machines differ in a sine's last bit, which must not reach the fingerprint.
    return np.where(empty[:, None], 0, features.round(4))


def _places(days: NDArray[np.float64], part: str) -> NDArray[np.int64]:
    seconds = np.rint(days * 86_400).astype(np.int64)
    if part == "month":
        return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12
    return seconds // 3600 % 24 if part == "hour" else (seconds // 86_400 + _THURSDAY) % 7
