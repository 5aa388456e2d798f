"""An encoder as plain data, which can go to a worker or into an export."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from ans_tune.limits import LARGEST_SIDE

WEIGHTS, CONFIG = "model.safetensors", "config.json"
POOLING, LENGTH, PREPROCESSOR = (
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "preprocessor_config.json",
)
TOKENISER = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.txt")
FILES = (CONFIG, WEIGHTS, POOLING, LENGTH, PREPROCESSOR, *TOKENISER)
"""All that is ever downloaded, read or shipped: no pickle and no code."""


class EncoderFacts(BaseModel):
    """`revision` is the hub's commit, or for a folder the start of `sha256`, which is of the encoder's files.

    A text is cut at `tokens`. An image is cropped to a square of `side` pixels, and standardised by `mean` and `std`.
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
        return f"{self.facts.sha256[:32]}-{self.facts.side or self.facts.tokens}"

    def notice(self) -> str:
        size = f"{sum(map(len, self.files.values())) / 1e6:,.0f} MB"
        state = (
            f"Downloaded {size} for the encoder"
            if self.downloaded
            else f"Found here the {size} of the encoder"
        )
        return f"{state} {self.facts}."

    def at_side(self, side: int | None) -> Self:
        return replace(self, facts=self.facts.model_copy(update={"side": side})) if side else self

    def for_pixels_of(self, dataset: object) -> Self:
        return self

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
        files = {name: arrays[name].tobytes() for name in FILES if name in arrays}
        return cls(facts, files) if checksum(files) == facts.sha256 else None


def checksum(files: Mapping[str, bytes]) -> str:
    digests = (name.encode() + hashlib.sha256(files[name]).digest() for name in sorted(files))
    return hashlib.sha256(b"".join(digests)).hexdigest()
