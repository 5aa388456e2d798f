"""The built-in networks, each cut into stages. A regulariser acts on the output of every stage."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import nn

from ans_tune.catalog.settings import builder_keywords
from ans_tune.models.ramps import Ramps
from ans_tune.models.table_layout import TableLayout
from ans_tune.models.tabular import tabular_stages
from ans_tune.models.user import Builder, user_stages
from ans_tune.models.weight_count import SMALLEST_MAP, VGG_BLOCKS, VGG_DENSE

Part = tuple[list[nn.Module], int]
"""Layers that end in an activation, and the units or channels that they emit."""


class Backbone(NamedTuple):
    """Each stage emits rows × width features, or maps of so many channels. A linear head reads the last."""

    stages: list[nn.Module]
    widths: list[int]


def build_backbone(
    model: str | Builder,
    shape: tuple[int, ...],
    settings: Mapping[str, Any],
    layout: TableLayout | None = None,
) -> Backbone:
    # The depth process draws no `layers`, and a user's model under it is built with one.
    width, layers = settings["width"], settings.get("layers", 1)
    if model == "mlp":
        return mlp(*mlp_stem(shape, settings), width, layers)
    if model == "tabular":
        layout = layout or TableLayout.of(math.prod(shape))
        return Backbone(tabular_stages(layout, settings, layers), [width] * layers)
    if model == "cnn":
        convolutional, dense = cnn(shape, width, layers)
    elif model == "resnet50":
        convolutional, dense = resnet50(shape, settings.get("stem") == "7x7")
    elif model == "vgg16":
        convolutional, dense = vgg16(shape, settings.get("batch_norm", False))
    else:
        return Backbone(*user_stages(model, shape, width, layers, builder_keywords(settings)))
    if not (settings.get("method") == "ans" and settings.get("ans.channels")):
        dense[0][0][:0] = [layer for block, _ in convolutional for layer in block]
        convolutional = []
    parts = [*convolutional, *dense]
    return Backbone([nn.Sequential(*block) for block, _ in parts], [units for _, units in parts])


def mlp_stem(shape: tuple[int, ...], settings: Mapping[str, Any]) -> tuple[nn.Module, int]:
    """What comes before an MLP's first layer, and the number of features that it emits."""
    bins = settings.get("bins", 0)
    return Ramps(bins, settings["bin_weight"]) if bins else nn.Flatten(), math.prod(shape) * (1 + bins)


def mlp(stem: nn.Module, features: int, width: int, layers: int) -> Backbone:
    first = nn.Sequential(stem, nn.Linear(features, width), nn.ReLU())
    rest = (nn.Sequential(nn.Linear(width, width), nn.ReLU()) for _ in range(layers - 1))
    return Backbone([first, *rest], [width] * layers)


def cnn(shape: tuple[int, ...], width: int, layers: int) -> tuple[list[Part], list[Part]]:
    """`layers` convolutions of `width` channels, pooled while the map is large, then one dense layer."""
    channels, rows, columns = shape
    parts = []
    for _ in range(layers):
        block = [nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
        channels = width
        if min(rows, columns) > SMALLEST_MAP:
            block.append(nn.MaxPool2d(2))
            rows, columns = rows // 2, columns // 2
        parts.append((block, width))
    return parts, [([nn.Flatten(), nn.Linear(width * rows * columns, width), nn.ReLU()], width)]


def resnet50(shape: tuple[int, ...], large_stem: bool) -> tuple[list[Part], list[Part]]:
    """ResNet-50 up to its pooled features. The stem for 32×32 images is 3×3, with stride 1 and no pooling."""
    from torchvision import models

    network = models.resnet50(num_classes=1)
    first = nn.Conv2d(shape[0], 64, *((7, 2, 3) if large_stem else (3, 1, 1)), bias=False)
    stem = [first, network.bn1, network.relu, *[network.maxpool] * large_stem]
    groups = [[*stem, network.layer1], [network.layer2], [network.layer3]]
    last = [network.layer4, network.avgpool, nn.Flatten()]
    return list(zip(groups, (256, 512, 1024), strict=True)), [(last, network.fc.in_features)]


def vgg16(shape: tuple[int, ...], batch_norm: bool) -> tuple[list[Part], list[Part]]:
    """VGG-16 without its dropout. Five poolings leave 512 features of a 32×32 image; larger maps are averaged."""
    channels, parts = shape[0], []
    for width, count in VGG_BLOCKS:
        block: list[nn.Module] = []
        for _ in range(count):
            convolution = nn.Conv2d(channels, width, 3, padding=1)
            # Under torch's own initialisation the signal fades over 13 layers, and training never starts.
            nn.init.kaiming_normal_(convolution.weight, mode="fan_out", nonlinearity="relu")
            block += [convolution, *[nn.BatchNorm2d(width)] * batch_norm, nn.ReLU()]
            channels = width
        parts.append(([*block, nn.MaxPool2d(2, ceil_mode=True)], width))
    first = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, VGG_DENSE), nn.ReLU()]
    return parts, [(first, VGG_DENSE), ([nn.Linear(VGG_DENSE, VGG_DENSE), nn.ReLU()], VGG_DENSE)]
