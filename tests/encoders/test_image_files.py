"""Every photo is read or refused, and pixels of more than 8 bits keep what tells them apart."""

import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import onnxruntime
import pillow_heif
import pytest
from PIL import Image
from rig.samples import bright_patches
from starlette.testclient import TestClient

import ans_tune
from ans_tune.errors import InputError
from ans_tune.server.http.guard import Guard
from ans_tune.server.model.guard import model_policy
from ans_tune.server.model.routes import build_app
from ans_tune.sources.images import image_files, read_image_folder, read_images
from ans_tune.sources.pixel_scale import PixelScale, extremes, scale_of

STUDY = {"name": "s", "epochs": 6, "space": {"layers": 1, "width": 16, "lr": 0.02, "batch_size": 8}}


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".heic":
        pillow_heif.from_pillow(Image.fromarray(pixels)).save(path, **options)
    else:
        Image.fromarray(pixels).save(path, **options)
    return path


def flat(colour):
    return np.full((16, 16, 3), colour, np.uint8)


def heat(rows=40):
    """All share their upper 8 bits. Odd rows are warm in the middle."""
    pixels = np.random.default_rng(0).integers(30_000, 30_020, (rows, 12, 12)).astype(np.uint16)
    pixels[1::2, 2:10, 2:10] += 150
    return pixels


def write_heat(folder, pixels, suffix="png"):
    return [
        save(f"{folder}/{['cold', 'warm'][row % 2]}/{row:02}.{suffix}", one) for row, one in enumerate(pixels)
    ]


def test_photos_of_every_kind_are_trained_on_predicted_and_evaluated(engine):
    names = ["0.avif", "1.HEIC", "2.jp2", "3.tga", "4.jpe", "5.qoi"]
    for label, colour in (("red", (200, 30, 30)), ("blue", (30, 30, 200))):
        for name in names:
            save(f"p/{label}/{name}", flat(colour))
        for name in ("download", "7.jpg_large"):
            save(f"p/{label}/{name}", flat(colour), format="JPEG")
        Path(f"p/{label}/8.jpg").write_bytes(Path(f"p/{label}/1.HEIC").read_bytes())
        Path(f"p/{label}/notes.txt").write_text("BMW")
    pixels = read_image_folder(Path("p"), None).splits["train"].inputs
    assert np.abs(pixels.mean((2, 3)) - np.repeat([[30, 30, 200], [200, 30, 30]], 9, 0)).max() < 4
    ans_tune.run(STUDY | {"data": "p"})
    model = ans_tune.export("s", "model")
    assert model.predict("p").prediction.tolist() == ["blue"] * 9 + ["red"] * 9
    assert [model.predict(f"p/red/{name}").prediction[0] for name in ("1.HEIC", "download")] == ["red"] * 2
    assert model.evaluate("p").scores["accuracy"] == pytest.approx(1)
    server = TestClient(Guard(build_app(model), model_policy("", "127.0.0.1", 10**6)), "http://localhost")
    files = [("data", (name, Path("p/red", name).read_bytes())) for name in ("0.avif", "1.HEIC", "download")]
    assert [row["prediction"] for row in server.post("/predict", files=files).json()] == ["red"] * 3
    alone = server.post("/predict", content=files[1][1][1], headers={"Content-Type": "image/heic"})
    assert alone.json()[0]["prediction"] == "red"


def test_a_heic_photo_is_upright_and_a_damaged_one_or_a_missing_decoder_is_named(tmp_path, monkeypatch):
    exif, pixels = Image.Exif(), flat(0)
    exif[0x0112], pixels[:8] = 6, 255
    file = save(tmp_path / "a.heic", pixels, exif=exif.tobytes())
    upright = read_images([file], (1, 16, 16))[0][0, 0]
    assert upright[:, :6].max() < 20 and upright[:, 10:].min() > 235
    (cut := tmp_path / "cut.heic").write_bytes(file.read_bytes()[:300])
    with pytest.raises(InputError, match=r"Cannot read .*cut\.heic"):
        read_images([cut], (1, 16, 16))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"a\.heic.*pip install pillow-heif"):
        read_images([file], (1, 16, 16))


@pytest.mark.parametrize("name", ["b.jxl", "b.CR2", "b.dng"])
def test_a_photo_without_a_decoder_is_refused_unless_its_jpeg_is_beside_it(tmp_path, name):
    save(tmp_path / "a.jpg", flat(9))
    raw = save(tmp_path / name, flat(9), format="TIFF")
    for read in (lambda: image_files(tmp_path), lambda: read_images([raw], (3, 4, 4))):
        with pytest.raises(InputError, match=f"{name}: there is no decoder"):
            read()
    save(tmp_path / "b.JPG", flat(9))
    assert [file.name for file in image_files(tmp_path)] == ["a.jpg", "b.JPG"]


def test_what_is_left_out_of_a_folder_is_named(tmp_path):
    slope = np.broadcast_to(np.arange(0, 256, 16, dtype=np.uint8)[:, None, None], (16, 16, 3))
    for name in ("a/1.jpg", "a/1.heic", "e\u0301/2.jpg", "\xe9/3.jpg", "loose.png"):
        save(tmp_path / name, slope)
    save(tmp_path / "\xe9/3.avif", slope[::-1])
    (tmp_path / "labels").mkdir()
    source = read_image_folder(tmp_path, None)
    assert (source.origin.class_names, source.splits["train"].labels.tolist()) == (
        ["a", "\xe9"],
        [0, 1, 1, 1],
    )
    left_out = [note for note in source.origin.notes if note.startswith("Left out")]
    assert all(name in note for name, note in zip(("loose.png", "labels", "1.heic"), left_out, strict=True))


