"""What a comparison of methods allows one to say."""

from dataclasses import dataclass

from ans_tune.reports.versus.differences import Difference, differences_of
from ans_tune.reports.versus.sentences import remarks_on, verdict_of
from ans_tune.versus_records import Experiment


@dataclass(frozen=True)
class Judgement:
    """`verdict` is one sentence on every method against the baseline, and `remarks` qualify it."""

    verdict: str
    remarks: list[str]
    differences: list[Difference]


def judge(experiment: Experiment) -> Judgement:
    differences = differences_of(experiment)
    return Judgement(verdict_of(experiment, differences), remarks_on(experiment, differences), differences)
