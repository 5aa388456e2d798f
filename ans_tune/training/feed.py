"""Minibatches and noise, as a function of a trial's seed and the epoch alone."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ans_tune.jobs import Value
from ans_tune.training.augment import NOISE_PER_IMAGE, augment
from ans_tune.training.device import Arithmetic, DeviceData

_NUMBERS_PER_BLOCK = 2**22
_MOST_STEPS_PER_BLOCK = 64
# A prime, so that a number which is used again falls on another unit.
_FRESH_NUMBERS_A_STEP = 2053


def random_stream(seed: int, epoch: int, device: torch.device) -> torch.Generator:
    """Epochs count from 1. Stream 0 is for prediction."""
    mixed = np.random.SeedSequence([seed, epoch]).generate_state(1, np.uint64)
    return torch.Generator(device).manual_seed(int(mixed[0]))


def prediction_noise(seed: int, size: int) -> Tensor:
    """The same every epoch and on every device, so that the same weights always get the same scores."""
    return torch.rand(size, generator=random_stream(seed, 0, torch.device("cpu")))


class Feed:
    """Serves one minibatch a step for each seed, from buffers that are refilled a block of steps at a time.

    With folds, each seed has one of `folds`, and is served only that fold's training rows.
    `next_batch` reads only fixed buffers, at a position kept on the device, so a CUDA graph can replay it.
    The rows left over after an epoch's last full batch sit that epoch out: batch norm suffers on a small one.
    """

    def __init__(
        self,
        data: DeviceData,
        arithmetic: Arithmetic,
        seeds: list[int],
        batch_size: int,
        noise_size: int,
        augmentation: Value,
        passes: int = 1,
        folds: Sequence[int] = (),
        reuses_noise: bool = False,
    ) -> None:
        """If it `reuses_noise`, a step's noise is mostly the previous step's, shifted onto other rows and units."""
        self._folds = folds or [0] * len(seeds)
        self._data, self._dtype, self._seeds = data, arithmetic.dtype, seeds
        self._batch_size, self._noise_size = batch_size, noise_size
        self._crop, self._flip = augmentation in (True, "crop"), augmentation in (True, "flip")
        self._passes, self.steps = passes, passes * (data.rows // batch_size)
        noise_size += NOISE_PER_IMAGE * batch_size if augmentation else 0
        # A GPU's random numbers depend on how they are cut up, so pack-mates must have no say in this length.
        fresh = min(noise_size, _FRESH_NUMBERS_A_STEP) if reuses_noise else noise_size
        per_step = fresh + batch_size * math.prod(data.shape)
        self._block = max(1, min(_NUMBERS_PER_BLOCK // per_step, _MOST_STEPS_PER_BLOCK, self.steps))

        self.position = torch.zeros(1, dtype=torch.long, device=data.device)
        self._window = torch.arange(math.ceil(noise_size / fresh) if fresh else 1, device=data.device)
        self._noise = arithmetic.zeros(len(seeds), self._block - 1 + len(self._window), fresh)
        self._all_noise = noise_size
        rows = len(seeds) * self._block * batch_size
        self._rows = torch.arange(rows, device=data.device).view(len(seeds), self._block, batch_size)
        self._sources = [data.inputs, data.labels, *([] if data.weights is None else [data.weights])]
        self._buffers = self._sources
        if data.resident:
            self._rows.zero_()
        else:
            self._buffers = [
                one.new_zeros((rows, *one.shape[1:]), device=data.device) for one in self._sources
            ]

    def blocks(self, epoch: int, task: int = 0) -> Iterator[int]:
        """Fill the buffers for each block of the epoch in turn, and yield its number of steps."""
        data = self._data
        streams = [random_stream(seed, epoch, data.device) for seed in self._seeds]
        used = self.steps // self._passes * self._batch_size
        orders = [
            self._shuffled(fold, stream)[:used]
            for stream, fold in zip(streams, self._folds, strict=True)
            for _ in range(self._passes)
        ]
        batches = torch.cat(orders).view(len(streams), self.steps, -1) + task * data.rows
        for rows in batches.to(data.inputs.device).split(self._block, dim=1):
            steps = rows.shape[1]
            for noise, stream in zip(self._noise, streams, strict=True):
                noise[: steps - 1 + len(self._window)].uniform_(generator=stream)
            if data.resident:
                self._rows[:, :steps] = rows
            else:
                self._stream(rows)
            self.position.zero_()
            yield steps

    def next_batch(self) -> tuple[Tensor, ...]:
        """Inputs, labels, the method's noise and any row weights, each with one leading entry per seed."""
        rows = self._rows.index_select(1, self.position).view(-1)
        noise = self._noise.index_select(1, self.position + self._window).flatten(1)[:, : self._all_noise]
        self.position += 1
        inputs, labels, *weights = (buffer.index_select(0, rows) for buffer in self._buffers)
        if self._crop or self._flip:
            for_images = noise[:, self._noise_size :].reshape(-1, NOISE_PER_IMAGE)
            inputs = augment(inputs, for_images, crop=self._crop, flip=self._flip)
            noise = noise[:, : self._noise_size]
        by_seed = (len(self._seeds), self._batch_size)
        inputs = self._data.standardise(inputs, self._dtype).unflatten(0, by_seed)
        labels = (labels if self._data.classes else labels.to(self._dtype)).view(by_seed)
        return inputs, labels, noise, *(own.to(self._dtype).view(by_seed) for own in weights)

    def _shuffled(self, fold: int, stream: torch.Generator) -> Tensor:
        data = self._data
        if not data.folds:
            return torch.randperm(data.rows, generator=stream, device=data.device)
        rows = data.folds.training[fold]
        return rows[torch.randperm(len(rows), generator=stream, device=data.device)]

    def _stream(self, rows: Tensor) -> None:
        for source, buffer in zip(self._sources, self._buffers, strict=True):
            block = source[rows].pin_memory() if buffer.is_cuda else source[rows]
            buffer.unflatten(0, self._rows.shape)[:, : rows.shape[1]].copy_(block, non_blocking=True)
