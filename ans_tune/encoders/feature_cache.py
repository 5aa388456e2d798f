"""The features that an encoder has made, by each row's content. There is one SQLite file for each encoder."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ans_tune.encoders.encoder import Encoder
from ans_tune.errors import InputError
from ans_tune.sources.cache import cache_folder, reserve

_KEYS_A_QUERY, _SECONDS_FOR_A_LOCK = 500, 60


class FeatureCache:
    def __init__(self, encoder: Encoder) -> None:
        self._path = cache_folder() / "features" / f"{encoder.key}.sqlite"

    def known(self, keys: Iterable[bytes]) -> set[bytes]:
        return {key for (key,) in self._select("key", keys)} if self._path.exists() else set()

    def read(self, keys: Iterable[bytes]) -> Iterator[tuple[bytes, NDArray[np.float32]]]:
        return ((key, np.frombuffer(row, "<f4")) for key, row in self._select("key, features", keys))

    def write(self, keys: Sequence[bytes], features: NDArray[np.float32]) -> None:
        rows = zip(keys, (row.tobytes() for row in features.astype("<f4")), strict=True)
        with self._opened() as database, database:
            database.executemany("INSERT OR IGNORE INTO rows VALUES (?, ?)", rows)

    def _select(self, columns: str, keys: Iterable[bytes]) -> Iterator[tuple[bytes, ...]]:
        remaining = iter(keys)
        with self._opened() as database:
            while some := list(itertools.islice(remaining, _KEYS_A_QUERY)):
                marks = ",".join("?" * len(some))
                yield from database.execute(f"SELECT {columns} FROM rows WHERE key IN ({marks})", some)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            reserve(self._path)
            # Features tell much of the texts and images. SQLite gives its journal the same mode.
            self._path.touch(0o600)
            self._path.chmod(0o600)
            with contextlib.closing(sqlite3.connect(self._path, _SECONDS_FOR_A_LOCK)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, features BLOB)")
                yield database
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot use the cache of features, {self._path} ({error}). Delete that file, or set ANS_TUNE_DATA "
                "to another folder."
            ) from None
