"""Builds an encoder's network from its files, with timm or transformers. Nothing here reaches for the network."""

import contextlib
import copy
import inspect
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from ans_tune.encoders.configuration import checked_config, is_timm, takes_any_size
from ans_tune.encoders.encoder import POOLING, WEIGHTS, Encoder, EncoderFacts, read_json, refusing
from ans_tune.encoders.pooling import PooledLayer, pooled
from ans_tune.errors import InputError, first_line

_ROUNDING = 1e-4
_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


class TextNetwork(nn.Module):
    """Padded tokens to rows × width, pooled as the encoder was trained."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self._facts = facts = encoder.facts
        with _explained(encoder), _on_disk(encoder) as folder:
            self.body = _from_transformers(encoder, folder)
            from transformers import AutoTokenizer

            self._tokeniser = AutoTokenizer.from_pretrained(folder, **_LOCAL).backend_tokenizer
            self.layers = nn.Sequential(*(PooledLayer(layer, encoder.files) for layer in facts.layers))
        self._tokeniser.no_padding()
        self._tokeniser.enable_truncation(facts.tokens or 1)
        self.padding = self.body.config.pad_token_id or 0
        takes_first = read_json(encoder.files, POOLING).get("pooling_mode_cls_token")
        self._modes = facts.pooling or ["cls" if takes_first else "mean"]
        self._unpooled = 0
        if facts.prompt and not facts.pools_prompt:
            are_special = self.tokenised("").special_tokens_mask
            self._unpooled = len(are_special) - are_special[-1]

    def tokenised(self, text: str) -> Any:
        text = (self._facts.prompt + text).encode(errors="replace").decode()
        return self._tokeniser.encode(text.lower() if self._facts.lower_case else text)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.body(input_ids=tokens, attention_mask=mask).last_hidden_state
        if self._unpooled:  # An empty text keeps its last token.
            first = (mask.sum(1, True) - 1).clamp(max=self._unpooled)
            mask = mask * (torch.arange(mask.shape[1], device=mask.device) >= first)
        features = torch.cat([pooled(states, mask, mode) for mode in self._modes], 1)
        return self.layers(features)[:, : self._facts.width]


class ImageNetwork(nn.Module):
    """Standardised images, grey or in colour and of any size, to rows × width."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.side, self._keywords = encoder.facts.side or 0, {}
        self._blue_first, self._unmasked_patch = encoder.facts.blue_first, 0
        with _explained(encoder):
            config = checked_config(encoder.files, encoder.facts.name)
            self.is_timm, self._gives_maps = is_timm(config), "hidden_sizes" in config
            if self.is_timm:
                self.body = _from_timm(encoder, config)
                return
            with _on_disk(encoder) as folder:
                self.body = _from_transformers(encoder, folder)
        # ViT-MAE hides patches at random, even when it is not training.
        if config["model_type"] == "vit_mae" and encoder.facts.rules.encoder_steps:
            self.body.config.mask_ratio, self._unmasked_patch = 0.0, config.get("patch_size", 16)
        if "interpolate_pos_encoding" in inspect.signature(self.body.forward).parameters:
            self._keywords = {"interpolate_pos_encoding": True}

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] != (self.side, self.side):
            images = functional.interpolate(images, (self.side, self.side), mode="bilinear")
        images = images.expand(-1, 3, -1, -1)
        images = images.flip(1) if self._blue_first else images
        if self.is_timm:
            return self.body(images)
        keywords: dict[str, Any] = dict(self._keywords)
        if self._unmasked_patch:
            patches = torch.arange((self.side // self._unmasked_patch) ** 2, device=images.device)
            keywords["noise"] = patches.expand(images.shape[0], -1)
        outputs = self.body(pixel_values=images, **keywords)
        if self._gives_maps:
            return outputs.pooler_output.flatten(1)
        return torch.cat([outputs.last_hidden_state[:, 0], outputs.last_hidden_state[:, 1:].mean(1)], 1)


def build_network(encoder: Encoder) -> TextNetwork | ImageNetwork:
    with torch.random.fork_rng(devices=[]):  # Building must not move a trial's random stream.
        network = (TextNetwork if encoder.facts.reads == "text" else ImageNetwork)(encoder).eval()
        if encoder.facts.rules.encoder_steps:
            _require_repeats(network, encoder.facts)
    return network


@torch.no_grad()
def _require_repeats(network: TextNetwork | ImageNetwork, facts: EncoderFacts) -> None:
    if isinstance(network, TextNetwork):
        tokens = torch.tensor(
            [network.tokenised("Is this read the same way twice?").ids or [network.padding]]
        )
        inputs = [tokens, torch.ones_like(tokens)]
    else:
        inputs = [torch.linspace(0, 99, network.side**2).sin().view(1, 1, network.side, -1)]
    with failure_explained(facts):
        first, second = network(*inputs), network(*inputs)
    if not (first - second).norm() <= _ROUNDING * first.norm():
        raise InputError(
            f"The encoder {facts.name} gives other features each time for the same input, so its predictions "
            "would not repeat. Name another."
        )


def failure_explained(facts: EncoderFacts) -> contextlib.AbstractContextManager[None]:
    errors = AssertionError, ValueError, TypeError, LookupError, RuntimeError
    cure = "Leave `data.image_size` out, or name another." if facts.side else "Name another."
    return refusing(errors, f"The encoder {facts.name} fails", cure)


_built: dict[str, nn.Module] = {}


def fresh_backbone(encoder: Encoder) -> nn.Module:
    """A copy to be trained. A process loads the original once."""
    if encoder.key not in _built:
        _built.clear()
        _built[encoder.key] = build_network(encoder)
    backbone = copy.deepcopy(_built[encoder.key])
    for parameter in backbone.parameters():
        vars(parameter)["is_pretrained"] = True
    return backbone


def _from_timm(encoder: Encoder, config: dict[str, Any]) -> nn.Module:
    import timm

    if not timm.is_model(name := config["architecture"]) or ":" in name:
        raise ValueError(f"timm has no architecture {name}")
    keywords = config.get("model_args", {}) | {key: config[key] for key in ("global_pool",) if key in config}
    if takes_any_size(name):
        keywords |= {"dynamic_img_size": True, "dynamic_img_pad": True}
    network = timm.create_model(name, **keywords | {"num_classes": 0})
    if WEIGHTS in encoder.files:
        _require_all(
            network.load_state_dict(safetensors.torch.load(encoder.files[WEIGHTS]), False).missing_keys
        )
    return network


def _from_transformers(encoder: Encoder, folder: str) -> Any:
    import transformers

    checked_config(encoder.files, encoder.facts.name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL)
    if WEIGHTS not in encoder.files:
        return transformers.AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)
    network, told = transformers.AutoModel.from_pretrained(
        folder, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **_LOCAL
    )
    _require_all([name for name in told["missing_keys"] if not name.startswith("pooler.")])
    return network


def _require_all(missing: list[str]) -> None:
    """The libraries would leave these at random."""
    if missing:
        raise ValueError(f"its weights lack {min(missing)}")


@contextlib.contextmanager
def _on_disk(encoder: Encoder) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="ans-tune-encoder-", ignore_cleanup_errors=True) as folder:
        for name, content in encoder.files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(content)
        yield folder


@contextlib.contextmanager
def _explained(encoder: Encoder) -> Iterator[None]:
    # The tokenisers' library raises nothing narrower than Exception.
    with refusing((Exception,), f"The encoder {encoder.facts.name} cannot be loaded", "Name another."):
        try:
            yield
        except ImportError as error:
            raise InputError(
                f"The encoder {encoder.facts.name} needs an extra, on every node: pip install 'ans-tune[encoders]' "
                f"({first_line(error):.200})."
            ) from None
