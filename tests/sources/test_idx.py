import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ans_tune.errors import InputError
from ans_tune.sources.idx import read_idx, read_idx_folder


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_folder_gives_its_splits_with_channels_first(tmp_path, write_split, suffix):
    names = {"train": "train", "validation": "val", "test": "t10k"}
    written = {name: write_split(tmp_path, file, len(name), suffix=suffix) for name, file in names.items()}
    splits = read_idx_folder(tmp_path)
    assert splits.keys() == written.keys()
    for name, (images, labels) in written.items():
        assert_array_equal(splits[name].inputs, images[:, None], strict=True)
        assert_array_equal(splits[name].labels, labels, strict=True)


def test_colour_is_the_last_dimension_in_the_file(tmp_path, write_split):
    images, _ = write_split(tmp_path, "train", 6, shape=(4, 5, 3))
    assert_array_equal(read_idx_folder(tmp_path)["train"].inputs[:, 2], images[..., 2])


def test_channels_first_is_refused_and_not_misread(tmp_path, write_split):
    write_split(tmp_path, "train", 6, shape=(3, 8, 8))
    with pytest.raises(InputError, match="rows × height × width × channels"):
        read_idx_folder(tmp_path)


def test_other_spellings_are_found_and_junk_is_skipped(tmp_path, write_idx):
    write_idx(tmp_path / "emnist-digits-train-images-idx3-ubyte.gz", np.ones((2, 3, 3)))
    write_idx(tmp_path / "TRAIN-LABELS.IDX1-UBYTE", [0, 1])
    (tmp_path / "._emnist-digits-train-images-idx3-ubyte.gz").write_text("resource fork")
    (tmp_path / "train-labels-idx1-ubyte").mkdir()
    assert read_idx_folder(tmp_path)["train"].labels.tolist() == [0, 1]


@pytest.mark.parametrize(("written", "renamed"), [("a.gz", "a"), ("a", "a.gz")])
def test_the_content_says_whether_a_file_is_gzipped(tmp_path, write_idx, written, renamed):
    assert read_idx(write_idx(tmp_path / written, [4, 2]).rename(tmp_path / renamed)).tolist() == [4, 2]


def test_an_archive_wins_over_its_half_unpacked_twin(tmp_path, write_split):
    write_split(tmp_path, "train", 6, suffix=".gz")
    (tmp_path / "train-images-idx3-ubyte").write_bytes(b"\0\0")
    assert read_idx_folder(tmp_path)["train"].rows == 6


@pytest.mark.parametrize(
    ("name", "array", "expected"),
    [
        ("train-labels-idx1-ubyte", [0, 1], "one label for each image"),
        ("train-images-idx3-ubyte", np.zeros((6, 20)), "do not belong together"),
        ("test-images-idx3-ubyte", np.zeros((1, 4, 5)), "test labels are missing"),
        ("other-train-labels-idx1-ubyte", [0], "Keep one of them"),
    ],
)
def test_files_that_do_not_fit_are_explained(tmp_path, write_split, write_idx, name, array, expected):
    write_split(tmp_path, "train", 6)
    write_idx(tmp_path / name, array)
    with pytest.raises(InputError, match=expected):
        read_idx_folder(tmp_path)


def test_splits_must_include_train_and_agree_in_size(tmp_path, write_split):
    write_split(tmp_path, "test", 3, shape=(5, 4))
    with pytest.raises(InputError, match="no training data"):
        read_idx_folder(tmp_path)
    write_split(tmp_path, "train", 6)
    with pytest.raises(InputError, match="different sizes"):
        read_idx_folder(tmp_path)


@pytest.mark.parametrize("name", ["cut", "cut.gz"])
def test_a_file_cut_anywhere_is_named(tmp_path, write_idx, name):
    path = write_idx(tmp_path / name, np.arange(24).reshape(2, 3, 4))
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"{name} is damaged"):
            read_idx(path)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"<html>Not found</html>", "not an IDX file"),
        (b"\0\0\x0d\x01" + struct.pack(">If", 1, 0.5), "of unsigned bytes"),
        (b"\0\0\x08\x01" + struct.pack(">I", 1) + b"too long", "damaged"),
        (b"\0\0\x08\x02" + struct.pack(">2I", 2**17, 2**17), "damaged"),
        (b"\0\0\x08\x03" + struct.pack("<3I", 60000, 28, 28), "the limit is 16 GiB"),
    ],
)
def test_a_wrong_header_is_explained(tmp_path, content, expected):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=expected):
        read_idx(tmp_path / "file")
