"""What a reader must know of how a comparison was run, and where its terms were not equal."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ans_tune.catalog.methods import method_label, prefix_of
from ans_tune.catalog.metrics import Metric
from ans_tune.catalog.settings import OF_THE_MODEL
from ans_tune.search.versus.standing import Standing
from ans_tune.spec.study import StudySpec
from ans_tune.spec.versus.space import OWN_REPEAT
from ans_tune.versus_records import MethodResults, Run

# Two runs that agree in these, and in their builder's keywords, have the same backbone.
_SIZING = ("width", "layers", "residual", "bins", "stem", "batch_norm")


def notes_on(standing: Standing, methods: list[MethodResults], metrics: Mapping[str, Metric]) -> list[str]:
    return [*_notes(standing, methods), *_notes_on_own_code(standing.spec, methods, metrics)]


def of_test_rows(name: str) -> str:
    """The name under which a user's code reports this score of its test rows."""
    return "test_" + re.sub(r"^val(id|idation)?[_/]", "", name)


def _notes(standing: Standing, methods: list[MethodResults]) -> Iterator[str]:
    spec, versus = standing.spec, standing.versus
    if standing.size < versus.trials:
        yield f"The time limit cut each search to {standing.size} of its {versus.trials} settings."
    cells = sum(map(standing.cells, standing.arms))
    trained = sum(len(one.cells) for method in methods for one in method.maps)
    if trained < cells and len(standing.whole_repeats()) == versus.repeats:
        yield f"Only {trained} of the maps' {cells} cells are trained. The verdict needs none of them."
    if spec.workload.has_methods and "depth" in versus.methods:
        yield "The other methods train the depth process's network, without its masks."
    for method, declared in spec.plugins.items():
        if declared and not any(name.startswith(f"{prefix_of(method)}.") for name in spec.space):
            yield f"{method_label(method)} has its default settings, since `space` gives them no range."
    control = next(one for one in methods if one.name == versus.control)
    for arm, own in zip(standing.arms, methods, strict=True):
        if arm.method in spec.plugins and (counts := _unlike_sizes(own, control)):
            yield (
                f"{own.label} has {counts[0]:,} parameters where the baseline has {counts[1]:,}, so a difference "
                "may be due to the layers alone. To tell, compare it against a subclass that keeps its layers and "
                "does not regularise."
            )


def _unlike_sizes(method: MethodResults, control: MethodResults) -> tuple[int, int] | None:
    """Their parameters, if those differ on one backbone."""

    def by_backbone(own: MethodResults) -> dict[object, int]:
        def sizing(run: Run) -> object:
            settings = run.settings.items()
            return frozenset(one for one in settings if one[0] in _SIZING or one[0].startswith(OF_THE_MODEL))

        return {sizing(run): run.parameters for run in own.runs if run.parameters}

    others = by_backbone(control)
    pairs = ((count, others.get(backbone, count)) for backbone, count in by_backbone(method).items())
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


def _notes_on_own_code(
    spec: StudySpec, methods: list[MethodResults], metrics: Mapping[str, Metric]
) -> Iterator[str]:
    if spec.workload.has_test_rows:
        return
    noun, chief = spec.workload.key, next(iter(metrics))
    if OWN_REPEAT not in spec.space:
        yield f"The {noun} has no setting `repeat` to split its data by, so no interval covers the split."
    by_winner = defaultdict(list)
    for method in methods:
        for run in method.runs:
            by_winner[method.name, run.repeat].append(run.scores.get(chief))
    if by_winner and chief in spec.scores:
        cure = "" if chief.startswith("test_") else f" Report {of_test_rows(chief)} from other rows."
        yield (
            f"The runs have fresh seeds, but are compared by {chief}, on the rows that chose their settings. "
            f"That flatters a method with more to tune.{cure}"
        )
    if (repeated := [own for own in by_winner.values() if own[1:]]) and all(
        len(set(own)) == 1 for own in repeated
    ):
        yield (
            f"Each winner has the same {chief} on all its seeds. If the {noun} does not use its seed, the runs "
            "only repeat the search's luck, and the intervals are too narrow."
        )
