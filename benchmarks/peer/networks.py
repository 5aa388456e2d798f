"""The networks of ans-tune in ordinary torch. Each returns logits as draws × rows × classes."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Beta, kl_divergence
from torch.nn import functional

Settings = dict[str, Any]
Shape = tuple[int, ...]

FLOOR = 0.01
ACTIVE = 0.01
TINY = 1e-6


def build_network(model: str, shape: Shape, classes: int, rows: int, settings: Settings) -> nn.Module:
    if settings["method"] == "depth":
        return DepthNetwork(model, shape, classes, rows, settings)
    return StagedNetwork(model, shape, classes, settings)


def resnet50_features(channels: int) -> nn.Module:
    from torchvision.models import resnet50

    network = resnet50()
    network.conv1 = nn.Conv2d(channels, 64, 3, padding=1, bias=False)
    network.maxpool = network.fc = nn.Identity()
    return network


def build_stages(model: str, shape: Shape, width: int, layers: int) -> tuple[list[nn.Module], int]:
    """The stages after which a regulariser acts, and their width."""
    if model == "resnet50":
        return [resnet50_features(shape[0])], 2048
    if model == "mlp":
        first = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), width), nn.ReLU())
        return [first, *(nn.Sequential(nn.Linear(width, width), nn.ReLU()) for _ in range(layers - 1))], width
    channels, rows, columns = shape
    blocks: list[nn.Module] = []
    for _ in range(layers):
        blocks += [nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
        channels = width
        if min(rows, columns) > 4:
            blocks.append(nn.MaxPool2d(2))
            rows, columns = rows // 2, columns // 2
    return [nn.Sequential(*blocks, nn.Flatten(), nn.Linear(width * rows * columns, width), nn.ReLU())], width


class StagedNetwork(nn.Module):
    """The plain network, with dropout or an ANS gate after each stage if the method says so."""

    def __init__(self, model: str, shape: Shape, classes: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        stages, width = build_stages(model, shape, settings["width"], settings["layers"])
        self.stages = nn.ModuleList(stages)
        self.head = nn.Linear(width, classes)
        self.dropout = nn.Dropout(settings["dropout.rate"]) if settings["method"] == "dropout" else None
        self.gates = nn.ModuleList(nn.Linear(width, width) for _ in stages if settings["method"] == "ans")

    def forward(self, features: Tensor) -> Tensor:
        self.openings = []
        for index, stage in enumerate(self.stages):
            features = stage(features)
            if self.dropout:
                features = self.dropout(features)
            if self.gates:
                self.openings.append(torch.sigmoid(self.gates[index](features)))
                features = features * self.openings[-1]
        return self.head(features)[None]

    def penalty(self, logits: Tensor, labels: Tensor) -> Tensor | float:
        if not self.gates:
            return 0.0
        accuracy = (logits.argmax(-1) == labels).float().mean()
        strength = self.settings["ans.alpha"] * accuracy ** self.settings["ans.beta"]
        return strength * torch.cat(self.openings).float().mean()


def dense_block(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.LeakyReLU(), nn.BatchNorm1d(width))


def convolution_block(inputs: int, width: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, width, kernel, padding=1, bias=False)
    return nn.Sequential(convolution, nn.LeakyReLU(), nn.BatchNorm2d(width))


class DepthNetwork(nn.Module):
    """The depth process. As in its authors' code, the layers past the last active one are not run."""

    def __init__(self, model: str, shape: Shape, classes: int, rows: int, settings: Settings) -> None:
        super().__init__()
        self.settings, self.rows = settings, rows
        width, layers = settings["width"], settings["depth.truncation"]
        if model == "cnn":
            self.first = convolution_block(shape[0], width, 5).append(nn.AvgPool2d(2))
            self.rest = nn.ModuleList(convolution_block(width, width, 3) for _ in range(layers - 1))
        else:
            stem = nn.Flatten() if model == "mlp" else resnet50_features(shape[0])
            self.first = dense_block(math.prod(shape) if model == "mlp" else 2048, width).insert(0, stem)
            self.rest = nn.ModuleList(dense_block(width, width) for _ in range(layers - 1))
        self.neck = dense_block(width, width) if model == "cnn" else None
        self.head = nn.Linear(width, classes)
        prior = torch.tensor([[settings["depth.alpha"]], [settings["depth.beta"]]]).repeat(1, layers)
        self.register_buffer("prior", prior)
        excess = prior - FLOOR
        self.raw_sticks = nn.Parameter(excess + torch.log(-torch.expm1(-excess)))

    def posterior(self) -> Beta:
        return Beta(*(functional.softplus(self.raw_sticks) + FLOOR), validate_args=False)

    def draw_masks(self) -> Tensor:
        """Active layers × draws × units: Concrete in training, Bernoulli in evaluation."""
        draws = self.settings["depth.draws" if self.training else "depth.prediction_draws"]
        keep = self.posterior().rsample((draws,)).clamp(TINY, 1 - TINY).cumprod(1).T[..., None]
        noise = torch.rand(*keep.shape[:2], self.settings["width"], device=keep.device)
        if self.training:
            logits = torch.logit(keep, TINY**2) + torch.logit(noise, TINY)
            masks = torch.sigmoid(logits / self.settings["depth.temperature"])
        else:
            masks = (noise < keep).float()
        active = (masks > ACTIVE).flatten(1).any(1).nonzero()
        return masks[: int(active[-1]) + 1 if len(active) else 1]

    def forward(self, inputs: Tensor) -> Tensor:
        # All draws share the first block, and go through the others as one batch.
        first = self.first(inputs)
        masks = self.draw_masks().to(first.dtype)
        masks = masks.reshape(*masks.shape[:2], 1, -1, *[1] * (first.dim() - 2)).unbind()
        features = first * masks[0]
        for block, mask in zip(self.rest, masks[1:], strict=False):
            features = features + block(features.flatten(0, 1)).view(features.shape) * mask
        features = features.flatten(0, 1)
        if self.neck:
            features = features.mean((2, 3))
            features = features + self.neck(features)
        return self.head(features).unflatten(0, (-1, len(inputs)))

    def penalty(self, logits: Tensor, labels: Tensor) -> Tensor:
        return kl_divergence(self.posterior(), Beta(*self.prior, validate_args=False)).sum() / self.rows
