"""An encoder is run as its own files say, or it is refused."""

import json
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file

import ans_tune
from ans_tune.encoders.configuration import side_step
from ans_tune.encoders.encoder import Encoder
from ans_tune.encoders.finding import find_encoder
from ans_tune.encoders.runner import Runner
from ans_tune.errors import InputError

TEXTS = ["my parcel is late again today", "refund"]
IMAGE = np.random.default_rng(0).integers(0, 256, (3, 32, 32), np.uint8)
SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


@pytest.fixture
def folder(text_encoder, tmp_path):
    return shutil.copytree(text_encoder, tmp_path / "mine")


@pytest.fixture(scope="module")
def states(text_encoder):
    """Of one text's tokens, from transformers alone."""
    body = transformers.AutoModel.from_pretrained(text_encoder)
    tokeniser = transformers.AutoTokenizer.from_pretrained(text_encoder)
    return lambda text: body(**tokeniser(text, return_tensors="pt")).last_hidden_state[0].detach()


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


def list_modules(folder, *further):
    kinds = ["Transformer", "Pooling", *further]
    modules = [
        {"path": f"{index}_{kind}" * bool(index), "type": f"sentence_transformers.models.{kind}"}
        for index, kind in enumerate(kinds)
    ]
    write(folder / "1_Pooling/config.json", {"pooling_mode": "mean"})
    write(folder / "modules.json", modules)


def assert_gives(folder, items, expected):
    """Also once it has been packed for an export."""
    encoder = find_encoder(str(folder))
    features = Runner(Encoder.unpacked(encoder.facts, encoder.packed())).encode(items)[:, :-1]
    rows = torch.stack(expected).detach()
    assert np.allclose(features, rows / rows.square().mean(1, True).sqrt(), atol=1e-4)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode": "cls"}, lambda own: own[0]),
        ({"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": False}, lambda own: own.amax(0)),
        ({"pooling_mode_lasttoken": True}, lambda own: own[-1]),
        ({"pooling_mode": "weightedmean"}, lambda own: torch.arange(1.0, len(own) + 1) @ own),
        (
            {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True},
            lambda own: torch.cat([own[0], own.mean(0)]),
        ),
        (
            {"pooling_mode": ["mean_sqrt_len_tokens", "cls"]},
            lambda own: torch.cat([own.sum(0) / len(own) ** 0.5, own[0]]),
        ),
    ],
)
def test_the_pooling_is_followed_in_either_spelling(folder, states, pooling, pool):
    write(folder / "1_Pooling/config.json", pooling)
    assert_gives(folder, TEXTS, [pool(states(text)) for text in TEXTS])


def test_layers_follow_the_pooling_in_their_order(folder, states):
    list_modules(folder, "Normalize", "Dense")
    write(folder / "3_Dense/config.json", {"out_features": 5, "activation_function": "torch.nn.Tanh"})
    weight, bias = torch.randn(5, 24), torch.randn(5)
    save_file({"linear.weight": weight, "linear.bias": bias}, folder / "3_Dense/model.safetensors")
    means = [states(text).mean(0) for text in TEXTS]
    assert_gives(folder, TEXTS, [(weight @ (mean / mean.norm()) + bias).tanh() for mean in means])

    write(folder / "3_Dense/config.json", {"out_features": 5, "activation_function": "mine.Tanh"})
    with pytest.raises(InputError, match=r"activation mine\.Tanh is unknown"):
        find_encoder(str(folder))
    (folder / "3_Dense/model.safetensors").rename(folder / "3_Dense/pytorch_model.bin")
    with pytest.raises(InputError, match=r"lacks 3_Dense/model\.safetensors"):
        find_encoder(str(folder))


def test_an_unknown_pooling_or_module_is_refused(folder):
    for pooling in ({"pooling_mode": "median"}, {"pooling_mode_median_tokens": True}):
        write(folder / "1_Pooling/config.json", pooling)
        with pytest.raises(InputError, match=r"pooling mode .*median.* is unknown"):
            find_encoder(str(folder))
    list_modules(folder, "LSTM")
    with pytest.raises(InputError, match="module LSTM is unknown"):
        find_encoder(str(folder))


