"""The positive class of two, where the user names it."""

import contextlib
from dataclasses import replace

from ans_tune.catalog.costs import require_two_classes
from ans_tune.errors import InputError, named
from ans_tune.sources.dataset import Dataset


def with_positive(dataset: Dataset, name: str | None) -> Dataset:
    """Letter case counts only where it tells the two apart, and 1.0 is the class 1."""
    if name is None:
        return dataset
    require_two_classes(dataset.classes, "A positive class")
    classes = [str(one) for one in dataset.origin.class_names]
    for form in (str, _loosely):
        if (forms := [form(one) for one in classes]).count(form(name)) == 1:
            return replace(dataset, positive=forms.index(form(name)))
    raise InputError(f"The positive class {name!r:.60} is not one of the target's classes: {named(classes)}.")


def _loosely(name: str) -> object:
    with contextlib.suppress(ValueError):
        return float(name)
    return name.strip().casefold()
