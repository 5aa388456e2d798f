"""Trials that train together, seen as trials: their folds joined, and their best epoch kept."""

from dataclasses import dataclass
from itertools import groupby

from torch import Tensor

from ans_tune.jobs import Checkpoint, Job, Metrics
from ans_tune.training import snapshot, validation
from ans_tune.training.device import DeviceData
from ans_tune.training.learner import Learner


@dataclass
class _Kept:
    """A trial at its best epoch so far. `weights` are by fold."""

    scores: Metrics
    weights: list[dict[str, Tensor]]
    out_of_fold: Tensor | None


class Cohort:
    """The learners of the same members: one, or one for each fold where the folds do not stack."""

    def __init__(self, learners: list[Learner], job: Job, data: DeviceData) -> None:
        self.learners, self.members = learners, learners[0].members
        self._job, self._data = job, data
        self._loss = "nll" if data.classes else "rmse"
        self._out_of_fold: list[Tensor | None] = [None] * len(self.members)
        self._kept: dict[int, _Kept] = {}
        for index, member in enumerate(self.members):
            if member.checkpoint and self._keeps_the_best(index):
                saved = snapshot.read(member.checkpoint)
                if saved.kept_scores:
                    self._kept[index] = _Kept(saved.kept_scores, saved.weights, saved.out_of_fold)

    @property
    def epoch(self) -> int:
        return self.learners[0].epoch

    @property
    def draws_random_numbers(self) -> bool:
        return any(learner.draws_random_numbers for learner in self.learners)

    def evaluate(self) -> list[Metrics]:
        """Each member's scores in the epoch just trained."""
        examined = [learner.examine() for learner in self.learners]
        self._out_of_fold = validation.out_of_fold(examined, self._data)
        return validation.scores(examined, self._data)

    def listed(self, index: int, scores: Metrics) -> Metrics:
        """What a member reports, given its latest scores: those of the epoch whose weights it keeps."""
        if not self._keeps_the_best(index):
            return scores
        if index not in self._kept or scores[self._loss] < self._kept[index].scores[self._loss]:
            numeric = {name: one for name, one in scores.items() if validation.is_numeric(one)}
            self._kept[index] = _Kept(
                numeric | {"kept_epoch": float(self.epoch)},
                [
                    {name: tensor[place].detach().to("cpu", copy=True) for name, tensor in weights.items()}
                    for learner in self.learners
                    for weights in [snapshot.weights_of(learner.stack)]
                    for place in learner.places(index)
                ],
                self._out_of_fold[index],
            )
        return scores | self._kept[index].scores

    def checkpoints(self, indices: list[int]) -> list[Checkpoint]:
        goes_on = self.epoch < self._job.epochs
        on_host = [
            (
                learner,
                _on_host(snapshot.weights_of(learner.stack)),
                _on_host(learner.stack.slots if goes_on else {}),
            )
            for learner in self.learners
        ]

        def checkpoint(index: int) -> Checkpoint:
            folds = [
                (place, weights, slots) for one, weights, slots in on_host for place in one.places(index)
            ]
            latest = [_entry(weights, place) for place, weights, _ in folds]
            slots = [_entry(slots, place) for place, _, slots in folds]
            state = snapshot.State(latest, slots, out_of_fold=self._out_of_fold[index])
            if kept := self._kept.get(index):
                is_ahead = goes_on and kept.scores["kept_epoch"] < self.epoch
                state = snapshot.State(
                    kept.weights, slots, latest if is_ahead else (), kept.out_of_fold, kept.scores
                )
            return snapshot.write(state, self.epoch)

        return [checkpoint(index) for index in indices]

    def _keeps_the_best(self, index: int) -> bool:
        return self.members[index].settings.get("keep_epoch") == "best"


def cohorts_of(learners: list[Learner], job: Job, data: DeviceData) -> list[Cohort]:
    """The learners of one trial's folds must follow each other."""
    by_trial = groupby(learners, key=lambda learner: learner.members[0].number)
    return [Cohort(list(own), job, data) for _, own in by_trial]


def _on_host(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.cpu() for name, tensor in tensors.items()}


def _entry(tensors: dict[str, Tensor], place: int) -> dict[str, Tensor]:
    return {name: tensor[place] for name, tensor in tensors.items()}
