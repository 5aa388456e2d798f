import gzip
import struct

import numpy as np
import pytest


@pytest.fixture
def write_idx():
    """Writes an array as an IDX file, gzipped if the name says so."""

    def write_idx(path, array):
        array = np.asarray(array, np.uint8)
        content = struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
        return path

    return write_idx


@pytest.fixture
def write_split(write_idx):
    """Writes random images of three classes under MNIST's file names, and returns them with their labels."""

    def write_split(folder, split, rows, shape=(4, 5), suffix=""):
        images = np.random.default_rng(rows).integers(0, 256, (rows, *shape), np.uint8)
        labels = np.arange(rows) % 3
        write_idx(folder / f"{split}-images-idx{images.ndim}-ubyte{suffix}", images)
        write_idx(folder / f"{split}-labels-idx1-ubyte{suffix}", labels)
        return images, labels

    return write_split
