"""Which waiting trials share a job, and how the worker should run them.

Every choice rests on estimates and none on a clock, so a study is repeatable.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ans_tune.catalog.backbones import backbone_of
from ans_tune.catalog.families import is_network
from ans_tune.catalog.settings import shape_of, shapes_network
from ans_tune.jobs import JobUpdate
from ans_tune.search.pruning import expected_epochs
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.study import StudySpec

_MOST_STACKED = 64
# A stack of depth processes runs as many layers as its deepest member.
_MOST_STACKED_DEPTHS = 16
# The fewest members at which a stack gains on a core, and the most multiplications in a step of theirs.
_LEAST_STACKED, _MOST_STACKED_WORK = 4, 3e7
# Drawing the masks costs about as much for a stack as for one.
_LEAST_STACKED_DEPTHS = 2
# Short trials share a job until it is this long, since handing one out takes about 0.1 s.
_JOB_SECONDS = 3.0
_SECONDS_PER_LAYER, _MULTIPLICATIONS_PER_SECOND = 1e-4, 8e9


@dataclass(eq=False)
class Segment:
    """A trial's way from its latest epoch to `until`. It may share a job with `most` trials, itself included."""

    number: int
    settings: dict[str, Any]
    start: int
    until: int
    epoch_seconds: float
    most: int

    def __post_init__(self) -> None:
        self.shape: Hashable = (shape_of(self.settings), self.start)

    @property
    def seconds(self) -> float:
        return self.epoch_seconds * (self.until - self.start)


class Pack(NamedTuple):
    segments: list[Segment]
    stack: bool
    compile: bool


