"""An image encoder as a study's network, to be fine-tuned."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ans_tune.encoders.encoder import Encoder
from ans_tune.errors import InputError
from ans_tune.sources.dataset import Dataset

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class PretrainedBuilder:
    """It builds the network as a user's function would. It travels with the data, so the weights reach every node."""

    encoder: Encoder

    def __call__(self) -> "nn.Module":
        from ans_tune.encoders.networks import fresh_backbone

        return fresh_backbone(self.encoder)


def for_fine_tuning(dataset: Dataset, encoder: Encoder) -> Dataset:
    """Colour from 0 to 255 is standardised as the encoder's own were. Other pixels keep their own statistics."""
    facts = encoder.facts
    if dataset.shape[0] not in (1, 3):
        raise InputError(
            f"The model {facts.name} takes 1 or 3 channels, and these images have {dataset.shape[0]}."
        )
    is_to_255 = dataset.train.inputs.dtype == np.uint8 or dataset.origin.pixel_scale
    if is_to_255 and dataset.shape[0] == len(facts.mean):
        dataset = replace(dataset, mean=255 * np.array(facts.mean), std=255 * np.array(facts.std))
    return replace(dataset, backbone=PretrainedBuilder(encoder))
