"""Pixels of more than 8 bits have no agreed black and white, so those are taken from the training images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import InputError

WHITE, WHITE_OF_16_BITS = 255, 65535
# In spans of all the other values: a gap that sets one value apart, and the room that is left for it.
_GAP, _ROOM = 4, 1 / 8


@dataclass(frozen=True)
class PixelScale:
    """`low` becomes 0 and `high` 255. If it `takes_bytes`, an image of 8 bits is on that scale already."""

    low: float
    high: float
    takes_bytes: bool = False

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise ValueError("`low` must be below `high`")

    def __str__(self) -> str:
        return f"{self.low:,.10g} to {self.high:,.10g}"

    def apply(self, image: NDArray[Any], name: object) -> NDArray[np.float32]:
        """Values beyond the range are cut to it, and NaN is black."""
        white = self._white_of(image) if self.takes_bytes else None
        low, span = (0, white) if white else (self.low, self.high - self.low)
        shares = (image.astype(np.float64) - low) / span
        if (inner := _without_extremes(shares)).size and not -1 <= inner.mean() <= 2:
            raise InputError(
                f"The pixels of {name} are around {low + span * inner.mean():,.6g}, far from the training images' "
                f"{self}. Give images on that scale."
            )
        return (WHITE * np.nan_to_num(shares.clip(0, 1))).astype(np.float32)

    def _white_of(self, image: NDArray[Any]) -> int | None:
        """If the image is plainly on another of the usual scales: bytes, or shares of 1."""
        if image.dtype == np.uint8:
            return WHITE
        if self.low or self.high not in (1, WHITE, WHITE_OF_16_BITS):
            return None
        most, is_whole = image.max(), np.array_equal(image, image.round())
        if self.high == 1:
            return WHITE if is_whole and 1 < most <= WHITE else None
        return 1 if most <= 1 and not is_whole else None


def extremes(image: NDArray[Any]) -> list[float]:
    """All that `scale_of` needs of an image: its two lowest and two highest values."""
    finite = image[np.isfinite(image)]
    parts = (finite, _without_extremes(finite))
    return [float(end) for part in parts if part.size for end in (part.min(), part.max())]


def scale_of(images: Iterable[list[float]], *, beside_bytes: bool = False) -> PixelScale:
    """From each training image's `extremes`.

    One value far from all others is a dead pixel or a filled border, and would leave the rest a flat grey.
    """
    values = sorted({value for image in images for value in image}) or [0.0]
    low, high = values[0], values[-1]
    if len(values) > 3:
        span = values[-2] - values[1]
        low = values[1] - _ROOM * span if values[1] - low > _GAP * span else low
        high = values[-2] + _ROOM * span if high - values[-2] > _GAP * span else high
    for white in (1, WHITE, WHITE_OF_16_BITS):
        if low >= 0 and high <= white and (high == low or high - low >= white / 2):
            return PixelScale(0, white, takes_bytes=True)
    return PixelScale(low, high if high > low else low + abs(low), beside_bytes)


def scale_of_arrays(images: Sequence[NDArray[Any]]) -> PixelScale | None:
    """None for bytes, and for images of channels × height × width that are neither grey nor colour."""
    if images[0].dtype == np.uint8 or len(images[0]) not in (1, 3):
        return None
    return scale_of(map(extremes, images))


def _without_extremes(image: NDArray[Any]) -> NDArray[Any]:
    finite = image[np.isfinite(image)]
    return finite[(finite > finite.min()) & (finite < finite.max())] if finite.size else finite
