"""The least memory that a study's networks take to train, and whether there is so much."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import psutil

from ans_tune.catalog.backbones import BACKBONES
from ans_tune.catalog.families import is_network
from ans_tune.errors import InputError
from ans_tune.jobs import Params
from ans_tune.models.weight_count import Outline, count_weights
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.space import Choice, Space
from ans_tune.spec.study import StudySpec

# A network trains on one device, and each of its checkpoints travels whole. Past this, no cluster helps.
MOST_BYTES = 2**39
ANYWHERE = "The limit on any machine is"
# The weights and the optimiser's slots, and all of them again while a checkpoint is made.
_COPIES = {"sgd": 4, "adamw": 6}
LEAST_BYTES_A_WEIGHT = 4 * min(_COPIES.values())
_SIZING = ("width", "layers", "residual", "bins", "stem", "batch_norm", "ans.channels", "depth.truncation")


class Need(NamedTuple):
    size: int
    weights: int
    settings: Params

    def beyond(self, memory: int, whose: str) -> str | None:
        """Why the network does not fit, if it does not."""
        if self.size <= memory:
            return None
        named = [name for name in ("method", "width", "layers", "depth.truncation") if name in self.settings]
        return (
            f"The network of {', '.join(f'{name} {self.settings[name]}' for name in named)} has {self.weights:,} "
            f"weights, and training it takes at least {self.size / 2**30:,.1f} GiB. {whose} {memory / 2**30:,.1f} GiB."
        )

    def require(self, memory: int = MOST_BYTES, whose: str = ANYWHERE) -> None:
        if cause := self.beyond(memory, whose):
            raise InputError(f"{cause} Make the network smaller in `space`.")


def machine_memory() -> int:
    return int(psutil.virtual_memory().total)


def need_of(
    spec: StudySpec, data: DataSummary, settings: Params, own: Mapping[tuple[int, int], Outline]
) -> Need:
    """`own` outlines a user's network by width and layers. At any other size its need is unknown, and given as 0."""
    if not is_network(settings):
        return Need(0, 0, settings)
    outline = own.get(
        (int(settings["width"]), 1 if settings.get("residual") else int(settings.get("layers", 1)))
    )
    if not outline and spec.model not in BACKBONES:
        return Need(0, 0, settings)
    weights = count_weights(spec.model, tuple(data.shape), data.classes or 1, settings, outline)
    each = _COPIES[str(settings["optimizer"])] * (8 if spec.precision == "float64" else 4)
    return Need(weights * each, weights, settings)


def extreme_settings(space: Space) -> Iterator[Params]:
    """Every method and optimiser, with each setting that sizes a network at its least and at its most."""
    ends = {}
    for name, dimension in space.dimensions.items():
        values = dimension.values if isinstance(dimension, Choice) else (dimension.low, dimension.high)
        if name in ("method", "optimizer"):
            ends[name] = values
        else:
            ends[name] = tuple({min(values), max(values)}) if name in _SIZING else values[:1]
    for corner in itertools.product(*ends.values()):
        chosen = dict(zip(ends, corner, strict=True))
        yield space.settings(space.draw(lambda name, _: chosen[name]))  # noqa: B023 - called at once
