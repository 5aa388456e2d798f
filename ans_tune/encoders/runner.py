"""Runs an encoder on texts or images. A row's features do not depend on the other rows of its batch.

That rules out torch's int8 layers, which scale the activations by the whole batch's range.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ans_tune.encoders.encoder import Encoder, EncoderFacts
from ans_tune.encoders.items import ImageFile, Item, Portable, portable
from ans_tune.encoders.networks import ImageNetwork, TextNetwork, build_network, failure_explained
from ans_tune.sources.pixels import array_pixels, file_pixels

# On a core, a batch that stays in the cache is the quickest.
_TOKENS_A_BATCH, _PIXELS_A_BATCH, _LARGER_ON_A_GPU = 1024, 200_000, 16
# No tokeniser makes a token of more characters, so the rest of a text need not be read.
_MOST_CHARACTERS_A_TOKEN = 40


class Runner:
    def __init__(self, encoder: Encoder, device: torch.device | None = None) -> None:
        self._facts, self._device = encoder.facts, device or torch.device("cpu")
        self._network = build_network(encoder).to(self._device)
        self._batch_factor = _LARGER_ON_A_GPU if self._device.type == "cuda" else 1

    @torch.no_grad()
    def encode(self, items: Sequence[Item | Portable], side: int | None = None) -> NDArray[np.float32]:
        """Rows × (width + 1): features with a mean square of 1, and last a 1 for a text that was cut."""
        network, facts = self._network, self._facts
        encoded = np.zeros((len(items), facts.width + 1), np.float32)
        if isinstance(network, TextNetwork):
            batches = self._of_texts(network, items, encoded[:, -1])
        else:
            batches = self._of_images(network, items, side or facts.side or 0)
        with failure_explained(facts):
            for rows, features in batches:
                encoded[rows, :-1] = (functional.normalize(features) * facts.width**0.5).cpu().numpy()
        return encoded

    def _of_texts(
        self, network: TextNetwork, texts: Sequence[Any], cut: NDArray[np.float32]
    ) -> Iterator[tuple[list[int], Tensor]]:
        """From the longest to the shortest, so that little of a batch is padding."""
        most = _MOST_CHARACTERS_A_TOKEN * (self._facts.tokens or 0)
        tokenised = [network.tokenised(text[:most]) for text in texts]
        cut[:] = [
            bool(one.overflowing) or len(text) > most for one, text in zip(tokenised, texts, strict=True)
        ]
        tokens = [torch.tensor(one.ids or [network.padding]) for one in tokenised]
        order = sorted(range(len(tokens)), key=lambda row: -len(tokens[row]))
        while order:
            count = max(1, self._batch_factor * _TOKENS_A_BATCH // len(tokens[order[0]]))
            rows, order = order[:count], order[count:]
            padded = torch.nn.utils.rnn.pad_sequence([tokens[row] for row in rows], True, network.padding)
            mask = torch.arange(padded.shape[1]) < torch.tensor([len(tokens[row]) for row in rows])[:, None]
            yield rows, network(padded.to(self._device), mask.long().to(self._device))

    def _of_images(
        self, network: ImageNetwork, images: Sequence[Any], side: int
    ) -> Iterator[tuple[list[int], Tensor]]:
        network.side, count = side, max(1, self._batch_factor * _PIXELS_A_BATCH // side**2)
        mean, std = (255 * torch.tensor(one).view(-1, 1, 1) for one in (self._facts.mean, self._facts.std))
        for start in range(0, len(images), count):
            rows = list(range(len(images))[start : start + count])
            pixels = torch.from_numpy(
                np.stack([_pixels(portable(images[row]), side, self._facts) for row in rows])
            )
            yield rows, network(((pixels - mean) / std).to(self._device))


def _pixels(image: Any, side: int, facts: EncoderFacts) -> NDArray[Any]:
    if isinstance(image, ImageFile):
        return file_pixels(image.path, image.content, (3, side, side), facts.pixel_scale, facts.reading)
    return array_pixels(image, side, facts.pixel_scale)
