"""What `check` has to say of a user's network beyond its sizes: its `model.NAME` values, and a head of its own."""

from collections.abc import Iterator
from dataclasses import replace

from ans_tune.catalog.settings import OF_THE_MODEL, builder_keywords
from ans_tune.jobs import Value
from ans_tune.models.user_survey import survey
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.space import Choice
from ans_tune.spec.study import StudySpec
from ans_tune.usercode import importing
from ans_tune.workloads.memory import LEAST_BYTES_A_WEIGHT, extreme_settings, machine_memory
from ans_tune.workloads.own_network import OwnNetwork

_MOST_VALUES = 8


def checked_further(network: OwnNetwork, spec: StudySpec, data: DataSummary) -> OwnNetwork:
    """With more notices, and with any files that only some values of a keyword import."""
    notices, code, size = list(network.notices), dict(network.code), min(network.sketches)
    first = builder_keywords(next(extreme_settings(spec.search_space)))
    most = machine_memory() // LEAST_BYTES_A_WEIGHT
    for name, value in _further_values(spec):
        keywords = first | builder_keywords({name: value})
        found = survey(spec.model, spec.model_folder or "", tuple(data.shape), [size], most, keywords)[size]
        code |= importing.gather()
        if isinstance(found, str):
            notices.append(
                f"The model {spec.model} fails at {name} = {value} ({found}). Such trials will fail."
            )
    if _ends_in_a_head(network, outputs := data.classes or 1):
        notices.append(
            f"The model {spec.model} seems to end in a head of its own: it emits as many features as there "
            f"are outputs, {outputs}. ans-tune adds the regulariser and a head after them. Return the network without "
            "its last layer."
        )
    return replace(network, notices=notices, code=tuple(code.items()))


def _further_values(spec: StudySpec) -> Iterator[tuple[str, Value]]:
    for name, dimension in spec.search_space.dimensions.items():
        if name.startswith(OF_THE_MODEL):
            values = dimension.values[1:_MOST_VALUES] if isinstance(dimension, Choice) else [dimension.high]
            yield from ((name, value) for value in values)


def _ends_in_a_head(network: OwnNetwork, outputs: int) -> bool:
    """A `width` that happens to be the number of outputs is no sign of one."""
    always = all(sketch.outline.widths[-1] == outputs for sketch in network.sketches.values())
    built = all(sketch.fingerprint != "too large to build" for sketch in network.sketches.values())
    return always and built and any(width != outputs for width, _ in network.sketches)
