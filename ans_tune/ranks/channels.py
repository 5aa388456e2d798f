"""Rank 0 talks to the study. The other ranks follow its decisions, so that all end at the same epoch."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping

from ans_tune.functions.channel import Goals, TrialChannel, Verdict
from ans_tune.jobs import JobUpdate
from ans_tune.ranks import checkpoints
from ans_tune.ranks.messages import Call, Decision, Left
from ans_tune.ranks.post import Post

_SAVE, _READY = "save", "ready"
_OVER = (Verdict.PRUNED, Verdict.REST)


class LeadingChannel(TrialChannel):
    def __init__(self, goals: Goals, call: Call, post: Post) -> None:
        super().__init__(goals, call.job, call.member, post.emit)
        self._post, self.world_size = post, post.world_size

    def end_epoch(
        self, save: Callable[[], bytes] | None = None, *, epoch: int | None = None, last: bool = False
    ) -> Verdict:
        save_all = functools.partial(self._save_all, save) if save else None
        verdict = super().end_epoch(save_all, epoch=epoch, last=last)
        self._post.write(Decision(self.epoch, verdict))
        return verdict

    def _save_all(self, save: Callable[[], bytes]) -> bytes:
        """Once all have ended the epoch, and written its files. All save at once, since that may be a collective."""
        self._post.write(_SAVE)
        self._post.read_others()
        own = save()
        others = [state if isinstance(state, bytes) else None for state in self._post.read_others()]
        return checkpoints.joined(own, others)


class FollowingChannel(TrialChannel):
    """Its scores count for nothing."""

    def __init__(self, goals: Goals, call: Call, post: Post) -> None:
        super().__init__(goals, call.job, call.member, self._emit_notices)
        self._post, self.rank, self.world_size = post, post.rank, post.world_size
        if saved := self.checkpoint:
            self.checkpoint = saved._replace(content=checkpoints.of_rank(saved.content, post.rank))

    def missing(self, names: Iterable[str]) -> list[str]:
        return []

    def record(self, scores: Mapping[str, float]) -> None:
        super().record({name: value for name, value in scores.items() if math.isfinite(value)})

    def end_epoch(
        self, save: Callable[[], bytes] | None = None, *, epoch: int | None = None, last: bool = False
    ) -> Verdict:
        if self.fault:
            raise self.fault
        if self.verdict in _OVER:
            return self.verdict
        self._close_epoch(max(epoch or 0, self.epoch + 1))
        if last:  # Rank 0 may be waiting for this one in a collective.
            self.verdict = Verdict.LAST
            return self.verdict
        if (decision := self._post.read(0)) == _SAVE:
            self._post.write(_READY)
            self._post.write(save() if save else None)
            decision = self._post.read(0)
        if not (
            isinstance(decision, Left) or (isinstance(decision, Decision) and decision.epoch == self.epoch)
        ):
            raise self.fail(
                f"it has ended epoch {self.epoch}, and rank 0 another. All ranks must run the same epochs"
            )
        self.verdict = decision.verdict
        return self.verdict

    def finish(self, state: bytes | None = None) -> JobUpdate:
        if self.fault and self.verdict is not Verdict.PRUNED:
            raise self.fault
        return JobUpdate()

    def _emit_notices(self, update: JobUpdate) -> None:
        if update.notices:
            self._post.emit(JobUpdate(notices=update.notices))
