"""Whether a trial has learned nothing. Such a network says "I do not know" to every row, and so looks calibrated."""

import math
from collections.abc import Callable

from ans_tune.jobs import Metrics
from ans_tune.records import Study

# Of the way from a constant guess to the study's best score.
_LEAST_PROGRESS = 0.1


def chance_test(study: Study) -> Callable[[Metrics], bool]:
    """Scores are at chance if all that a constant guess has are near it. Accuracy alone would miss a rare class."""
    classes, limits = study.data.classes, {}
    even = {"accuracy": 1 / classes, "nll": math.log(classes)} if classes else {}
    for name, guess in (study.data.guess or even if study.spec.workload.has_data else {}).items():
        sign = 1 if study.spec.metric(name).better == "higher" else -1
        gains = (sign * (trial.metrics[name] - guess) for trial in study.trials if name in trial.metrics)
        limits[name] = sign, guess + sign * _LEAST_PROGRESS * max([0, *gains])

    def is_at_chance(scores: Metrics) -> bool:
        near = [
            name in scores and sign * (scores[name] - limit) <= 0 for name, (sign, limit) in limits.items()
        ]
        return bool(near) and all(near)

    return is_at_chance