@pytest.mark.parametrize(
    ("convert", "suffix"),
    [
        (lambda own: own, "png"),
        (lambda own: own, "pgm"),
        (lambda own: own.astype(">u2"), "tif"),
        (lambda own: own.astype(np.int32) - 10**9, "tif"),
        (lambda own: own.astype(np.float32) / 1024, "tif"),
    ],
)
def test_deep_pixels_are_scaled_by_the_training_images_alone(tmp_path, convert, suffix):
    write_heat(tmp_path / "train", convert(heat(4)), suffix)
    write_heat(tmp_path / "test", convert(heat(2) + 40), suffix)
    splits = read_image_folder(tmp_path, None).splits
    assert np.allclose(splits["train"].inputs[:, 0], (heat(4)[[0, 2, 1, 3]] - 30_000) / 169 * 255, atol=1e-3)
    assert np.allclose(splits["test"].inputs[:, 0], ((heat(2) - 29_960) / 169).clip(0, 1) * 255, atol=1e-3)


def colour_png(pixels):
    """Pillow writes no 16-bit colour."""
    height, width, _ = pixels.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    parts = (
        b"IHDR" + struct.pack(">2I5B", width, height, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    )
    chunks = (struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one)) for one in parts)
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def test_colour_keeps_its_16_bits_too(tmp_path):
    pixels = heat(6).reshape(2, 3, 12, 12)
    for label, one in zip("ab", pixels, strict=True):
        (tmp_path / label).mkdir()
        (tmp_path / label / "0.png").write_bytes(colour_png(one.transpose(1, 2, 0)))
    read = read_image_folder(tmp_path, None).splits["train"].inputs
    assert np.allclose(read, (pixels - 30_000) / 169 * 255, atol=1e-3)


def test_16_bit_colour_in_separate_planes_is_refused(tmp_path):
    content = save(tmp_path / "a.tif", flat(9)).read_bytes()
    planes = struct.pack("<2HI", 284, 3, 1)
    content = content.replace(planes + b"\1", planes + b"\2").replace(b"\x08\0" * 3, b"\x10\0" * 3)
    (tmp_path / "a.tif").write_bytes(content)
    with pytest.raises(InputError, match="separate planes"):
        read_images([tmp_path / "a.tif"], (3, 4, 4))


def test_dead_pixels_and_gaps_do_not_widen_the_range():
    pixels = heat(4).astype(np.float32)
    pixels[0, 0, :3] = 0, 65535, np.nan
    scale = scale_of(map(extremes, pixels))
    assert 29_950 < scale.low < 30_000 and 30_169 < scale.high < 30_220
    assert scale.apply(pixels[0], "it")[0, :3].tolist() == [0, 255, 0]
    assert scale_of([[100, 200, 50_000, 60_000]]) == PixelScale(0, 65535, takes_bytes=True)


@pytest.mark.parametrize("way", ["pixels", "frozen", "tuned", "frozen arrays", "arrays"])
def test_a_model_of_deep_pixels_reads_files_and_arrays_on_its_stored_scale(engine, timm_encoder, way):
    files, pixels = write_heat("heat", heat()), heat()
    np.savez("heat.npz", x=pixels, y=["cold", "warm"] * 20)
    data = {"path": "heat.npz" if "arrays" in way else "heat"}
    # With fewer epochs, batch norm's running statistics lag, and the score turns on the CPU's rounding.
    study = STUDY | {"epochs": 20, "data": data | ({"encoder": timm_encoder} if "frozen" in way else {})}
    tuned = {"model": timm_encoder, "space": {"lr": 0.02, "backbone_lr": 0.01, "batch_size": 8}}
    ans_tune.run(study | (tuned if way == "tuned" else {}))
    ans_tune.export("s", "model")
    model = ans_tune.load("model")
    assert model.evaluate("heat").scores["accuracy"] > 0.8
    arrays = np.repeat(pixels[:2, None], 3 if way == "tuned" else 1, 1)
    alone = np.concatenate([model.encode(file) for file in files[:2]])
    assert np.allclose(alone, model.encode(arrays), atol=0.01)
    with pytest.raises(InputError, match=r"bytes\.png (has pixels of 8 bits|run from 99)"):
        model.predict(save("bytes.png", flat(99)))
    with pytest.raises(InputError, match=r"other\.png are around 1\d,\d{3}.*far from the training images'"):
        model.predict(save("other.png", pixels[0] // 2))


def test_a_model_of_bytes_takes_an_ordinary_16_bit_photo_and_refuses_one_that_would_be_flat(tmp_path):
    ordinary = save(tmp_path / "a.png", np.array([[0x1100, 0xEE00]], np.uint16))
    assert read_images([ordinary], (1, 1, 2))[0].ravel().tolist() == [0x11, 0xEE]
    with pytest.raises(InputError, match=r"b\.png uses so little of its 16 bits"):
        read_images([save(tmp_path / "b.png", heat(1)[0])], (1, 12, 12))


def test_a_float64_cnn_runs_in_onnx_runtime(engine):
    images, labels = bright_patches(30, 8)
    space = {"method": "ans", "width": 4, "layers": 1}
    ans_tune.run(
        STUDY
        | {"data": (images, labels), "model": "cnn", "precision": "float64", "epochs": 1, "space": space}
    )
    model = ans_tune.export("s", "model", onnx=True)
    outputs = onnxruntime.InferenceSession("model/model.onnx").run(None, {"inputs": model.encode(images)})[0]
    expected = ans_tune.load("model").predict(images)
    assert np.allclose(outputs, expected.filter(like="p_"), atol=1e-5)
    assert model.predict(images).equals(expected)
