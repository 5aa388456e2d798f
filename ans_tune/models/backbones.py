"""The built-in networks, each cut into stages. A regulariser acts on the output of every stage."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import nn

from ans_tune.models.ramps import Ramps
from ans_tune.models.user import Builder, user_stages

_SMALLEST_MAP = 4


class Backbone(NamedTuple):
    """Each stage emits rows × width features after an activation. A linear head reads the last."""

    stages: list[nn.Module]
    widths: list[int]


def build_backbone(model: str | Builder, shape: tuple[int, ...], settings: Mapping[str, Any]) -> Backbone:
    # The depth process draws no `layers`, and a user's model under it is built with one.
    width, layers = settings["width"], settings.get("layers", 1)
    if model == "mlp":
        return mlp(*mlp_stem(shape, settings), width, layers)
    if model == "cnn":
        return cnn(shape, width, layers)
    return resnet50(shape) if model == "resnet50" else Backbone(*user_stages(model, shape, width, layers))


def mlp_stem(shape: tuple[int, ...], settings: Mapping[str, Any]) -> tuple[nn.Module, int]:
    """What comes before an MLP's first layer, and the number of features that it emits."""
    bins = settings.get("bins", 0)
    return Ramps(bins, settings["bin_weight"]) if bins else nn.Flatten(), math.prod(shape) * (1 + bins)


def mlp(stem: nn.Module, features: int, width: int, layers: int) -> Backbone:
    first = nn.Sequential(stem, nn.Linear(features, width), nn.ReLU())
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