def test_the_default_prompt_is_applied_and_may_be_left_out_of_the_pooling(folder, states):
    prompts = {"prompts": {"ask": "please help ", "other": "thanks "}, "default_prompt_name": "ask"}
    write(folder / "config_sentence_transformers.json", prompts)
    assert_gives(folder, TEXTS, [states(f"please help {text}").mean(0) for text in TEXTS])
    write(folder / "1_Pooling/config.json", {"include_prompt": False})
    assert_gives(folder, TEXTS, [states(f"please help {text}")[3:].mean(0) for text in TEXTS])


def test_e5_is_known_by_its_name_or_its_card(folder):
    def prompt(name):
        return find_encoder(str(shutil.copytree(folder, folder.with_name(name)))).facts.prompt

    assert [prompt(name) for name in ("e5-small-v2", "multilingual-e5-base")] == ["query: "] * 2
    assert [prompt(name) for name in ("multilingual-e5-large-instruct", "table5-small")] == [""] * 2
    (folder / "README.md").write_text('Each input text should start with "query: " or "passage: ".')
    assert prompt("renamed") == "query: "


@pytest.mark.parametrize(
    ("switches", "pixels"),
    [
        ({"do_normalize": False}, lambda own: own / 255),
        ({"do_rescale": False, "image_mean": 100, "image_std": 50}, lambda own: (own - 100) / 50),
        ({"rescale_factor": 0.01, "rescale_offset": True, "do_normalize": False}, lambda own: own / 100 - 1),
        ({"do_flip_channel_order": True}, lambda own: own.flip(1) / 255),
    ],
)
def test_the_preprocessors_switches_are_followed(tmp_path, switches, pixels):
    body = transformers.ViTModel(transformers.ViTConfig(image_size=32, **SIZES)).eval()
    body.save_pretrained(tmp_path)
    write(tmp_path / "preprocessor_config.json", switches)
    tokens = body(pixels(torch.tensor(IMAGE[None]).float())).last_hidden_state[0]
    assert_gives(tmp_path, [IMAGE], [torch.cat([tokens[0], tokens[1:].mean(0)])])


def test_a_masked_autoencoder_sees_the_whole_image(tmp_path):
    body = transformers.ViTMAEModel(transformers.ViTMAEConfig(image_size=32, patch_size=8, **SIZES)).eval()
    body.save_pretrained(tmp_path)
    write(tmp_path / "preprocessor_config.json", {"do_normalize": False})
    body.config.mask_ratio = 0.0
    tokens = body(torch.tensor(IMAGE[None]) / 255).last_hidden_state[0]
    assert_gives(tmp_path, [IMAGE] * 2, [torch.cat([tokens[0], tokens[1:].mean(0)])] * 2)


def test_an_encoder_that_does_not_repeat_is_refused(timm_encoder, monkeypatch):
    monkeypatch.setattr("timm.models.ResNet.forward", lambda _, images: torch.rand(len(images), 16))
    with pytest.raises(InputError, match="gives other features each time"):
        Runner(find_encoder(timm_encoder))


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("vit_relpos_small_patch16_224", {"img_size": 32, "embed_dim": 12, "depth": 1, "num_classes": 3}),
        ("vit_srelpos_small_patch16_224", {"img_size": 32, "embed_dim": 12, "depth": 1, "num_classes": 0}),
        ("mobilenetv3_small_050", {"num_classes": 0}),
    ],
)
def test_a_folder_that_timm_saved_is_read(tmp_path, name, keywords):
    import timm  # Here, since every worker imports this file, and timm takes seconds.

    body = timm.create_model(name, **keywords).eval()
    usual = {"input_size": (3, 32, 32), "mean": (0, 0, 0), "std": (1, 1, 1)}
    timm.models._hub.save_for_hf(body, tmp_path, safe_serialization=True, data_config=usual)
    features = body.forward_head(body.forward_features(torch.tensor(IMAGE[None]) / 255), pre_logits=True)
    assert_gives(tmp_path, [IMAGE], list(features))
    assert (side_step(find_encoder(str(tmp_path)).files) is None) == ("relpos" in name)


def test_cached_features_are_private_and_go_with_their_last_study(engine, text_encoder):
    study = {"data": {"path": "tickets.csv", "encoder": text_encoder}, "epochs": 1, "space": {"layers": 1}}
    for name in "ab":
        ans_tune.run(study | {"name": name})
    (file,) = Path("cache/features").glob("*.sqlite")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    ans_tune.delete("a")
    assert file.exists()
    ans_tune.delete("b")
    assert not file.exists()
