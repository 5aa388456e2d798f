"""The built-in networks, and how each is best run. `ans_tune.models` builds them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from ans_tune.catalog.encoders import is_pretrained
from ans_tune.jobs import Value


@dataclass(frozen=True)
class Backbone:
    """The defaults are those of a user's own network."""

    needs_images: bool = False
    needs_features: bool = False
    stacks: bool = False
    """Whether trials of one shape gain by sharing batched operations."""
    side_by_side: int = 4
    """CUDA graphs that run at once on a GPU."""
    steps_to_repay_compiling: float = math.inf
    """Steps of one shape after which torch.compile has repaid its set-up on a GPU."""
    cpu_passes: int = 512
    gpu_passes: int = 2048
    """Members × draws × rows in one validation batch."""
    report_rows: int = 1000
    """Validation rows that a report scores again, so that it stays quick on a CPU."""
    defaults: Mapping[str, Value] = field(default_factory=dict)
    """Of the settings that it wants otherwise than the other networks do."""


BACKBONES = {
    "mlp": Backbone(stacks=True, side_by_side=16, cpu_passes=4096, gpu_passes=131_072, report_rows=20_000),
    "tabular": Backbone(
        needs_features=True,
        stacks=True,
        side_by_side=16,
        cpu_passes=4096,
        gpu_passes=131_072,
        report_rows=20_000,
        defaults={
            "schedule": "warmup_cosine",
            "beta2": 0.95,
            "weight_decay": 0.02,
            "width": 128,
            "keep_epoch": "best",
        },
    ),
    "cnn": Backbone(
        needs_images=True,
        side_by_side=16,
        steps_to_repay_compiling=540_000,
        report_rows=12_000,
        # The depth process pools globally, so only its depth lets it see more than a few pixels at once.
        defaults={"depth.head_start": 100.0},
    ),
    "resnet50": Backbone(needs_images=True, steps_to_repay_compiling=65_000),
    "vgg16": Backbone(needs_images=True, steps_to_repay_compiling=150_000),
}


PRETRAINED = "pretrained"
_FINE_TUNED = Backbone(
    needs_images=True,
    side_by_side=1,
    cpu_passes=64,
    gpu_passes=512,
    report_rows=300,
    defaults={"lr": 1e-3, "schedule": "warmup_cosine", "batch_size": 32},
)


def backbone_of(model: object) -> Backbone:
    return _FINE_TUNED if is_pretrained(model) else BACKBONES.get(str(model), Backbone())


def backbone_name(model: str) -> str:
    """As a setting names the models that it is for."""
    return PRETRAINED if is_pretrained(model) else model


def is_own(model: object) -> bool:
    """Whether it names the user's code."""
    return model not in BACKBONES and not is_pretrained(model)
