"""Splits, `limit`, statistics and the fingerprint."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ans_tune.errors import InputError
from ans_tune.sources.loading import load_dataset


def load(folder, **options):
    return load_dataset(name=None, path=str(folder), **options)


def rows(dataset):
    return dataset.train.rows, dataset.validation.rows, dataset.test.rows


def test_digits_have_the_same_split_on_every_machine():
    dataset = load_dataset(name="digits", path=None)
    summary = dataset.summarise()
    assert str(summary) == "1,150 training, 288 validation and 359 test rows of 1×8×8, 10 classes"
    # Stored studies hold this fingerprint. If it changes, none of them can be resumed.
    assert summary.fingerprint.startswith("03c6d97f2e30024a")


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    counts=st.lists(st.integers(10, 40), min_size=2, max_size=6),
    validation=st.floats(0.1, 0.6),
    seed=st.integers(0, 2**32 - 1),
)
def test_splits_are_a_stratified_partition(tmp_path, write_idx, counts, validation, seed):
    labels = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), counts))
    write_idx(tmp_path / "train-images-idx3-ubyte", np.arange(len(labels)).reshape(-1, 1, 1))
    write_idx(tmp_path / "train-labels-idx1-ubyte", labels)
    dataset = load(tmp_path, validation=validation, seed=seed)

    splits = (dataset.train, dataset.validation, dataset.test)
    assert sorted(np.concatenate([split.inputs.ravel() for split in splits])) == list(range(len(labels)))
    for split in splits:
        assert_array_equal(split.labels, labels[split.inputs.ravel()])
    left = np.array(counts)
    for split, share in ((dataset.test, 0.2), (dataset.validation, validation)):
        taken = np.bincount(split.labels, minlength=len(counts))
        assert split.rows == round(share * left.sum())
        assert np.abs(taken - left * split.rows / left.sum()).max() <= 1
        left -= taken


def test_given_splits_are_used_as_given(tmp_path, write_split):
    written = [write_split(tmp_path, *split) for split in (("train", 30), ("val", 7), ("test", 5))]
    dataset = load(tmp_path, validation=0.5)
    for split, (images, _) in zip((dataset.train, dataset.validation, dataset.test), written, strict=True):
        assert_array_equal(split.inputs[:, 0], images)


@pytest.mark.parametrize(
    ("given", "limit", "expected"),
    [
        ({}, None, (96, 24, 30)),
        ({}, 60, (48, 12, 30)),
        ({}, 1000, (96, 24, 30)),
        ({"test": 90}, 60, (48, 12, 90)),
        ({"val": 90}, 60, (60, 60, 30)),
    ],
)
def test_limit_caps_all_but_the_test_rows(tmp_path, write_split, given, limit, expected):
    for name, count in ({"train": 150} | given).items():
        write_split(tmp_path, name, count)
    dataset = load(tmp_path, limit=limit)
    assert rows(dataset) == expected
    assert np.bincount(dataset.train.labels).tolist() == [expected[0] // 3] * 3
    assert_array_equal(dataset.test.inputs, load(tmp_path).test.inputs)


def test_statistics_come_from_the_training_rows(tmp_path, write_split):
    write_split(tmp_path, "train", 30, shape=(4, 5, 3))
    dataset = load(tmp_path)
    assert_allclose(dataset.mean, dataset.train.inputs.mean((0, 2, 3)))
    assert_allclose(dataset.std, dataset.train.inputs.std((0, 2, 3)))


def test_a_constant_channel_is_not_divided_by_zero(tmp_path, write_split, write_idx):
    write_split(tmp_path, "train", 30)
    write_idx(tmp_path / "train-images-idx3-ubyte", np.full((30, 4, 5), 255))
    assert load(tmp_path).std.tolist() == [1.0]


def test_the_fingerprint_follows_the_content_and_the_split_but_not_the_place(
    tmp_path, write_split, write_idx
):
    images, _ = write_split(tmp_path / "here", "train", 30)
    write_split(tmp_path / "there", "train", 30, suffix=".gz")
    summary = load(tmp_path / "here").summarise()
    assert load(tmp_path / "there").summarise() == summary
    assert load(tmp_path / "here", seed=1).summarise().fingerprint != summary.fingerprint
    images[0, 0, 0] ^= 1
    write_idx(tmp_path / "here/train-images-idx3-ubyte", images)
    assert load(tmp_path / "here").summarise().fingerprint != summary.fingerprint


def test_workers_get_no_test_rows():
    assert rows(load_dataset(name="digits", path=None).for_workers()) == (1150, 288, 0)


def test_unusable_data_are_explained(tmp_path, write_split, write_idx):
    write_split(tmp_path, "train", 30)
    with pytest.raises(InputError, match="0 for validation"):
        load(tmp_path, validation=0.001)
    labels = write_idx(tmp_path / "train-labels-idx1-ubyte", [1] * 30)
    with pytest.raises(InputError, match="all of one class"):
        load(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        load(labels)
    with pytest.raises(InputError, match="Did you mean 'fashion-mnist'"):
        load(tmp_path / "fashion-mnst")
