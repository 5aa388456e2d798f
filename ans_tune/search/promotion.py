"""Promotion: a trial rests at a rung until it is among the best there, however late that is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ans_tune.records import Pruning, Trial
from ans_tune.search.rungs import MOST_PEERS
from ans_tune.search.trial_table import TrialTable

# So many of each method's best trials reach the end. A map or a comparison needs more than one.
_LEADERS = 2
_MOST_NEWCOMERS = 1024


class Promotion:
    """A rung has one place for every `factor` trials that reach it, so a study's cost is known beforehand.

    A place goes first to a method that has had too few, and else to the best resting trial, if that is in the
    rung's best 1/`factor`. Once a rung is full, each method's leaders go on whether or not a place is left.

    Trials wait until `pack` of them can go on together. `in_step`, a rung also waits until those below it are
    through. Only the `checkpoints` resting trials that are nearest to a place keep theirs; any other is trained
    again from its first epoch, should its turn come.
    """

    def __init__(self, table: TrialTable, *, in_step: bool, pack: int, checkpoints: int) -> None:
        self._table, self._in_step, self._pack, self._checkpoints = table, in_step, pack, checkpoints
        self._resting: dict[int, set[int]] = {epoch: set() for epoch in table.rungs}
        self._unfinished: set[int] = set()
        self._with_checkpoint: set[int] = set()
        self._newcomers: Counter[int] = Counter()
        self._verdicts: dict[int, tuple[object, list[int], dict[int, float]]] = {}
        for trial in table.trials:
            if trial.state == "PRUNED" and trial.epochs in table.rungs:
                self._resting[trial.epochs].add(trial.number)

    @property
    def has_news(self) -> bool:
        return bool(self._newcomers)

    @property
    def is_empty(self) -> bool:
        return not self._unfinished

    def rest(self, trial: Trial) -> None:
        self._table.move(trial, "WAITING")
        self._resting[trial.epochs].add(trial.number)
        self._unfinished.add(trial.number)
        self._with_checkpoint.add(trial.number)
        self._newcomers[trial.epochs] += 1

    def promote(self, full_below: float) -> list[Trial]:
        promoted: list[int] = []
        distances: dict[int, float] = {}
        for epoch, rung in self._table.rungs.items():
            is_full = epoch < full_below and not promoted
            due, own_distances = self._verdict(epoch, is_full)
            distances |= own_distances
            # The first to go on wait for no others, so that a study soon has a result.
            is_first = len(self._resting[epoch]) == len(rung.metrics)
            if (is_full or is_first or len(due) >= self._pack) and not (self._in_step and promoted):
                promoted += due
                self._resting[epoch].difference_update(due)
        self._newcomers.clear()
        self._unfinished.difference_update(promoted)
        self._with_checkpoint.difference_update(promoted)
        self._drop_checkpoints(distances)
        trials = [self._table.trials[number] for number in promoted]
        for trial in trials:
            self._table.move(trial, "WAITING")
        return trials

    def close(self) -> None:
        reasons = self.reasons(self._unfinished)
        for number in sorted(reasons):
            self._table.prune(self._table.trials[number], reasons[number])
        self._unfinished, self._with_checkpoint = set(), set()

    def reasons(self, numbers: set[int]) -> dict[int, Pruning]:
        """Why each of these resting trials has no place, now that the last ones have been handed out."""
        found: dict[int, Pruning] = {}
        for epoch, rung in self._table.rungs.items():
            if own := numbers & self._resting[epoch]:
                peers = {number: place for place, number in enumerate(self._peers(epoch)[0], 1)}
                places = rung.last_places(len(peers))
                found |= {one: rung.pruning(one, epoch, peers.get(one), len(peers), places) for one in own}
        return found

    def for_sampler(self) -> Sequence[Trial]:
        trials = list(self._table.trials)
        for number in self._unfinished:
            trials[number] = replace(trials[number], state="PRUNED")
        return trials

    def _verdict(self, epoch: int, is_full: bool) -> tuple[list[int], dict[int, float]]:
        """Idle workers ask many times a second, and mostly nothing has changed."""
        rung, counts = self._table.rungs[epoch], self._table.counts
        ended = counts["FAIL"], counts["COMPLETE"]
        state = (len(rung.metrics), len(self._resting[epoch]), self._newcomers[epoch], ended, is_full)
        if epoch not in self._verdicts or self._verdicts[epoch][0] != state:
            self._verdicts[epoch] = (state, *self._judge(epoch, is_full))
        return self._verdicts[epoch][1:]

    def _judge(self, epoch: int, is_full: bool) -> tuple[list[int], dict[int, float]]:
        """The trials that are due to go on, and how far each peer is from that: below 0 if due, and under 1."""
        rung, resting = self._table.rungs[epoch], self._resting[epoch]
        peers, keys = self._peers(epoch)
        distances = {number: rank / len(peers) for rank, number in enumerate(peers)}
        due: list[int] = []
        for method in rung.by_method:
            leaders, owed = self._leaders(epoch, method)
            distances |= dict.fromkeys(leaders, 0)
            due += [number for number in leaders if number in resting][: None if is_full else owed]
        places = rung.last_places(len(peers)) if is_full else len(peers) // rung.factor
        free = places - sum(number not in resting or number in due for number in peers)
        due += [number for number in peers[:places] if number in resting and number not in due][
            : max(free, 0)
        ]
        due += rung.outlook.unbeaten(keys).intersection(resting).difference(due)
        return sorted(due), distances | dict.fromkeys(due, -1)

    def _peers(self, epoch: int) -> tuple[list[int], dict[int, Any]]:
        """The trials that compete at a rung, best first, and the keys that rank them."""
        keys = self._table.rungs[epoch].keys(min(max(MOST_PEERS, self._newcomers[epoch]), _MOST_NEWCOMERS))
        return sorted(self._alive(list(keys)), key=keys.__getitem__), keys

    def _leaders(self, epoch: int, method: str) -> tuple[list[int], int]:
        """The method's best trials at a rung, and how many places it is owed there while the search goes on."""
        rungs, rung = self._table.rungs, self._table.rungs[epoch]
        own = self._alive(rung.by_method[method][-MOST_PEERS:])
        tried = max(len(one.by_method.get(method, ())) for one in rungs.values())
        count = _LEADERS if tried >= _LEADERS * rung.factor else 1
        share = min(count, tried // rung.factor ** (list(rungs).index(epoch) + 1))
        gone_on = sum(number not in self._resting[epoch] for number in own)
        return rung.ranked(own)[:count], max(share - gone_on, 0) if len(rung.by_method) > 1 else 0

    def _alive(self, numbers: list[int]) -> list[int]:
        """A trial that went on and failed gives its place back."""
        return [number for number in numbers if self._table.trials[number].state != "FAIL"]

    def _drop_checkpoints(self, distances: dict[int, float]) -> None:
        nearest = sorted(self._with_checkpoint, key=lambda number: (distances.get(number, 1), number))
        for number in nearest[self._checkpoints :]:
            if distances.get(number, 1) >= 0:
                self._with_checkpoint.remove(number)
                self._table.drop_checkpoint(number)
