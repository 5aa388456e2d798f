"""Checks a user's network at the sizes that its study asks for."""

from dataclasses import dataclass

from ans_tune.catalog.settings import builder_keywords
from ans_tune.errors import InputError
from ans_tune.jobs import Code
from ans_tune.models.user_survey import Size, Sketch, survey
from ans_tune.spec.study import StudySpec
from ans_tune.usercode import importing
from ans_tune.workloads.memory import LEAST_BYTES_A_WEIGHT, extreme_settings, machine_memory

# Stored fingerprints are of this size, so that they still match in a fork that searches other sizes.
_FINGERPRINTED = (64, 3)
_MOST_VALUES = 8


@dataclass(frozen=True)
class OwnNetwork:
    """`sketches` are of those of the study's sizes that can be built, and `notices` name the others."""

    fingerprint: str
    code: Code
    sketches: dict[Size, Sketch]
    notices: list[str]

    def ignores(self, name: str) -> bool:
        """Whether `width`, or `layers`, was varied alone and never changed what was built."""
        other = int(name == "width")
        pairs = [
            (one.text, another.text)
            for size, one in self.sketches.items()
            for second, another in self.sketches.items()
            if size < second and size[other] == second[other]
        ]
        return bool(pairs) and all(one == another for one, another in pairs)


def examine(spec: StudySpec, shape: tuple[int, ...]) -> OwnNetwork:
    """Raises InputError if the function fails at every size."""
    sizes, most = _sizes(spec), machine_memory() // LEAST_BYTES_A_WEIGHT
    keywords = builder_keywords(next(extreme_settings(spec.search_space)))
    found = survey(spec.model, spec.model_folder or "", shape, [*sizes, _FINGERPRINTED], most, keywords)
    sketches = {size: sketch for size in sizes if isinstance(sketch := found[size], Sketch)}
    failures = [
        f"The model {spec.model} fails on inputs of shape {shape} at width {size[0]} and layers {size[1]} "
        f"({found[size]})."
        for size in sizes
        if size not in sketches
    ]
    if not sketches:
        raise InputError(
            f"{failures[0]} Its function may take `shape`, `width` and `layers`, and returns the network up to its "
            "features, without a head."
        )
    usual = found[_FINGERPRINTED]
    fingerprint = (usual if isinstance(usual, Sketch) else sketches[min(sketches)]).fingerprint
    notices = [f"{failure} Such trials will fail." for failure in failures[:3]]
    return OwnNetwork(fingerprint, importing.gather(), sketches, notices)


def _sizes(spec: StudySpec) -> list[Size]:
    """The corners of the space, and the first few values of each setting at the least of the other."""
    space = spec.search_space
    corners = {
        (int(one["width"]), int(one.get("layers", 1))) for one in extreme_settings(space) if "width" in one
    }
    width, layers = min(corners)
    some = {
        name: list(map(int, (dimension.values or ())[:_MOST_VALUES]))
        for name in ("width", "layers")
        if (dimension := space.dimensions.get(name)) and space.uses_together(name)
    }
    between = [(one, layers) for one in some.get("width", [])] + [
        (width, one) for one in some.get("layers", [])
    ]
    return sorted({*corners, *between})
