"""From a model's outputs to the rows that `predict` returns."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.inference.description import Description
from ans_tune.inference.ensemble import Ensemble
from ans_tune.scoring.assessment import Assessor
from ans_tune.scoring.conformal import Floats
from ans_tune.scoring.decision_rule import Rule


@torch.no_grad()
def outputs_of(ensemble: Ensemble, values: NDArray[Any]) -> Floats:
    return torch.cat([ensemble(batch).cpu() for batch in ensemble.batches(values)]).numpy()


def rule_of(description: Description) -> Rule:
    return Rule(description.positive, description.threshold, tuple(description.class_factors))


def assessor_of(description: Description, metric: str, constant: list[float]) -> Assessor:
    return Assessor(
        metric, [str(name) for name in description.interface.classes], rule_of(description), constant
    )


@dataclass(frozen=True)
class Question:
    """What is asked of a model beside its outputs. It is checked before any data are read."""

    ensemble: Ensemble
    interval: float | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        classes = self.ensemble.description.interface.classes
        interval, threshold = self.interval, self.threshold
        if interval is not None and not (isinstance(interval, Real) and 0 < interval < 1):
            raise InputError(
                f"--interval is a level between 0 and 1, such as 0.9 for 90%, and not {interval!r}."
            )
        if interval is not None and not self.ensemble.errors:
            raise InputError(
                "This model was exported before ans-tune kept the held-out errors that --interval needs. Export its "
                "study again, or run `auto` again."
            )
        if threshold is not None and len(classes) != 2:
            what = f"has {len(classes):,}" if classes else "predicts a number"
            raise InputError(f"--threshold is for a model of two classes, and this one {what}. Leave it out.")
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InputError(f"--threshold is a probability from 0 to 1, such as 0.3, and not {threshold!r}.")

    def answer(self, values: NDArray[Any]) -> pd.DataFrame:
        outputs, errors = outputs_of(self.ensemble, values), self.ensemble.errors
        if not (classes := self.ensemble.description.interface.classes):
            frame = pd.DataFrame(outputs, columns=["prediction", "std"])
            if errors and self.interval:
                frame["lower"], frame["upper"] = errors.conformal.intervals(
                    outputs, self.interval, errors.least
                )
            return frame
        rule = rule_of(self.ensemble.description)
        rule = rule if self.threshold is None else rule._replace(threshold=self.threshold)
        predicted = rule.decide(outputs)
        frame = pd.DataFrame(outputs, columns=[f"p_{name}" for name in classes])
        frame.insert(0, "prediction", pd.Index(classes)[predicted])
        if errors and self.interval:
            order = np.argsort(-outputs, 1, kind="stable")
            sets = np.take_along_axis(errors.conformal.sets(outputs, predicted, self.interval), order, 1)
            frame["set"] = [
                [classes[one] for one in own[held]] for own, held in zip(order, sets, strict=True)
            ]
        return frame
