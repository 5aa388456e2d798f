"""The built-in networks, each cut into stages. A regulariser acts on the output of every stage."""

import math
from typing import NamedTuple

from torch import nn

_SMALLEST_MAP = 4


class Backbone(NamedTuple):
    """Each stage emits rows × width features after an activation. A linear head reads the last."""

    stages: list[nn.Module]
    widths: list[int]


def build_backbone(model: str, shape: tuple[int, ...], width: int, layers: int) -> Backbone:
    if model == "resnet50":
        return resnet50(shape)
    return {"mlp": mlp, "cnn": cnn}[model](shape, width, layers)


def mlp(shape: tuple[int, ...], width: int, layers: int) -> Backbone:
    first = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), width), nn.ReLU())
    rest = (nn.Sequential(nn.Linear(width, width), nn.ReLU()) for _ in range(layers - 1))
    return Backbone([first, *rest], [width] * layers)


def cnn(shape: tuple[int, ...], width: int, layers: int) -> Backbone:
    """`layers` convolutions of `width` channels, pooled while the map is large, then one dense layer."""
    channels, rows, columns = shape
    blocks: list[nn.Module] = []
    for _ in range(layers):
        blocks += [nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
        channels = width
        if min(rows, columns) > _SMALLEST_MAP:
            blocks.append(nn.MaxPool2d(2))
            rows, columns = rows // 2, columns // 2
    dense = nn.Linear(width * rows * columns, width)
    return Backbone([nn.Sequential(*blocks, nn.Flatten(), dense, nn.ReLU())], [width])


def resnet50(shape: tuple[int, ...]) -> Backbone:
    """ResNet-50 up to its pooled features, with the stem for 32×32 images: 3×3, stride 1, no pooling."""
    from torchvision import models

    network = models.resnet50(num_classes=1)
    features = network.fc.in_features
    network.conv1 = nn.Conv2d(shape[0], 64, 3, padding=1, bias=False)
    network.maxpool = network.fc = nn.Identity()
    return Backbone([network], [features])
