"""Which rows each fold's network trains on, and which it is scored on."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

_STREAM = 0x666F6C64


class Folds:
    """An epoch of every fold has `rows` rows, so that all take their steps together.

    A fold with more training rows than the others leaves out a different few in each epoch.
    """

    def __init__(self, fold_of_row: NDArray[Any], device: torch.device) -> None:
        self.count = int(fold_of_row.max()) + 1
        held_out = [np.flatnonzero(fold_of_row == fold) for fold in range(self.count)]
        most = max(map(len, held_out))
        self.rows = len(fold_of_row) - most
        self.training = [
            torch.from_numpy(np.flatnonzero(fold_of_row != fold)).to(device) for fold in range(self.count)
        ]
        self.held_out = torch.from_numpy(np.stack([np.resize(rows, most) for rows in held_out]))
        """Folds × rows. A smaller fold repeats its first rows."""
        places = np.empty(len(fold_of_row), np.int64)
        for fold, rows in enumerate(held_out):
            places[rows] = fold * most + np.arange(len(rows))
        self.place_of_row = torch.from_numpy(places)
        """Where each row first stands in `held_out`, flattened."""


def fold_seed(seed: int, fold: int) -> int:
    """Each fold has initial weights and noise of its own, which makes their ensemble better."""
    return int(np.random.SeedSequence([seed, _STREAM, fold]).generate_state(1)[0])
