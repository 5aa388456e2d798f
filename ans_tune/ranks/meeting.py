"""One call of a trial in all ranks, as their worker sees it: it passes on their messages, and says how it ended."""

import re
import time
from dataclasses import replace

from ans_tune.functions.channel import TrialChannel, Verdict
from ans_tune.jobs import JobTrial, JobUpdate
from ans_tune.ranks.messages import WORKER, Broken, Call, Done, Left, Letter, StartAgain
from ans_tune.ranks.processes import RankProcesses

# One rank's end makes the others fail too, and they may be heard first.
_SECONDS_TO_HEAR_THE_CAUSE = 1.0
_SECONDS_TO_END_AFTER_RANK_0 = 10.0
_LOST_A_PEER = re.compile(r"(closed|reset) by peer|Broken pipe|remote process exited|gloo/transport")


class RankLostError(ConnectionError):
    """It counts as the death of the worker, so the trial is tried again from its checkpoint."""


class Meeting:
    def __init__(self, processes: RankProcesses, count: int, channel: TrialChannel) -> None:
        self._processes, self._count, self._channel = processes, count, channel
        self._ends: dict[int, Done | Broken] = {}
        self._deadline: float | None = None
        self._is_pruned = False

    @property
    def ended_well(self) -> bool:
        """Whether the processes can take another trial."""
        updates = [end.update for end in self._ends.values() if isinstance(end, Done)]
        return len(updates) == self._count and not any(one.diverged or one.retires for one in updates)

    def hold(self, member: JobTrial, folder: str) -> JobUpdate:
        """Returns the call's last update."""
        job = replace(self._channel.job, artifacts="")  # Or the first rank to end would tidy up the folder.
        call = Call(job, member, folder, self._processes.new_rendezvous())
        self._processes.send(range(self._count), call)
        while running := [rank for rank in range(self._count) if rank not in self._ends]:
            seconds = None if self._deadline is None else self._deadline - time.monotonic()
            if (seconds is not None and seconds <= 0) or not (
                heard := self._processes.receive(running, seconds)
            ):
                break
            self._take(*heard)
        return self._outcome()

    def _take(self, rank: int, message: object) -> None:
        if isinstance(message, JobUpdate):
            self._is_pruned |= bool(self._channel.emit(message))
            if message.results:
                self._channel.since = time.perf_counter()
            if message.asks is not None:
                self._processes.send([0], Letter(WORKER, self._is_pruned))
        elif isinstance(message, StartAgain):
            raise message
        elif isinstance(message, Letter):
            self._pass_on(message)
        elif isinstance(message, Done | Broken):
            self._ends[rank] = message
            if isinstance(message, Broken) or message.update.diverged:
                self._end_within(
                    _SECONDS_TO_END_AFTER_RANK_0 if self._is_pruned else _SECONDS_TO_HEAR_THE_CAUSE
                )
            elif message.update.ended:  # Others that do not report have not heard of it.
                self._pass_on(Letter(rank, Left(Verdict.PRUNED if self._is_pruned else Verdict.REST)))
                self._end_within(_SECONDS_TO_END_AFTER_RANK_0)
            else:
                self._pass_on(Letter(rank, Left(Verdict.LAST)))

    def _pass_on(self, letter: Letter) -> None:
        self._processes.send([0] if letter.sender else range(1, self._count), letter)

    def _end_within(self, seconds: float) -> None:
        self._deadline = self._deadline or time.monotonic() + seconds

    def _outcome(self) -> JobUpdate:
        number = self._channel.number
        updates = {rank: end.update for rank, end in self._ends.items() if isinstance(end, Done)}
        if 0 in updates and updates[0].ended:
            return updates[0]
        if self._is_pruned:
            return JobUpdate(ended={number})
        for rank, end in self._ends.items():
            if isinstance(end, Broken):
                raise RankLostError(f"rank {rank} {end.cause}")
        reasons = {rank: update.diverged[number] for rank, update in updates.items() if update.diverged}
        if not reasons:
            return updates[0]
        lost_a_peer = {
            rank: bool(_LOST_A_PEER.search(reason.partition("\n")[0])) for rank, reason in reasons.items()
        }
        rank = min(reasons, key=lambda rank: lost_a_peer[rank])
        returned = [other for other in updates if other not in reasons]
        context = f"waited for rank {returned[0]}, which had ended" if lost_a_peer[rank] and returned else ""
        updates[rank].diverged[number] = f"rank {rank} {context}".strip() + f": {reasons[rank]}"
        updates[rank].results = updates[0].results if 0 in updates else []
        return updates[rank]
