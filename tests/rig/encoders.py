"""Tiny encoders with random weights, saved as the hub's are, and data for them."""

import json
import string

import numpy as np
import pandas as pd
import torch

TOPICS = {
    "billing": ["invoice", "refund", "charge", "price"],
    "delivery": ["parcel", "courier", "late", "address"],
    "login": ["password", "account", "locked", "reset"],
}
FILLERS = ["please", "help", "my", "the", "is", "today", "again", "thanks"]


def tickets(rows=150):
    """`topic` follows from the words of `message`, and `hours` from those and from `age`."""
    random, topics = np.random.default_rng(0), [list(TOPICS)[row % 3] for row in range(rows)]
    words = [[*random.choice(TOPICS[topic], 3), *random.choice(FILLERS, 3)] for topic in topics]
    age = random.integers(18, 80, rows)
    return pd.DataFrame(
        {
            "age": age,
            "message": [" ".join(random.permutation(own)) for own in words],
            "region": random.choice(list("abcdefghij"), rows),
            "hours": age / 20 + 3 * (np.arange(rows) % 3),
            "topic": topics,
        }
    )


def _carded(folder):
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    return str(folder)


def text_encoder(folder):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *np.ravel([*TOPICS.values()]).tolist()]
    words += [start + letter for start in ("", "##") for letter in string.ascii_lowercase]
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
    BertModel(BertConfig(vocab_size=len(words), max_position_embeddings=34, **sizes)).save_pretrained(folder)
    BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(folder)
    return _carded(folder)


def timm_encoder(folder):
    import timm
    from safetensors.torch import save_file

    torch.manual_seed(0)
    sizes = {"channels": [8, 8, 16, 16], "layers": [1, 1, 1, 1]}
    network = timm.create_model("resnet18", num_classes=5, **sizes)
    usual = {"input_size": [3, 32, 32], "mean": [0.5] * 3, "std": [0.25] * 3, "classifier": "fc"}
    config = {"architecture": "resnet18", "num_features": 16, "model_args": sizes, "pretrained_cfg": usual}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), folder / "model.safetensors")
    return _carded(folder)


def transformer_encoder(folder):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    Dinov2Model(Dinov2Config(image_size=224, patch_size=28, **sizes)).save_pretrained(folder)
    return _carded(folder)
