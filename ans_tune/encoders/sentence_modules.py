"""What the files that sentence-transformers writes say of a text encoder: its pooling, further layers and prompt.

That library is not called. A driver needs the width without importing torch, and the library falls back on pickles,
and on Tanh for an activation that it does not trust.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, get_args

from ans_tune.encoders.encoder import CONFIG, LENGTH, POOLING, WEIGHTS, Activation, read_json

MODULES, PROMPTS, CARD = "modules.json", "config_sentence_transformers.json", "README.md"
# In the order in which their outputs are joined.
_OLDER_KEYS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
# E5 has its prompt only in its card.
_E5_PROMPT, _E5_NAME = "query: ", r"(?i)(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)"
_E5_CARD = b'should start with "query: "'


def module_files(files: Mapping[str, bytes]) -> list[str]:
    """The further files that the modules need."""
    needs = {"Pooling": [CONFIG], "Dense": [CONFIG, WEIGHTS], "LayerNorm": [WEIGHTS]}
    return [f"{folder}/{file}" for kind, folder in _modules(files) for file in needs.get(kind, ())]


def sentence_facts(files: Mapping[str, bytes], name: str, width: int) -> dict[str, Any]:
    """`width` is that of a token. Raises ValueError for what cannot be followed."""
    if missing := [file for file in module_files(files) if file not in files]:
        raise ValueError(f"it lacks {missing[0]}, and a pickle is never loaded")
    modules = _modules(files) or [("Transformer", ""), ("Pooling", POOLING.partition("/")[0])]
    if (kinds := [kind for kind, _ in modules])[:2] != ["Transformer", "Pooling"]:
        raise ValueError(f"its modules are {', '.join(kinds)}, and must begin with Transformer and Pooling")
    pooling, settings = read_json(files, f"{modules[1][1]}/{CONFIG}"), read_json(files, PROMPTS)
    modes, layers = _modes(pooling), []
    width *= len(modes)
    for kind, folder in (module for module in modules[2:] if module[0] != "Dropout"):
        layer, width = _layer(kind, folder, read_json(files, f"{folder}/{CONFIG}"), width)
        layers.append(layer)
    default = settings.get("default_prompt_name")
    is_e5 = re.search(_E5_NAME, name) or _E5_CARD in files.get(CARD, b"")
    return {
        "width": min(width, settings.get("truncate_dim") or width),
        "pooling": modes,
        "layers": layers,
        "prompt": (settings["prompts"][default] if default else "") or _E5_PROMPT * bool(is_e5),
        "pools_prompt": pooling.get("include_prompt", True),
        "lower_case": bool(read_json(files, LENGTH).get("do_lower_case")),
    }


def _modules(files: Mapping[str, bytes]) -> list[tuple[str, str]]:
    """Each one's kind and folder. A class from another package keeps its full name, and so is no known kind."""
    found = []
    for module in json.loads(files.get(MODULES, b"[]")):
        kind, folder = str(module["type"]), module["path"]
        if not re.fullmatch(r"[\w-]*", folder):
            raise ValueError(f"its module {folder!r} is in no folder of its own")
        found.append((kind.rpartition(".")[2] if kind.startswith("sentence_transformers.") else kind, folder))
    return found


def _modes(pooling: dict[str, Any]) -> list[str]:
    by_key = {f"pooling_mode_{key}": mode for mode, key in _OLDER_KEYS.items()}
    older = [mode for key, mode in by_key.items() if pooling.get(key)]
    older += [
        key for key, on in pooling.items() if on and key.startswith("pooling_mode_") and key not in by_key
    ]
    named = pooling.get("pooling_mode") or older or "mean"
    modes = [named] if isinstance(named, str) else list(named)
    if unknown := [mode for mode in modes if mode not in _OLDER_KEYS]:
        raise ValueError(f"its pooling mode {unknown[0]!r} is unknown")
    return modes


def _layer(kind: str, folder: str, config: dict[str, Any], width: int) -> tuple[dict[str, Any], int]:
    """With the width that it leaves."""
    if kind not in ("Dense", "LayerNorm", "Normalize"):
        raise ValueError(f"its module {kind} is unknown")
    if {config.get(f"module_{end}_name") for end in ("input", "output")} - {None, "sentence_embedding"}:
        raise ValueError(f"its module {folder} is not for the pooled text")
    if kind != "Dense":
        return {"kind": kind, "folder": folder}, width
    function = config.get("activation_function", "torch.nn.Tanh")
    if not function.startswith("torch.nn.") or function.rpartition(".")[2] not in get_args(Activation):
        raise ValueError(f"its activation {function} is unknown")
    own = {"activation": function.rpartition(".")[2], "residual": config.get("use_residual", False)}
    return {"kind": kind, "folder": folder} | own, config["out_features"]
