"""Which training rows a model may hold, so that it stays small and quick."""

import numpy as np
from numpy.typing import NDArray

from ans_tune.classical.problem import Fold
from ans_tune.models.stored_rows import pair_microseconds

MOST_COORDINATES = 256
# What one fold's model may take for a row. Two then leave room in a mixture for others.
_MOST_MICROSECONDS = 13.0


def storable_rows(products: int) -> int:
    """Where each takes so many `products` to predict with."""
    return int(_MOST_MICROSECONDS / pair_microseconds(products))


def sampled_rows(fold: Fold, most: int, random: np.random.Generator) -> NDArray[np.intp]:
    """In no order, so that a model does not tell that of the file. Each fold draws others."""
    return random.permutation(fold.seen)[:most]
