"""Random crops and flips, as one gather on the device."""

import torch
from torch import Tensor
from torch.nn import functional

NOISE_PER_IMAGE = 3


def augment(images: Tensor, noise: Tensor, *, crop: bool, flip: bool) -> Tensor:
    """Transform rows × channels × height × width images by rows × NOISE_PER_IMAGE uniforms.

    A crop shifts by up to an eighth of the side, the customary 4 pixels at 32×32, and pads with black.
    """
    count, channels, height, width = images.shape
    padding = max(1, round(min(height, width) / 8)) if crop else 0
    shifts = (noise[:, :2] * (2 * padding + 1)).long().clamp(max=2 * padding)
    rows = torch.arange(height, device=images.device) + shifts[:, :1]
    columns = torch.arange(width, device=images.device) + shifts[:, 1:]
    if flip:
        columns = torch.where(noise[:, 2:] < 0.5, columns.flip(1), columns)
    pixels = rows[:, :, None] * (width + 2 * padding) + columns[:, None, :]
    padded = functional.pad(images, [padding] * 4).flatten(2)
    return padded.gather(2, pixels.view(count, 1, -1).expand(-1, channels, -1)).view(images.shape)
