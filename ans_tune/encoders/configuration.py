"""What an encoder's files say of it. Importing its library would take seconds, which `check` and a driver save."""

import json
from collections.abc import Mapping
from typing import Any

from ans_tune.encoders.encoder import CONFIG, LENGTH, PREPROCESSOR, WEIGHTS, EncoderFacts
from ans_tune.errors import InputError, first_line

_MOST_TOKENS, _LARGEST_USUAL_SIDE = 256, 224
_OF_ANY_SIZE = ("dinov2", "vit", "resnet", "convnext", "convnextv2")
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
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


def read_json(files: Mapping[str, bytes], name: str) -> dict[str, Any]:
    return dict(json.loads(files.get(name, b"{}")))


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
    try:
        config = checked_config(files, known["name"])
        if is_timm(config):
            own = _of_timm(config, files[WEIGHTS])
        elif "tokenizer.json" in files or "vocab.txt" in files:
            own = _of_text(config, files)
        elif "num_channels" in config or PREPROCESSOR in files:
            own = _of_images(config, _IMAGENET | read_json(files, PREPROCESSOR))
        else:
            raise ValueError("it has neither tokenizer.json nor preprocessor_config.json")
        return EncoderFacts(**known, **own)
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{known['name']} is no encoder of text or of images that can be read ({first_line(error):.200}). "
            "Name one like BERT, ViT or ResNet."
        ) from None


def _of_timm(config: dict[str, Any], weights: bytes) -> dict[str, Any]:
    """Some networks have a further layer between `num_features` and their classifier."""
    usual = config["pretrained_cfg"]
    header = json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])
    classifier = header.get(f"{usual.get('classifier')}.weight")
    side = usual["input_size"][-1]
    return {
        "reads": "images",
        "width": classifier["shape"][1] if classifier else config["num_features"],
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
    return architecture.startswith(("vit_", "deit", "eva"))


def is_transformer(files: Mapping[str, bytes]) -> bool:
    config = read_json(files, CONFIG)
    return (
        config["pretrained_cfg"].get("fixed_input_size") if is_timm(config) else "hidden_sizes" not in config
    )
