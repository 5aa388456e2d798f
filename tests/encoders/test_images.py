"""Images under a frozen encoder, and fine-tuning."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from rig.samples import bright_patches, write_images
from rig.simulated_gpu import simulated_gpu
from rig.stand_ins import shorten_auto

import ans_tune
from ans_tune.automl.encoder_plan import Speed, choose_side
from ans_tune.automl.study import read_data
from ans_tune.encoders.finding import find_encoder
from ans_tune.encoders.runner import Runner
from ans_tune.errors import AnsTuneError, InputError
from ans_tune.sources.images import image_files
from ans_tune.spec.auto_request import AutoRequest


def study(photos, encoder, **data):
    return {
        "name": "s",
        "data": {"path": photos, "encoder": encoder} | data,
        "epochs": 2,
        "space": {"layers": 1},
    }


def test_neither_a_kill_nor_a_second_study_encodes_a_row_again(engine, photos, timm_encoder, monkeypatch):
    monkeypatch.setattr("ans_tune.workloads.encoding._PIXELS_A_CHUNK", 10 * 32**2)
    monkeypatch.setattr("ans_tune.driver.progress._SECONDS_BETWEEN", 0)
    monkeypatch.setattr("ans_tune.driver.progress._MOST_TIME_SPENT", 1e9)

    def stop_half_way(progress):
        if progress.encoded and progress.encoded[0] >= 30:
            assert progress.encoded[1] == 60
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(study(photos, timm_encoder), on_progress=stop_half_way)
    assert 30 <= engine.encoded_rows < 60
    ans_tune.run(study(photos, timm_encoder))
    ans_tune.run(study(shutil.copytree(photos, "moved"), timm_encoder) | {"name": "second", "seed": 1})
    assert engine.encoded_rows == 60
    ans_tune.run(study(photos, timm_encoder, image_size=48) | {"name": "larger"})
    assert engine.encoded_rows == 120


def test_a_larger_limit_keeps_the_rows_of_a_smaller_one(engine, photos, timm_encoder):
    for limit in (20, 31):
        ans_tune.run(study(photos, timm_encoder, limit=limit, test=0.0) | {"name": f"s{limit}"})
    assert engine.encoded_rows == 31


def test_an_export_is_the_same_after_the_cache_is_emptied_and_takes_files_or_arrays(
    engine, photos, timm_encoder
):
    ans_tune.run(study(photos, timm_encoder))
    before = ans_tune.export("s", "first").predict(photos)
    shutil.rmtree("cache")
    model = ans_tune.export("s", "second")
    assert np.allclose(model.predict(photos).p_a, before.p_a, atol=1e-5)
    file = Path(photos, before.file[7])
    pixels = np.asarray(Image.open(file))[None]
    for one in (file, pixels, pixels / 255, pixels.astype(int)):
        assert model.predict(one).p_a[0] == pytest.approx(before.p_a[7], abs=1e-5)
    with pytest.raises(InputError, match="takes images"):
        model.predict(np.zeros((2, 16)))


def test_a_folder_beyond_the_memory_limit_is_encoded_and_a_broken_image_is_named(
    engine, photos, timm_encoder, monkeypatch
):
    monkeypatch.setattr("ans_tune.limits.MOST_BYTES", 10_000)
    with pytest.raises(InputError, match=r"name a `data\.encoder`"):
        ans_tune.run(study(photos, "none"))
    assert ans_tune.run(study(photos, timm_encoder)).best
    Path(photos, "a/000.jpg").write_bytes(Path(photos, "a/000.jpg").read_bytes()[:700])
    with pytest.raises(InputError, match=r"Cannot read .*000\.jpg"):
        ans_tune.run(study(photos, timm_encoder) | {"name": "broken"})


@pytest.mark.parametrize(("seconds", "side", "rows"), [(0.001, 224, 420), (0.07, 168, 420), (2.0, 112, 300)])
def test_auto_fits_the_size_and_the_rows_to_the_measured_speed(
    engine, tmp_path, transformer_encoder, monkeypatch, seconds, side, rows
):
    shorten_auto(monkeypatch, trials=1)
    monkeypatch.setattr("ans_tune.automl.encoder_choice.PHOTOS", transformer_encoder)
    engine.encoding_seconds = seconds
    model = ans_tune.auto(write_images(tmp_path / "p", 420, side=32), time=120)
    assert (model.description["encoder"]["side"], model.description["rows"]["training"]) == (side, rows)
    assert model.evaluate(write_images(tmp_path / "few", side=32)).assessment.scores["accuracy"] > 0.9
    encoded = engine.encoded_rows
    assert ans_tune.auto("p", time=120).description["encoder"]["side"] == side
    assert engine.encoded_rows == encoded


def test_a_size_that_was_begun_is_kept_unless_far_more_is_affordable():
    missing, speed = {112: 100, 154: 10, 168: 100, 224: 100}, Speed(1.0, 112, 1, False)
    assert choose_side(missing, [], speed, 300, 30) == 168
    assert choose_side(missing, [154], speed, 300, 30) == 154
    assert choose_side(missing, [154], speed, 900, 30) == 224


def test_rows_are_given_up_before_the_size_falls_to_the_smallest():
    missing, speed = dict.fromkeys((112, 154, 224), 100), Speed(1.0, 112, 1, False)
    assert choose_side(missing, [], speed, 110, 30) == 154
    assert choose_side(missing, [], speed, 40, 30) == 112


def test_an_encoder_gives_the_same_features_on_a_gpu(timm_encoder, text_encoder):
    for name, items in (
        (timm_encoder, list(bright_patches(3, 32)[0][:, None])),
        (text_encoder, ["my parcel", ""]),
    ):
        on_a_core = Runner(find_encoder(name)).encode(items)
        with simulated_gpu():
            assert np.allclose(
                Runner(find_encoder(name), torch.device("cuda")).encode(items), on_a_core, atol=1e-5
            )


def first_layer(folder):
    weights = safetensors.torch.load_file(f"{folder}/weights.safetensors")
    return next(tensor for name, tensor in weights.items() if name.endswith("body.conv1.weight"))


def test_a_pretrained_model_is_fine_tuned_under_every_method_at_its_own_rate(engine, photos, timm_encoder):
    own = shutil.copytree(timm_encoder, "mine")
    space = {
        "method": ["none", "dropout", "ans", "depth"],
        "lr": 0.03,
        "backbone_lr": [0.0, 1e-4],
        "batch_size": 8,
    }
    space |= {"depth.truncation": 2}
    ans_tune.run(
        {"name": "s", "data": photos, "model": "./mine", "search": "grid", "epochs": 2, "space": space}
    )
    start, trials = (
        safetensors.torch.load_file(f"{own}/model.safetensors")["conv1.weight"],
        ans_tune.trials("s"),
    )
    assert [trial.state for trial in trials] == ["COMPLETE"] * 8
    for trial in trials:
        ans_tune.export("s", "model", trial=trial.number)
        moved = float((first_layer("model") - start).abs().max())
        assert 0 < moved < 1e-3 if trial.params["backbone_lr"] else moved == 0
    expected = ans_tune.export("s", "model").predict(photos)
    shutil.rmtree(own)
    assert ans_tune.predict("model", photos).equals(expected)
    assert "fine-tuned from the pretrained mine" in Path("model/README.md").read_text()


def test_auto_fine_tunes_where_the_time_allows(engine, photos, transformer_encoder, monkeypatch):
    monkeypatch.setattr("ans_tune.automl.encoder_plan._FEWEST_ROWS_FINE_TUNED", 10)
    monkeypatch.setattr("ans_tune.automl.encoder_plan._MOST_EPOCHS", 2)
    monkeypatch.setattr("ans_tune.automl.encoder_plan._FEWEST_EPOCHS", 2)
    monkeypatch.setattr("ans_tune.automl.encoder_plan._TRIALS_A_WORKER", 1)
    engine.encoding_seconds = 0.001
    for _ in range(2):
        ans_tune.auto(photos, encoder=transformer_encoder, time=120)
    model = ans_tune.load("photos-model")
    assert (
        model.description["model"] == f"./{Path(transformer_encoder).name}"
        and len(model.predict(photos)) == 60
    )


def test_auto_takes_tall_images_for_photos(photos, timm_encoder, monkeypatch):
    monkeypatch.setattr("ans_tune.automl.encoder_choice.PHOTOS", timm_encoder)
    for file in image_files(Path(photos)):
        Image.open(file).resize((90, 200)).save(file)
    inputs, _ = read_data(AutoRequest.read(photos, time=60).study, None, 60)
    assert inputs.encoder


def test_features_that_vanish_from_the_cache_are_not_taken_for_zeros(photos, timm_encoder, monkeypatch):
    monkeypatch.setattr("ans_tune.encoders.feature_cache.FeatureCache.write", lambda *_: None)
    with pytest.raises(AnsTuneError, match="cache of features was emptied"):
        ans_tune.run(study(photos, timm_encoder))
