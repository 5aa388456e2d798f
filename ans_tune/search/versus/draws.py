"""The splits, settings and seeds of a comparison. None depends on the method, so all methods meet the same."""

import hashlib
import math

from ans_tune.catalog.settings import REPEAT
from ans_tune.jobs import Params, Value
from ans_tune.spec.space import Choice, Dimension
from ans_tune.spec.study import StudySpec
from ans_tune.spec.versus.section import Arm
from ans_tune.spec.versus.space import ARM, MAP, OWN_REPEAT, ROLE, RUN, SEARCH, SEED, VersusSpace

# The layers of the depth process and of its controls are one draw.
_DRAWN_AS = {"residual": "depth.truncation"}


def _share(*keys: object) -> float:
    """From 0 to under 1, and the same in every release."""
    return int.from_bytes(hashlib.sha256(repr(keys).encode()).digest()[:6]) / 2**48


def _seed(*keys: object) -> int:
    return int(_share(*keys) * 2**32)


def split_seed(spec: StudySpec, repeat: int) -> int:
    return _seed(spec.seed, "split", repeat) if repeat else spec.seed


def space_of(spec: StudySpec) -> VersusSpace:
    assert isinstance(spec.search_space, VersusSpace)
    return spec.search_space


def search_trial(spec: StudySpec, arm: Arm, repeat: int, index: int) -> Params:
    assert spec.versus
    space = space_of(spec)
    given: Params = {
        spec.versus.setting: space.values[arm.name],
        OWN_REPEAT: repeat,
        ARM: arm.name,
        ROLE: SEARCH,
        REPEAT: repeat,
        SEED: _seed(spec.seed, SEARCH, repeat, index, arm.copy),
    }

    def pick(name: str, _: Dimension) -> Value:
        if name in given:
            return given[name]
        if name not in space.plain.dimensions:  # Only a map varies it.
            return space.plain.fixed[name]
        return _value_at(
            space.plain.dimensions[name], _share(spec.seed, repeat, index, _DRAWN_AS.get(name, name))
        )

    return space.draw(pick)


def fresh_run(spec: StudySpec, arm: Arm, winner: Params, index: int) -> Params:
    return winner | {ROLE: RUN, SEED: _seed(spec.seed, RUN, winner[REPEAT], index, arm.copy)}


def map_cells(spec: StudySpec, arm: Arm, winner: Params) -> list[Params]:
    """All on one seed, which had no part in choosing the winner."""
    if not (axes := space_of(spec).maps.get(arm.name)):
        return []
    (x, xs), (y, ys) = axes.items()
    held: Params = winner | {ROLE: MAP, SEED: _seed(spec.seed, MAP)}
    return [held | {x: one, y: other} for one in xs for other in ys]


def _value_at(dimension: Dimension, share: float) -> Value:
    if isinstance(dimension, Choice) or (dimension.values is not None and not dimension.log):
        values = dimension.values or ()
        return values[int(share * len(values))]
    if dimension.is_integer:
        low, high = dimension.low - 0.5, dimension.high + 0.5
        return int(min(max(math.floor(low * (high / low) ** share + 0.5), dimension.low), dimension.high))
    return min(max(dimension.point_at(share), dimension.low), dimension.high)
