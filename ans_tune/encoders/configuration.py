"""What an encoder's files say of it. Importing its library would take seconds, which `check` and a driver save."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from ans_tune.encoders.encoder import CONFIG, LENGTH, PREPROCESSOR, WEIGHTS, EncoderFacts, read_json, refusing
from ans_tune.encoders.sentence_modules import sentence_facts
from ans_tune.errors import InputError
from ans_tune.tables.reading_version import rules_of

_MOST_TOKENS, _LARGEST_USUAL_SIDE = 256, 224
_OF_ANY_SIZE = ("dinov2", "vit", "resnet", "convnext", "convnextv2")
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_BEFORE_THE_CLASSIFIER = ("conv_head.weight", "head.pre_logits.fc.weight", "pre_logits.fc2.weight")
# With these, a configuration has its library fetch kernels, or read further files.
_FETCHING_KEYS = {
    "quantization_config",
    "transformers_weights",
    "configuration_files",
    "backbone",
    "checkpoint_path",
    "pretrained",
    "pretrained_cfg_overlay",
}


def checked_config(files: Mapping[str, bytes], name: str) -> dict[str, Any]:
    config = read_json(files, CONFIG)
    if key := _key_that_loads_more(config):
        raise InputError(
            f"The encoder {name} asks for code or files from elsewhere (`{key}` in its {CONFIG}), which are never "
            "loaded. Name another."
        )
    return config


def _key_that_loads_more(section: dict[str, Any]) -> str | None:
    for key, value in section.items():
        names_a_kernel = "implementation" in key and "/" in str(value)
        if key == "auto_map" or names_a_kernel or (value and key in _FETCHING_KEYS):
            return key
        if isinstance(value, dict) and (inner := _key_that_loads_more(value)):
            return inner
    return None


def is_timm(config: Mapping[str, Any]) -> bool:
    return "architecture" in config


def facts_of(files: Mapping[str, bytes], known: dict[str, Any]) -> EncoderFacts:
    follows_all = rules_of(known["reading"]).encoder_steps
    with refused_if_unreadable(known["name"]):
        config = checked_config(files, known["name"])
        if is_timm(config):
            own = _of_timm(config, files[WEIGHTS])
        elif "tokenizer.json" in files or "vocab.txt" in files:
            own = _of_text(config, files)
            if follows_all:
                own |= sentence_facts(files, known["name"], own["width"])
                most = read_json(files, "tokenizer_config.json").get("model_max_length")
                if most and not read_json(files, LENGTH).get("max_seq_length"):
                    own["tokens"] = min(own["tokens"], most)
        elif "num_channels" in config or PREPROCESSOR in files:
            preprocessor = _IMAGENET | read_json(files, PREPROCESSOR)
            own = _of_images(config, preprocessor) | (_of_switches(preprocessor) if follows_all else {})
        else:
            raise ValueError("it has neither tokenizer.json nor preprocessor_config.json")
        return EncoderFacts(**known, **own)


def refused_if_unreadable(name: str) -> AbstractContextManager[None]:
    errors = ValueError, LookupError, TypeError, AttributeError, ZeroDivisionError
    fault = f"{name} is no encoder of text or of images that can be read"
    return refusing(errors, fault, "Name one like BERT, ViT or ResNet.")


def _of_timm(config: dict[str, Any], weights: bytes) -> dict[str, Any]:
    """Some networks have a further layer between `num_features` and their classifier."""
    usual = config["pretrained_cfg"]
    header = json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])
    classifier = header.get(f"{usual.get('classifier')}.weight")
    last = next((header[name] for name in _BEFORE_THE_CLASSIFIER if name in header), None)
    width = classifier["shape"][1] if classifier else last["shape"][0] if last else config["num_features"]
    side = usual["input_size"][-1]
    return {
        "reads": "images",
        "width": width,
        "side": min(side, _LARGEST_USUAL_SIDE) if "dinov2" in config["architecture"] else side,
        "mean": usual["mean"],
        "std": usual["std"],
    }


def _of_text(config: dict[str, Any], files: Mapping[str, bytes]) -> dict[str, Any]:
    # RoBERTa's positions begin at 2.
    limits = [read_json(files, LENGTH).get("max_seq_length"), config.get("max_position_embeddings", 2) - 2]
    width = config.get("hidden_size") or config["dim"]
    return {"reads": "text", "width": width, "tokens": min([_MOST_TOKENS, *filter(None, limits)])}


def _of_images(config: dict[str, Any], preprocessor: dict[str, Any]) -> dict[str, Any]:
    """A transformer gives its first token beside the mean of the others."""
    return {
        "reads": "images",
        "width": config["hidden_sizes"][-1] if "hidden_sizes" in config else 2 * config["hidden_size"],
        "side": min(config.get("image_size", _LARGEST_USUAL_SIDE), _LARGEST_USUAL_SIDE),
        "mean": preprocessor["image_mean"],
        "std": preprocessor["image_std"],
    }


def _of_switches(preprocessor: dict[str, Any]) -> dict[str, Any]:
    """The preprocessor's steps as one `mean` and `std`, for red, green and blue from 0 to 1."""
    factor = (
        255 * preprocessor.get("rescale_factor", 1 / 255) if preprocessor.get("do_rescale", True) else 255
    )
    offset = bool(preprocessor.get("rescale_offset"))
    blue_first = bool(preprocessor.get("do_flip_channel_order") or preprocessor.get("do_flip_channels"))
    usual = [preprocessor[f"image_{one}"] for one in ("mean", "std")]
    mean, std = (
        one if isinstance(one, list) else [one] * 3
        for one in (usual if preprocessor.get("do_normalize", not blue_first) else (0, 1))
    )
    return {
        "mean": [(one + offset) / factor for one in mean],
        "std": [one / factor for one in std],
        "blue_first": blue_first,
    }


def side_step(files: Mapping[str, bytes]) -> int | None:
    """An image's side should be a multiple of this. None if the encoder takes only its usual size."""
    config = read_json(files, CONFIG)
    if not is_timm(config):
        return config.get("patch_size", 16) if config["model_type"] in _OF_ANY_SIZE else None
    if takes_any_size(name := config["architecture"]):
        return 14 if "patch14" in name else 16
    return None if config["pretrained_cfg"].get("fixed_input_size") else 16


def takes_any_size(architecture: str) -> bool:
    """Of timm's transformers, if they are built so."""
    return architecture.startswith(("vit_", "deit", "eva")) and "relpos" not in architecture


def is_transformer(files: Mapping[str, bytes]) -> bool:
    config = read_json(files, CONFIG)
    return (
        config["pretrained_cfg"].get("fixed_input_size") if is_timm(config) else "hidden_sizes" not in config
    )
