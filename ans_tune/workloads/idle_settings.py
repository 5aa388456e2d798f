"""Settings that a study names or searches, though they change none of its trials."""

from collections.abc import Callable, Iterator

from ans_tune.spec.space import Choice
from ans_tune.spec.study import StudySpec

_OF_ONE_SIZE = ("resnet50", "vgg16")
# Each acts only through another, and so not where that is 0.
_ACTS_THROUGH = {
    "bin_weight": "bins",
    "sigma": "periods",
    "ans.beta": "ans.alpha",
    "dropout.prediction_draws": "dropout.rate",
}


def idle_settings(spec: StudySpec, rows: int, own_network_ignores: Callable[[str], bool]) -> Iterator[str]:
    """A notice for each."""
    space = spec.search_space

    def values(name: str) -> object:
        dimension = space.dimensions.get(name) or Choice((space.fixed[name],))
        return dimension.values if isinstance(dimension, Choice) else None

    unused = space.unused()
    for name, dimension in space.dimensions.items():
        if name in unused:
            yield f"No trial uses `{name}`, given the methods and optimisers in the space."
        elif dimension.size == 1:
            continue
        elif name in _ACTS_THROUGH and values(_ACTS_THROUGH[name]) == (0,):
            yield f"`{name}` is searched, but has no effect while `{_ACTS_THROUGH[name]}` is 0."
        elif name == "layers" and isinstance(residual := values("residual"), tuple) and 0 not in residual:
            yield "`layers` is searched, but has no effect while `residual` is above 0."
        elif name == "batch_size" and sum(int(size) >= rows for size in dimension.values or ()) > 1:
            yield f"`batch_size` is searched, but all values from {rows:,}, the rows of an epoch, train alike."
        elif name in ("width", "layers") and (spec.model in _OF_ONE_SIZE or own_network_ignores(name)):
            remark = f"`{name}` is searched, but {spec.model} has the same layers at any value"
            sizes_head = name == "width" and space.uses_together("depth.truncation")
            if not sizes_head:
                yield f"{remark}. Give it one."
            elif space.uses_together("layers"):
                yield f"{remark}, so it matters only to the `depth` method."
