"""An encoder as plain data, which can go to a worker or into an export."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from ans_tune.errors import InputError, first_line
from ans_tune.limits import LARGEST_SIDE
from ans_tune.sources.dataset import Dataset
from ans_tune.sources.pixel_scale import PixelScale, scale_of_arrays
from ans_tune.tables.reading_version import READING, ReadingRules, rules_of

WEIGHTS, CONFIG = "model.safetensors", "config.json"
POOLING, LENGTH, PREPROCESSOR = (
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "preprocessor_config.json",
)
TOKENISER = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.txt")
FILES = (CONFIG, WEIGHTS, POOLING, LENGTH, PREPROCESSOR, *TOKENISER)
"""With those of its layers, all that is ever sent or stored: no pickle and no code."""
_OF_A_LAYER = r"[\w-]+/model\.safetensors"

Activation = Literal[
    "Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid", "LeakyReLU", "ELU", "Mish", "Softplus"
]
Pooling = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


class Layer(BaseModel):
    """It follows the pooling. Any weights are in its `folder`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["Dense", "LayerNorm", "Normalize"]
    folder: str
    activation: Activation = "Identity"
    residual: bool = False


class EncoderFacts(BaseModel):
    """`revision` is the hub's commit, or for a folder the start of `sha256`, which is of the encoder's files.

    A text follows the `prompt`, and is cut at `tokens`. The outputs of each `pooling` are joined, and pass through
    the `layers`. Without a `pooling`, it is the first token if the older key of 1_Pooling says so, or else the mean.

    An image is put on the `pixel_scale`, cropped to a square of `side` pixels, and standardised by `mean` and `std`.
    `reading` is that of the rules that took these facts from its files.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    name: str
    revision: str
    licence: str | None
    sha256: str
    reads: Literal["text", "images"]
    width: PositiveInt
    tokens: PositiveInt | None = None
    side: int | None = Field(None, ge=1, le=LARGEST_SIDE)
    mean: list[float] = []
    std: list[PositiveFloat] = []
    reading: int = Field(ge=1, le=READING)
    pooling: list[Pooling] = []
    layers: list[Layer] = []
    prompt: str = ""
    pools_prompt: bool = True
    lower_case: bool = False
    blue_first: bool = False
    pixel_scale: PixelScale | None = None

    @property
    def rules(self) -> ReadingRules:
        return rules_of(self.reading)

    def __str__(self) -> str:
        licence = f"licence {self.licence}" if self.licence else "no licence stated"
        return f"{self.name} (revision {self.revision[:12]}, {licence})"


@dataclass(frozen=True)
class Encoder:
    """`source` is its full name or its folder. `downloaded` says that it was not on this machine before."""

    facts: EncoderFacts
    files: Mapping[str, bytes] = field(repr=False)
    source: str = ""
    downloaded: bool = False

    @property
    def key(self) -> str:
        """Stands for all that decides its features."""
        facts = self.facts
        key = f"{facts.sha256[:32]}-{facts.side or facts.tokens}"
        if not facts.rules.encoder_steps:
            return key
        # Without defaults, so that a further fact leaves the keys of stored studies as they are.
        own = facts.model_dump(exclude={"name", "revision", "licence", "reading"}, exclude_defaults=True)
        return f"{key}-{hashlib.sha256(json.dumps(own, sort_keys=True).encode()).hexdigest()[:16]}"

    def notice(self) -> str:
        size = f"{sum(map(len, self.files.values())) / 1e6:,.0f} MB"
        state = f"Downloaded {size} for" if self.downloaded else f"Found here the {size} of"
        prompt = f" Each text is given its prompt, {self.facts.prompt!r:.100}." * bool(self.facts.prompt)
        return f"{state} the encoder {self.facts}.{prompt}"

    def at_side(self, side: int | None) -> Self:
        return replace(self, facts=self.facts.model_copy(update={"side": side})) if side else self

    def for_pixels_of(self, dataset: Dataset) -> Self:
        """With the scale of the training images, if it is to encode images that have one."""
        images = next((run.items for run in dataset.origin.unencoded if run.split == "train"), ())
        if not self.facts.rules.all_images or self.facts.reads != "images":
            return self
        are_arrays = images and isinstance(images[0], np.ndarray)
        scale = scale_of_arrays(images) if are_arrays else dataset.origin.pixel_scale
        return replace(self, facts=self.facts.model_copy(update={"pixel_scale": scale}))

    def untrained(self) -> Self:
        """Only what builds its layers, for a model that has weights of its own."""
        files = {name: content for name, content in self.files.items() if name != WEIGHTS}
        return replace(self, facts=self.facts.model_copy(update={"sha256": checksum(files)}), files=files)

    def packed(self) -> bytes:
        """A safetensors file, with the bytes of each of its files as a tensor."""
        return safetensors.numpy.save(
            {name: np.frombuffer(one, np.uint8) for name, one in self.files.items()}
        )

    @classmethod
    def unpacked(cls, facts: EncoderFacts, packed: bytes) -> Self | None:
        """None if these are not the files that the `facts` are about."""
        try:
            arrays = safetensors.numpy.load(packed)
        except safetensors.SafetensorError:
            return None
        known = (name for name in arrays if name in FILES or re.fullmatch(_OF_A_LAYER, name))
        files = {name: arrays[name].tobytes() for name in known}
        return cls(facts, files) if checksum(files) == facts.sha256 else None


def read_json(files: Mapping[str, bytes], name: str) -> dict[str, Any]:
    return dict(json.loads(files.get(name, b"{}")))


def checksum(files: Mapping[str, bytes]) -> str:
    digests = (name.encode() + hashlib.sha256(files[name]).digest() for name in sorted(files))
    return hashlib.sha256(b"".join(digests)).hexdigest()


@contextlib.contextmanager
def refusing(errors: tuple[type[Exception], ...], fault: str, cure: str) -> Iterator[None]:
    """Turns these `errors`, of an encoder's files or its library, into one for the user."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise InputError(f"{fault} ({first_line(error):.200}). {cure}") from None
