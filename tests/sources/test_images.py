import numpy as np
import pytest
from PIL import Image
from rig.samples import write_images

import ans_tune
from ans_tune.sources.loading import load_dataset


def load(path, **options):
    return load_dataset(name=None, path=str(path), **options)


def test_junk_is_skipped_and_the_rest_is_read(tmp_path):
    write_images(tmp_path, 60)
    for junk in (".ipynb_checkpoints/1.jpg", "__MACOSX/a/._1.jpg", "a/._1.jpg", "a/Thumbs.db", "README.txt"):
        (tmp_path / junk).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / junk).write_bytes(b"no image")
    Image.new("RGB", (30, 12), "red").save(tmp_path / "a/A.JPG")
    Image.new("L", (5, 9), 77).save(tmp_path / "b/grey.png")
    Image.new("RGBA", (16, 16), (0, 0, 0, 0)).save(tmp_path / "c/clear.png")
    Image.fromarray(np.full((8, 8), 0x3300, np.uint16)).save(tmp_path / "c/deep.png")

    dataset = load(tmp_path)
    pixels = np.concatenate([dataset.train.inputs, dataset.validation.inputs, dataset.test.inputs])
    assert (pixels.shape, dataset.origin.class_names) == ((64, 3, 8, 8), ["a", "b", "c"])
    assert {int(image.min()) for image in pixels if image.min() == image.max()} == {77, 255, 0x33}


def test_a_truncated_jpeg_is_named_before_the_first_trial(workers, tmp_path):
    broken = write_images(tmp_path / "photos", 200, side=32) / "b" / "100.jpg"
    broken.write_bytes(broken.read_bytes()[:-200])
    with pytest.raises(ans_tune.InputError, match=r"b/100\.jpg.*truncated"):
        ans_tune.run({"data": "photos"})
    assert (workers.jobs, ans_tune.status()) == ([], [])


def test_given_splits_are_used_as_given(tmp_path):
    for split, rows in (("Train", 30), ("valid", 9), ("test", 6)):
        write_images(tmp_path / split, rows)
    assert str(load(tmp_path, image_size=4).summarise()).startswith(
        "30 training, 9 validation and 6 test rows of 3×4×4"
    )
    write_images(tmp_path / "test", 3, names=("a", "b", "zebra"))
    with pytest.raises(ans_tune.InputError, match="lacks: 'zebra'"):
        load(tmp_path)


def test_an_image_past_the_limit_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr("ans_tune.sources.pixels.MOST_PIXELS", 1000)
    Image.new("L", (40, 40)).save(write_images(tmp_path) / "a/large.png")
    with pytest.raises(ans_tune.InputError, match=r"large\.png has 1,600 pixels; the limit is 1,000"):
        load(tmp_path)


def test_folders_of_splits_are_not_taken_for_classes(tmp_path):
    for split in ("seg_train", "seg_test"):
        write_images(tmp_path / split, 9)
    with pytest.raises(ans_tune.InputError, match="look like splits"):
        load(tmp_path)


def test_floats_beside_whole_numbers_of_16_bits_are_refused(tmp_path):
    Image.fromarray(np.full((8, 8), 0.5, np.float32)).save(write_images(tmp_path, 30) / "a/float.tif")
    Image.fromarray(np.full((8, 8), 900, np.uint16)).save(tmp_path / "a/deep.png")
    with pytest.raises(ans_tune.InputError, match=r"float\.tif has floating-point"):
        load(tmp_path)


def test_photos_stored_on_their_side_keep_their_upright_shape(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for row in range(20):
        (tmp_path / "ab"[row % 2]).mkdir(exist_ok=True)
        Image.new("L", (16, 8), 9 * row).save(tmp_path / "ab"[row % 2] / f"{row}.jpg", exif=exif)
    assert list(load(tmp_path).shape) == [1, 16, 8]


@pytest.mark.parametrize(("given", "options"), [([""], {}), (["train", "val", "test"], {"tasks": 2})])
def test_the_fingerprint_tells_which_images_went_where(tmp_path, given, options):
    for split in given:
        write_images(tmp_path / split, 30)

    def fingerprint(seed, **options):
        return load_dataset(name=None, path=str(tmp_path), seed=seed, **options).summarise().fingerprint

    assert fingerprint(0, **options) == fingerprint(0, **options) != fingerprint(1, **options)
    assert (fingerprint(0) == fingerprint(1)) == (len(given) == 3)
