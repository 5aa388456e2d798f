"""A model's frozen encoder, as the step from texts and images to the features that its members take."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ans_tune.encoders.encoder import Encoder
from ans_tune.encoders.items import Item
from ans_tune.encoders.pending import cut_note
from ans_tune.encoders.runner import Runner
from ans_tune.inference.description import Interface, TextColumn
from ans_tune.tables.features import Layout
from ans_tune.training.device import driver_device

if TYPE_CHECKING:
    from ans_tune.tables.table import Table

_TEXTS_AT_ONCE = 4096


class Featuriser:
    """The network is built when it is first needed, on a GPU if one is idle. It writes to no cache."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self._encoder, driver_device(None))

    def of_images(self, images: Sequence[Item]) -> NDArray[np.float32]:
        return np.ascontiguousarray(self._runner.encode(images)[:, :-1])

    def fill_texts(self, features: NDArray[np.float32], table: "Table", interface: Interface) -> list[str]:
        """Returns a note if texts were cut."""
        from ans_tune.tables.cells import words

        places, cut = Layout.of(interface.encoding).columns, 0
        for column in (one for one in interface.columns if isinstance(one, TextColumn) and one.embedded):
            block = features[:, places[column.name].start :][:, : column.width]
            texts = words(table.cells[table.require(column.name)])
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                rows, distinct = texts.iloc[start : start + _TEXTS_AT_ONCE].factorize()
                encoded = self._runner.encode(distinct.tolist())[rows]
                block[start : start + len(rows)] = encoded[:, :-1]
                cut += int(encoded[:, -1].sum())
        return cut_note(cut, self._encoder)
