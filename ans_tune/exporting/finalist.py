"""A trial with its weights."""

from typing import NamedTuple

import torch

from ans_tune.inference.description import MemberDescription
from ans_tune.inference.members import Weights
from ans_tune.jobs import Checkpoint, Params
from ans_tune.training import snapshot


class Finalist(NamedTuple):
    """`models` are by fold; a study without folds has one. `out_of_fold` is as the checkpoint holds it."""

    member: MemberDescription
    models: dict[int, Weights]
    out_of_fold: torch.Tensor | None = None

    @classmethod
    def of(cls, trial: int, settings: Params, checkpoint: Checkpoint) -> "Finalist":
        member = MemberDescription(trial=trial, settings=settings, epochs=checkpoint.epoch)
        state = snapshot.read(checkpoint)
        return cls(member, dict(enumerate(state.weights)), state.out_of_fold)

    def weighted(self, weight: float, folds: list[int]) -> "Finalist":
        member = self.member.model_copy(update={"weight": weight})
        return Finalist(member, {fold: self.models[fold] for fold in folds}, self.out_of_fold)

    def members(self, *, has_folds: bool) -> list[MemberDescription]:
        """One for each model. They share the trial's weight."""
        weight = self.member.weight / len(self.models)
        return [
            self.member.model_copy(update={"fold": fold if has_folds else None, "weight": weight})
            for fold in self.models
        ]
