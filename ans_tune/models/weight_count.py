"""How many weights a network has, by arithmetic: building it may take all memory, and importing torch takes seconds."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ans_tune.models.table_layout import PERIODIC_SIZE, TableLayout

SMALLEST_MAP = 4
VGG_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
VGG_DENSE = 4096
_RESNET_BUT_ITS_FIRST_LAYER = 23_498_624


class Outline(NamedTuple):
    """A backbone's weights, the widths of its dense stages, and the channels of those before them."""

    weights: int
    widths: list[int]
    channels: tuple[int, ...] = ()


def count_weights(
    model: str, shape: tuple[int, ...], outputs: int, settings: Mapping[str, Any], own: Outline | None = None
) -> int:
    """Those of the backbone, the method and the head. `own` is the outline of a user's network."""
    width, method = settings["width"], settings["method"]
    noise = int(outputs == 1)
    if method == "depth":
        count = settings["depth.truncation"]
        return (
            _residual_blocks(model, shape, settings, own, count) + 2 * count + _dense(width, outputs) + noise
        )
    if count := settings.get("residual"):
        dense, maps = (1, count) if model == "cnn" else (count, 0)
        own = Outline(_residual_blocks(model, shape, settings, own, count), [width] * dense, (width,) * maps)
    weights, widths, channels = own or _OUTLINES[model](shape, settings)
    if method == "ans":
        weights += sum(_dense(units, units) for units in (*widths, *channels * settings["ans.channels"]))
    return weights + _dense(widths[-1], outputs) + noise


def _residual_blocks(
    model: str, shape: tuple[int, ...], settings: Mapping[str, Any], own: Outline | None, count: int
) -> int:
    width = settings["width"]
    norm = 2 * width
    if model == "cnn":
        return 25 * shape[0] * width + (count - 1) * 9 * width**2 + _dense(width, width) + (count + 1) * norm
    stem = own or _OUTLINES[model](shape, {**settings, "layers": 1})
    if model == "mlp":  # The blocks take the place of its layers.
        stem = Outline(0, [_features(shape, settings)])
    return stem.weights + _dense(stem.widths[-1], width) + (count - 1) * _dense(width, width) + count * norm


def _dense(inputs: int, outputs: int) -> int:
    return (inputs + 1) * outputs


def _features(shape: tuple[int, ...], settings: Mapping[str, Any]) -> int:
    return math.prod(shape) * (1 + settings["bins"])


def _mlp(shape: tuple[int, ...], settings: Mapping[str, Any]) -> Outline:
    width, layers = settings["width"], settings["layers"]
    return Outline(
        _dense(_features(shape, settings), width) + (layers - 1) * _dense(width, width), [width] * layers
    )


def _tabular(shape: tuple[int, ...], settings: Mapping[str, Any]) -> Outline:
    """As if every feature were a number."""
    layout = TableLayout.of(math.prod(shape))
    width, layers, periods = settings["width"], settings["layers"], settings["periods"]
    inputs, waves = (
        layout.features + layout.learned_features(periods),
        len(layout.embedded(periods)) * periods,
    )
    first = waves * (2 + PERIODIC_SIZE) + inputs + _dense(inputs, width)
    return Outline(first + (layers - 1) * _dense(width, width), [width] * layers)


def _cnn(shape: tuple[int, ...], settings: Mapping[str, Any]) -> Outline:
    (channels, rows, columns), width, layers = shape, settings["width"], settings["layers"]
    for _ in range(layers):
        if min(rows, columns) > SMALLEST_MAP:
            rows, columns = rows // 2, columns // 2
    convolutions = 9 * width * (channels + (layers - 1) * width) + 2 * width * layers
    return Outline(convolutions + _dense(width * rows * columns, width), [width], (width,) * layers)


def _resnet50(shape: tuple[int, ...], settings: Mapping[str, Any]) -> Outline:
    first = 64 * shape[0] * (49 if settings["stem"] == "7x7" else 9)
    return Outline(first + _RESNET_BUT_ITS_FIRST_LAYER, [2048], (256, 512, 1024))


def _vgg16(shape: tuple[int, ...], settings: Mapping[str, Any]) -> Outline:
    channels, weights = shape[0], 0
    for width, count in VGG_BLOCKS:
        for _ in range(count):
            weights += _dense(9 * channels, width) + 2 * width * settings["batch_norm"]
            channels = width
    weights += _dense(channels, VGG_DENSE) + _dense(VGG_DENSE, VGG_DENSE)
    return Outline(weights, [VGG_DENSE] * 2, tuple(width for width, _ in VGG_BLOCKS))


_OUTLINES = {"mlp": _mlp, "tabular": _tabular, "cnn": _cnn, "resnet50": _resnet50, "vgg16": _vgg16}
