"""From a model's outputs to the rows that `predict` returns."""

import itertools
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ans_tune.catalog.costs import require_two_classes
from ans_tune.errors import InputError
from ans_tune.inference.description import Description
from ans_tune.inference.ensemble import Ensemble
from ans_tune.inference.inputs import Inputs
from ans_tune.inference.unfamiliarity import Scored
from ans_tune.reports.labels import counted
from ans_tune.scoring.abstention import abstains, doubts_of
from ans_tune.scoring.assessment import Assessor
from ans_tune.scoring.conformal import Floats
from ans_tune.scoring.decision_rule import Rule

Tell = Callable[[str], None]


@torch.no_grad()
def outputs_of(ensemble: Ensemble, values: NDArray[Any]) -> Floats:
    outputs, start = np.empty((len(values), len(ensemble.description.interface.classes) or 2)), 0
    for batch in ensemble.batches(values):
        outputs[start : start + len(batch)] = ensemble(batch).cpu().numpy()
        start += len(batch)
    return outputs


def rule_of(description: Description, threshold: float | None = None) -> Rule:
    """A `threshold` replaces the model's own."""
    if threshold is None:
        return Rule(description.positive, description.threshold, tuple(description.class_factors))
    require_two_classes(len(description.interface.classes), "--threshold")
    if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise InputError(f"--threshold is a probability from 0 to 1, such as 0.3, and not {threshold!r}.")
    return Rule(description.positive, threshold)


def assessor_of(description: Description, metric: str, constant: list[float]) -> Assessor:
    classes = [str(name) for name in description.interface.classes]
    return Assessor(metric, classes, rule_of(description), constant, description.cost)


def far_note(scored: Scored, files: Sequence[str] | None = None) -> list[str]:
    """None if no row lies far outside."""
    if not (count := len(scored.far)):
        return []
    first = [
        (f"{files[row]!r:.80}" if files else f"row {row + 1:,}") + (f" by {cause!r:.60}" if cause else "")
        for row, cause in zip(scored.far, scored.causes, strict=False)
    ]
    more = f", and {count - len(first):,} more" * (count > len(first))
    lie = f"{count:,} of {counted(len(scored.shares), 'row')} {'lies' if count == 1 else 'lie'}"
    return [f"{lie} far outside what the model was trained on: {', '.join(first)}{more}."]


class Question:
    """What is asked of a model beside its outputs. It is checked before any data are read."""

    def __init__(
        self,
        ensemble: Ensemble,
        interval: float | None = None,
        threshold: float | None = None,
        abstain: float | None = None,
        unfamiliar: bool = False,
    ) -> None:
        self._ensemble, self._classes = ensemble, ensemble.description.interface.classes
        self._interval, self._abstain, self._unfamiliar = interval, abstain, unfamiliar
        if interval is not None and not (isinstance(interval, Real) and 0 < interval < 1):
            raise InputError(
                f"--interval is a level between 0 and 1, such as 0.9 for 90%, and not {interval!r}."
            )
        if interval is not None and not ensemble.errors:
            raise _exported_before("the held-out errors that --interval needs")
        if unfamiliar and not ensemble.unfamiliarity:
            raise _exported_before("the summary of its training rows that --unfamiliar needs")
        self._rule = rule_of(ensemble.description, threshold)
        self._cutoff = None if abstain is None else self._cutoff_for(abstain)

    def _cutoff_for(self, level: float) -> float | None:
        if not self._classes:
            raise InputError(
                "--abstain is for classes, and this model predicts a number. --interval says how far off it may be."
            )
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(
                f"--abstain is a share of errors between 0 and 1, such as 0.05 for 5%, and not {level!r}."
            )
        if not (outcomes := self._ensemble.outcomes):
            raise _exported_before("the held-out outcomes that --abstain needs")
        return outcomes.cutoff(float(level), self._rule, len(self._classes))

    def answer(self, inputs: Inputs, tell: Tell) -> pd.DataFrame:
        outputs = outputs_of(self._ensemble, inputs.values)
        frame = self._of_classes(outputs, tell) if self._classes else self._of_numbers(outputs)
        if self._ensemble.unfamiliarity:
            scored = self._ensemble.unfamiliarity.score(inputs.values, inputs.table)
            for note in far_note(scored, inputs.files):
                tell(note)
            if self._unfamiliar:
                frame["unfamiliar"] = scored.shares
        if inputs.files:
            frame["file"] = inputs.files
        return frame

    def _of_numbers(self, outputs: Floats) -> pd.DataFrame:
        frame, errors = pd.DataFrame(outputs, columns=["prediction", "std"]), self._ensemble.errors
        if errors and self._interval:
            frame["lower"], frame["upper"] = errors.conformal.intervals(outputs, self._interval, errors.least)
        return frame

    def _of_classes(self, outputs: Floats, tell: Tell) -> pd.DataFrame:
        classes, errors, predicted = self._classes, self._ensemble.errors, self._rule.decide(outputs)
        frame = pd.DataFrame(outputs, columns=[f"p_{name}" for name in classes], copy=False)
        frame.insert(0, "prediction", pd.Index(classes)[predicted])
        if errors and self._interval:
            sets = errors.conformal.sets(outputs, predicted, self._interval)
            rows, held = np.nonzero(sets)
            names = np.array(classes, object)[held[np.lexsort((-outputs[rows, held], rows))]].tolist()
            ends = sets.sum(1).cumsum().tolist()
            frame["set"] = [names[start:end] for start, end in itertools.pairwise([0, *ends])]
        if self._abstain:
            frame["abstain"] = abstains(doubts_of(outputs, predicted), self._cutoff)
            if self._cutoff is None:
                tell(
                    f"The held-out rows bear out no promise of an error of at most {self._abstain:g}, so the model "
                    "abstains on every row. Allow more errors, or train on more rows."
                )
        return frame


def _exported_before(what: str) -> InputError:
    return InputError(
        f"This model was exported before ans-tune kept {what}. Export its study again, or run `auto` again."
    )