class Packer:
    """`at_once` trials keep a worker busy. `in_a_wave` is a worker's share of what a learning sampler draws."""

    in_step = suspects_a_bug = False

    def __init__(self, spec: StudySpec, data: DataSummary, budget: int, *, on_gpu: bool) -> None:
        self._spec, self._data, self._on_gpu = spec, data, on_gpu
        self._backbone = backbone_of(spec.model)
        # Stacked and plain arithmetic round differently, and float64 is chosen for exact repeats.
        self._may_stack = self._backbone.stacks and not (spec.precision == "float64" and spec.pack == "auto")
        self.side_by_side = self._backbone.side_by_side
        self._folds = data.folds or 1
        automatic = _MOST_STACKED // self._folds if self._backbone.stacks else self.side_by_side
        self.most: int = automatic if spec.pack == "auto" else spec.pack
        self.at_once = min(self.most, self.side_by_side if on_gpu else 1)
        self.in_a_wave = min(self.most, self.side_by_side if on_gpu else 2)
        shapes = min(budget, spec.search_space.size(only=shapes_network))
        self._epochs_per_shape = expected_epochs(spec, budget) / shapes
        self._limits: list[tuple[float, int]] = []

    def observe(self, report: JobUpdate) -> None:
        """Its estimates take no notice of the clock."""

    def halve(self, segments: list[Segment], size: int) -> None:
        """A pack of `size` ran out of memory. Its largest trial, and all as large, get half that from now on."""
        if is_network(segments[0].settings):
            self._limits.append(
                (max(self._step(segment.settings)[1] for segment in segments), math.ceil(size / 2))
            )

    def most_for(self, settings: dict[str, Any]) -> int:
        """The most trials in a pack that holds this one."""
        if not is_network(settings):
            return 1
        return min([self.most, *(most for work, most in self._limits if self._step(settings)[1] >= work)])

    def epoch_seconds(self, settings: dict[str, Any]) -> float:
        """A rough figure for one core, good enough to compare trials."""
        if not is_network(settings):
            return _JOB_SECONDS / self._spec.epochs
        layers, work = self._step(settings)
        return self._steps(settings) * (layers * _SECONDS_PER_LAYER + work / _MULTIPLICATIONS_PER_SECOND)

    def choose(self, waiting: Sequence[Segment], share: float, workers: int) -> Pack:
        """The next job, of about `share` seconds at most, so that the workers finish together."""
        until = min(segment.until for segment in waiting)
        if not is_network(
            (oldest := next(segment for segment in waiting if segment.until == until)).settings
        ):
            return Pack([oldest], False, False)
        groups: dict[Hashable, list[Segment]] = defaultdict(list)
        for segment in waiting:
            if segment.until == until and is_network(segment.settings):
                groups[segment.shape].append(segment)

        def length(group: list[Segment]) -> float:
            return group[0].seconds * (len(group) if self._on_gpu or self._gains_on_a_core(group) else 1)

        # Oldest first, so that a study which is cut short is a fair sample. Near the end the longest work goes
        # first, and leaves short jobs to even things out.
        in_order = list(groups.values())
        if max(map(length, in_order)) > share / 4:
            in_order.sort(key=length, reverse=True)
        return self._for_gpu(in_order, share, workers) if self._on_gpu else self._for_core(in_order, share)

    def _for_core(self, groups: list[list[Segment]], share: float) -> Pack:
        """One stack, or else a few trials to be trained in turn."""
        first = groups[0]
        if self._gains_on_a_core(first):
            depths = math.ceil(_MOST_STACKED_DEPTHS / self._folds)
            most = min(self.most, depths) if first[0].settings["method"] == "depth" else self.most
            segments = _take(first, share, math.ceil(len(first) / math.ceil(len(first) / most)))
            return Pack(segments, self._gains_on_a_core(segments) or self._stacks_folds(segments), False)
        loose = [segment for group in groups if not self._gains_on_a_core(group) for segment in group]
        segments = _take(loose, min(share, _JOB_SECONDS), self.most)
        return Pack(segments, self._stacks_folds(segments), False)

    def _for_gpu(self, groups: list[list[Segment]], share: float, workers: int) -> Pack:
        """Graphs side by side: one for each stack of MLPs, or for each convolutional network."""
        if self._may_stack:
            segments = [segment for group in groups[: self.side_by_side] for segment in group]
            return Pack(_take(segments, share, self.most), self.most > 1 or bool(self._data.folds), False)
        most = self.side_by_side if self._spec.pack == "auto" else self.most
        segments = _take([segment for group in groups for segment in group], share, most)
        steps = self._steps(segments[0].settings) * self._epochs_per_shape / workers
        repaid = steps >= self._backbone.steps_to_repay_compiling
        return Pack(segments, False, repaid and self._spec.precision != "float64")

    def _gains_on_a_core(self, group: list[Segment]) -> bool:
        size, (_, work) = min(len(group), self.most), self._step(group[0].settings)
        least = _LEAST_STACKED_DEPTHS if group[0].settings["method"] == "depth" else _LEAST_STACKED
        return self._may_stack and work <= _MOST_STACKED_WORK and size >= least

    def _stacks_folds(self, segments: list[Segment]) -> bool:
        is_small = all(self._step(segment.settings)[1] <= _MOST_STACKED_WORK for segment in segments)
        return self._may_stack and bool(self._data.folds) and is_small

    def _steps(self, settings: dict[str, Any]) -> int:
        """Of an epoch, in all the folds."""
        rows = self._data.train_rows // (self._spec.data.tasks or 1)
        rows -= rows // self._folds if self._data.folds else 0
        return self._folds * settings["passes"] * max(1, rows // settings["batch_size"])

    def _step(self, settings: dict[str, Any]) -> tuple[float, float]:
        """The layers, and the multiplications of the forward pass, in one training step."""
        width, inputs = settings["width"], math.prod(self._data.shape) * (1 + settings.get("bins", 0))
        layers = hidden = (settings.get("residual") or settings.get("layers", 0)) * (
            2 if settings["method"] == "ans" else 1
        )
        if settings["method"] == "depth":
            layers = 2 * settings["depth.truncation"] + 4
            hidden = settings["depth.truncation"] * settings["depth.draws"]
        per_row = inputs * width + hidden * width**2
        if self._spec.model == "cnn":
            per_row = 9 * (inputs * width + hidden * width**2 * math.prod(self._data.shape[1:]) / 8)
        elif self._spec.model == "resnet50":
            layers, per_row = layers + 150, 1.3e6 * math.prod(self._data.shape[1:])
        elif self._spec.model == "vgg16":
            layers, per_row = layers + 30, 3e5 * math.prod(self._data.shape[1:]) + 2e7
        return layers + 2, per_row * settings["batch_size"]


def _take(segments: list[Segment], seconds: float, most: int) -> list[Segment]:
    taken, total = segments[:1], segments[0].seconds
    most = min(most, segments[0].most)
    for segment in segments[1:]:
        if len(taken) < min(most, segment.most) and total + segment.seconds / 2 <= seconds:
            taken.append(segment)
            total, most = total + segment.seconds, min(most, segment.most)
    return taken
