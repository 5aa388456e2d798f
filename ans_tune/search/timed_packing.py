"""Which trials of a user's own code share a job, in which they run in turn.

Only the clock can tell how long such code takes. The coordinator therefore keeps such a study `in_step`, so that
the size of its jobs changes neither what is tried nor what is pruned.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

from ans_tune.jobs import JobUpdate
from ans_tune.records import Study
from ans_tune.search.packing import Pack, Packer, Segment
from ans_tune.spec.study import StudySpec

_MOST = 64
# Handing out a job takes about 0.1 s.
_JOB_SECONDS = 2.0


class TimedPacker:
    in_step = True
    at_once = 1

    def __init__(self, spec: StudySpec, *, on_gpu: bool) -> None:
        self.most: int = _MOST if spec.pack == "auto" else spec.pack
        self.in_a_wave = min(self.most, 1 if on_gpu else 2)
        # A grid's first trials are neighbours, and may share the one value that fails.
        self.suspects_a_bug = spec.search != "grid"
        self._epoch_seconds: deque[float] = deque(maxlen=50)
        self._longest = 1
        self._waits = spec.workload.waits_at_rungs(spec)

    def observe(self, report: JobUpdate) -> None:
        for result in report.results:
            self._epoch_seconds.append(result.metrics["seconds"])
            self._longest = max(self._longest, result.epoch)

    def halve(self, segments: list[Segment], size: int) -> None:
        """Trials that are called in turn share no memory."""

    def most_for(self, settings: dict[str, Any]) -> int:
        return self.most

    def epoch_seconds(self, settings: dict[str, Any]) -> float:
        return 1.0

    def choose(self, waiting: Sequence[Segment], share: float, workers: int) -> Pack:
        """Oldest first, and one at a time until the function is known to be quick."""
        until = min(segment.until for segment in waiting)
        segments = [segment for segment in waiting if segment.until == until]
        if self._waits:  # Verdicts follow the order of arrival, which a lost job must not change.
            segments.sort(key=lambda segment: segment.number)
        # A function that has never got past its first epoch is a black box, whatever `epochs` says.
        epochs = 1 if self._longest == 1 else until - min(segment.start for segment in segments)
        seconds = max(self._epoch_seconds, default=math.inf) * epochs
        size = min(int(_JOB_SECONDS / max(seconds, 1e-6)), math.ceil(len(segments) / workers))
        size = min([size, *(segment.most for segment in segments[: size + 1])])
        return Pack(segments[: max(size, 1)], False, False)


def packer_for(study: Study, *, on_gpu: bool) -> Packer | TimedPacker:
    if study.spec.workload.packing == "by_clock":
        return TimedPacker(study.spec, on_gpu=on_gpu)
    return Packer(study.spec, study.data, study.budget, on_gpu=on_gpu)
