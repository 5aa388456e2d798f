"""Which of a row's features each family reads, where some stand for a text or an image."""

from dataclasses import replace
from typing import Any

from ans_tune.catalog.families import family_of
from ans_tune.classical.problem import Problem
from ans_tune.sources.dataset import Split
from ans_tune.tables.features import Layout


def seen_by(method: str, problem: Problem) -> tuple[Problem, list[int] | None]:
    """The problem with only the features that this method reads, and those features unless they are all.

    Trees and neighbours would be slow on an encoder's features, and worse than a linear model. They get them only if
    there are no others. Only the SVM reads the bags of n-grams.
    """
    dataset, layout = problem.dataset, problem.dataset.layout
    if method == "svm" or not layout.embedded:
        return problem, None
    features = layout.dense if family_of(method) == "linear" else layout.plain or layout.dense
    if len(features) == dataset.shape[0]:
        return problem, None
    train, validation = (
        Split(one.inputs[:, features], one.labels) for one in (dataset.train, dataset.validation)
    )
    new = {place: index for index, place in enumerate(features)}
    narrowed = Layout(
        tuple(new[place] for place in layout.numbers),
        tuple(new[place] for place in layout.flags),
        {new[place]: count for place, count in layout.codes.items()},
        {
            name: range(new[own.start], new[own.start] + len(own))
            for name, own in layout.columns.items()
            if all(place in new for place in own)
        },
    )
    statistics: dict[str, Any] = {"mean": dataset.mean[features], "std": dataset.std[features]}
    return Problem(
        replace(dataset, train=train, validation=validation, layout=narrowed, **statistics)
    ), features
