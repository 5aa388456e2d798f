"""The rows of a data set that wait for an encoder, and the data set once they have their features."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from ans_tune.encoders.encoder import Encoder
from ans_tune.encoders.feature_cache import FeatureCache
from ans_tune.encoders.items import Item, key_of
from ans_tune.errors import AnsTuneError
from ans_tune.sources.dataset import Dataset


@dataclass(frozen=True)
class Pending:
    """`keys` has one for each item of each of the data set's `origin.unencoded`. Equal `items` count once."""

    keys: list[list[bytes]]
    items: dict[bytes, Item]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        runs = [run.items for run in dataset.origin.unencoded]
        keys = [list(map(key_of, run)) for run in runs]
        return cls(keys, dict(zip(chain(*keys), chain(*runs), strict=True)))

    def missing(self, encoder: Encoder) -> list[bytes]:
        """The longest texts first, so that those of a chunk are alike and the last chunks are short."""
        known = FeatureCache(encoder).known(self.items)
        lengths = {key: len(item) if isinstance(item, str) else 0 for key, item in self.items.items()}
        return sorted((key for key in lengths if key not in known), key=lambda key: -lengths[key])

    def signed(self, dataset: Dataset, encoder: Encoder) -> Dataset:
        """With a checksum that stands for the features, whose last bits differ from machine to machine."""
        digest = hashlib.sha256(dataset.origin.checksum + encoder.key.encode())
        for keys in self.keys:
            digest.update(b"".join(keys))
        return replace(dataset, origin=replace(dataset.origin, checksum=digest.digest()))

    def filled(self, dataset: Dataset, encoder: Encoder) -> Dataset:
        """Writes the cached features into the data set's arrays, and centres them on the training rows."""
        cache, cut, mean = FeatureCache(encoder), 0, dataset.mean.copy()
        for run, keys in zip(dataset.origin.unencoded, self.keys, strict=True):
            block = getattr(dataset, run.split).inputs[:, run.start :][:, : encoder.facts.width]
            rows = defaultdict(list)
            for row, key in enumerate(keys):
                rows[key].append(row)
            for key, features in cache.read(list(rows)):
                own = rows.pop(key)
                block[own] = features[:-1]
                cut += int(features[-1]) * len(own)
            if rows:
                raise AnsTuneError("The cache of features was emptied while it was in use. Run this again.")
            if run.split == "train":
                mean[run.start :][: encoder.facts.width] = block.mean(0, np.float64)
        notes = [*dataset.origin.notes, *cut_note(cut, encoder)]
        return replace(dataset, mean=mean, origin=replace(dataset.origin, notes=notes, unencoded=()))


def cut_note(count: int, encoder: Encoder) -> list[str]:
    return [
        f"The encoder reads {encoder.facts.tokens} tokens of a text. Longer texts are cut: {count:,}."
    ] * (count > 0)
