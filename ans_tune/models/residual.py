"""The depth process's residual, normalised layers. Without its masks they are the network that it is judged against."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from ans_tune.models.backbones import Backbone, build_backbone, mlp_stem
from ans_tune.models.batch_norm import BatchNorm
from ans_tune.models.table_layout import TableLayout
from ans_tune.models.user import Builder


def _block(layer: nn.Module, width: int) -> nn.Sequential:
    return nn.Sequential(layer, nn.LeakyReLU(0.01, inplace=True), BatchNorm(width))


class _PooledDense(nn.Module):
    """The convolutional network's neck: a global average, then one unmasked residual block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.block = _block(nn.Linear(width, width), width)

    def forward(self, maps: Tensor) -> Tensor:
        features = maps.mean((2, 3))
        return features + self.block(features)


class _Added(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, features: Tensor) -> Tensor:
        added: Tensor = features + self.block(features)
        return added


def residual_layers(
    model: str | Builder,
    shape: tuple[int, ...],
    settings: Mapping[str, Any],
    layout: TableLayout | None,
    count: int,
) -> tuple[list[nn.Module], nn.Module]:
    """The blocks, of which all but the first are added to their inputs, and the neck between them and the head."""
    width = settings["width"]
    if model == "cnn":
        first = _block(nn.Conv2d(shape[0], width, 5, padding=1, bias=False), width)
        rest = [_block(nn.Conv2d(width, width, 3, padding=1, bias=False), width) for _ in range(count - 1)]
        return [first.append(nn.AvgPool2d(2)), *rest], _PooledDense(width)
    if model == "mlp":
        stem, features = mlp_stem(shape, settings)
    else:
        stages, (*_, features) = build_backbone(model, shape, {**settings, "layers": 1}, layout)
        stem = nn.Sequential(*stages)
    first = _block(nn.Linear(features, width), width).insert(0, stem)
    return [first, *(_block(nn.Linear(width, width), width) for _ in range(count - 1))], nn.Identity()


def residual_backbone(
    model: str | Builder,
    shape: tuple[int, ...],
    settings: Mapping[str, Any],
    layout: TableLayout | None = None,
) -> Backbone:
    """A stage for each block. As in the plain `cnn`, only `ans.channels` makes stages of convolutions."""
    (first, *rest), neck = residual_layers(model, shape, settings, layout, settings["residual"])
    stages: list[nn.Module] = [first, *map(_Added, rest)]
    if model == "cnn":
        gates_channels = settings.get("method") == "ans" and settings.get("ans.channels")
        stages = [*stages, neck] if gates_channels else [nn.Sequential(*stages, neck)]
    return Backbone(stages, [settings["width"]] * len(stages))
