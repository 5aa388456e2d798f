"""The training step and the validation pass of one stack."""

import itertools
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ans_tune.catalog.backbones import BACKBONES, backbone_of
from ans_tune.catalog.methods import BASELINES
from ans_tune.jobs import Job, JobTrial, Metrics
from ans_tune.methods.base import Blueprint, Method
from ans_tune.methods.baselines import Baselines
from ans_tune.methods.plugins import find_method
from ans_tune.scoring import classification, regression
from ans_tune.training import snapshot, validation
from ans_tune.training.continual import TaskMemory
from ans_tune.training.device import Arithmetic, DeviceData
from ans_tune.training.failures import is_out_of_memory
from ans_tune.training.feed import Feed, prediction_noise, random_stream
from ans_tune.training.folds import fold_seed
from ans_tune.training.losses import step_noise_size, training_losses
from ans_tune.training.optimisers import schedule_factors
from ans_tune.training.stack import Stack


def rows_per_pass(model: object, passes_per_row: int, *, on_gpu: bool = False) -> int:
    backbone = backbone_of(model)
    return max(8, (backbone.gpu_passes if on_gpu else backbone.cpu_passes) // passes_per_row)


def build_network(
    member: JobTrial, model: str, data: DeviceData, arithmetic: Arithmetic, fold: int = 0
) -> Method:
    settings = member.settings
    layout = data.table_layout if model == "tabular" else None
    blueprint = Blueprint(
        data.dataset.backbone or model, data.shape, data.classes or 1, data.rows, settings, layout
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(_seed_of(member, fold, data))
        network = find_method(settings["method"])(blueprint)
    if any(map(settings.get, BASELINES)):
        network.baselines = Baselines(settings, layout)
    # A user's network may `view` its maps, which fails where they lie channels last.
    order = torch.channels_last if model in BACKBONES else torch.contiguous_format
    return network.to(arithmetic.device, arithmetic.dtype, memory_format=order)  # type: ignore[call-overload]


def _seed_of(member: JobTrial, fold: int, data: DeviceData) -> int:
    return fold_seed(member.settings["seed"], fold) if data.folds else member.settings["seed"]


def _examine_batch(stack: Stack, inputs: Tensor, structures: Tensor) -> Tensor:
    return stack.each(type(stack.network).examine, inputs, structures)


class Learner:
    """Trains members of one shape from one epoch. Nothing is read from the device until `examine`.

    Its stack has a network for each member and each of `folds`, which by default are all.
    """

    def __init__(
        self, members: list[JobTrial], job: Job, data: DeviceData, folds: Sequence[int] = ()
    ) -> None:
        self.folds = list(folds or range(data.fold_count))
        self.members, self.epoch = members, members[0].epochs_done
        self.arithmetic = Arithmetic.choose(data.device, job.precision, regresses=not data.classes)
        if self.arithmetic.on_gpu:
            self.arithmetic.configure_kernels()
        self.losses: Callable[..., Tensor] = training_losses
        self.replay: Callable[[], None] | None = None
        self.graph: torch.cuda.CUDAGraph | None = None
        self.replay_gradients: Callable[[], None] | None = None
        self.examine_batch: Callable[[Stack, Tensor, Tensor], Tensor] = _examine_batch
        self.least_rows_to_examine = 0
        self.stream = torch.cuda.Stream() if self.arithmetic.on_gpu else None
        self.draws_random_numbers = False
        self.breaks_rules = False
        self._validates_in_large_batches = self.arithmetic.on_gpu
        self._job, self._data = job, data
        settings = members[0].settings
        pairs = list(itertools.product(members, self.folds))
        networks = [build_network(member, job.model, data, self.arithmetic, fold) for member, fold in pairs]

        wanted = [(_seed_of(member, fold, data), fold) for member, fold in pairs]
        streams = list(dict.fromkeys(wanted))
        self._seeds = [seed for seed, _ in streams]
        self._are_streams_shared = 1 < len(streams) < len(wanted)
        self.streams = 1 if len(streams) == 1 else len(wanted)
        self._stream_of_network = torch.tensor([streams.index(one) for one in wanted], device=data.device)
        self.batch_size = batch_size = min(settings["batch_size"], data.rows)
        noise_size = step_noise_size(networks[0], batch_size)
        self._feed = Feed(
            data,
            self.arithmetic,
            self._seeds,
            batch_size,
            noise_size,
            settings["augment"],
            settings["passes"],
            [fold for _, fold in streams],
            # Drawing dropout's masks would be a fifth of the step. The older networks keep their streams.
            reuses_noise=job.model == "tabular" and settings["method"] == "dropout",
        )
        self._steps_taken = self._feed.steps

        each_settings = [member.settings for member, _ in pairs]
        self.stack = Stack(networks, each_settings, self._feed.steps)
        self._task_epochs = job.epochs // data.tasks
        self._memory = TaskMemory(self.stack, each_settings, data.tasks) if data.tasks > 1 else None
        self.totals = self.arithmetic.zeros(len(pairs), 3)
        if checkpoints := [member.checkpoint for member in members if member.checkpoint]:
            snapshot.restore_members(self.stack, checkpoints, self.folds)

    def places(self, index: int) -> range:
        """Where a member's folds are in the stack."""
        return range(index * len(self.folds), (index + 1) * len(self.folds))

    @property
    def steps_to_come(self) -> int:
        return (self._job.until - self.epoch) * self._feed.steps

    def step(self) -> None:
        (self.replay_gradients or self.find_gradients)()
        if self._memory:
            self._memory.pull()
        self.stack.descend()

    def next_batch(self) -> list[Tensor]:
        """Each part has a leading entry for each of the `streams`."""
        return [self._for_networks(part) for part in self._feed.next_batch()]

    def find_gradients(self) -> None:
        batch = self.next_batch()
        with self.arithmetic.autocast():
            losses = self.stack.each(self.losses, *batch)
        self.stack.differentiate(losses[:, 0])
        self.totals += losses.detach()

    def train_epoch(self, deadline: float = math.inf) -> Iterator[None]:
        """Take the next epoch's steps, yielding after each so that learners can take turns.

        At `deadline` the epoch ends early, and the schedule moves on as if it had not.
        """
        self._steps_taken = 0
        for _ in self._prepare_steps(self.epoch + 1):
            (self.replay or self.step)()
            self._steps_taken += 1
            yield
            if time.monotonic() > deadline:
                break
        self.epoch += 1
        if self.breaks_rules:
            self.stack.follow_buffers()
        if self._memory and self.epoch % self._task_epochs == 0:
            self._memory.end_task(self.batch_size, self._feed.steps)

    @contextmanager
    def rehearsal(self, epochs_ahead: int = 0) -> Iterator[Callable[..., None]]:
        """Offers a function that takes a trial step on real rows. On leaving, it is as if none had been taken."""
        prepared = (
            step
            for draw in itertools.count(self.epoch + 1 + epochs_ahead)
            for step in self._prepare_steps(draw)
        )

        def rehearse(step: Callable[[], None] = self.step) -> None:
            next(prepared)
            step()

        with self.unchanged():
            yield rehearse

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Puts back all that a step changes."""
        positions = [self._feed.position, *(optimiser.position for optimiser in self.stack.optimisers)]
        state = [*self.stack.weights.values(), *self.stack.slots.values(), self.totals, *positions]
        before = [tensor.detach().clone() for tensor in state]
        with torch.random.fork_rng([self._data.device] if self.arithmetic.on_gpu else []):
            try:
                yield
            finally:
                for tensor, saved in zip(state, before, strict=True):
                    tensor.copy_(saved)

    def evaluate(self, rows_per_batch: int | None = None) -> list[Metrics]:
        """Each member's scores, if this learner has all the folds."""
        return validation.scores([self.examine(rows_per_batch)], self._data)

    def examine(self, rows_per_batch: int | None = None) -> validation.Examined:
        """Run each network on all its held-out rows, unaugmented and without autocast."""
        passes = self.stack.size * self.stack.network.prediction_draws
        if self._validates_in_large_batches and not rows_per_batch:
            try:
                return self._examine(rows_per_pass(self._job.model, passes, on_gpu=True))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self._validates_in_large_batches = False
        return self._examine(
            rows_per_batch or max(self.least_rows_to_examine, rows_per_pass(self._job.model, passes))
        )

    def _prepare_steps(self, draw: int) -> Iterator[None]:
        """Yields whenever a step of the next epoch can be taken, on the rows and noise of epoch `draw`."""
        steps, (task, done) = self._feed.steps, divmod(self.epoch, self._task_epochs)
        factors = schedule_factors(self.members[0].settings["schedule"], done + 1, self._task_epochs, steps)
        for optimiser in self.stack.optimisers:
            optimiser.start_epoch(factors, self.epoch * steps)
        self.totals.zero_()
        if self._memory:
            self._memory.start_epoch()
        self.stack.network.train()
        # A user's layers may draw from torch's own generators, and a plugin that breaks the rules from any.
        if self._job.model not in BACKBONES or self.breaks_rules:
            seed = random_stream(self._seeds[0], draw, torch.device("cpu")).initial_seed() ^ 1
            torch.default_generator.manual_seed(seed)
            if self.arithmetic.on_gpu:
                torch.cuda.manual_seed(seed)
            if self.breaks_rules:
                random.seed(seed)
                np.random.seed(seed % 2**32)
        for block_steps in self._feed.blocks(draw, task):
            yield from itertools.repeat(None, block_steps)

    @torch.no_grad()
    def _examine(self, rows: int) -> validation.Examined:
        data, stack, network = self._data, self.stack, self.stack.network
        network.eval()
        structures = network.trim_structures(
            stack.each(type(network).draw_structure, self._prediction_noise())
        )
        scores, predictions, gauges, count = [], [], [], data.classes or 1
        for inputs, labels in data.held_out_batches(rows, self.folds * len(self.members)):
            standardised = data.standardise(inputs.to(data.device), self.arithmetic.dtype)
            outputs = self.examine_batch(stack, standardised, structures)
            own_scores, prediction = self._row_scores(outputs[..., :count], labels.to(data.device))
            scores.append(own_scores)
            predictions += [prediction] if data.folds or data.dataset.asked else []
            gauges.append(outputs[:, 0, :, count:])
        row_scores = torch.cat(scores, -1)
        records = [
            self._training_records(),
            network.describe(stack.weights, torch.cat(gauges, 1).double().mean(1)),
        ]
        if self._memory:
            records.append(self._memory.scores((self.epoch - 1) // self._task_epochs, correct=row_scores[1]))
        joined = [
            {name: one for part in parts for name, one in part.items()}
            for parts in zip(*records, strict=True)
        ]
        by_fold = (len(self.members), len(self.folds))
        return validation.Examined(
            row_scores.unflatten(1, by_fold),
            torch.cat(predictions, -1).unflatten(1, by_fold) if predictions else None,
            [[joined[place] for place in self.places(index)] for index in range(len(self.members))],
        )

    def _row_scores(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The scores' terms and the prediction, each as … × networks × rows."""
        if self._data.classes:
            probabilities = classification.probabilities(outputs)
            return classification.row_scores(probabilities, labels), probabilities.movedim(-1, 0)
        means = outputs[..., 0].double() * self._data.target_std + self._data.target_mean
        scales, mean = self._noise_scales()[:, None, None], means.mean(1)
        std = (scales**2 + (means - mean[:, None]) ** 2).mean(1).sqrt()
        return regression.row_scores(means, scales, labels), torch.stack([mean, std])

    def _training_records(self) -> list[Metrics]:
        _, loss, score = self.totals.T.double() / self._steps_taken
        columns = {"train_loss": loss, "train_accuracy": score}
        if not self._data.classes:
            rmse = score.sqrt() * self._data.target_std
            columns = {"train_loss": loss, "train_rmse": rmse, "noise": self._noise_scales()}
        by_network = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, values, strict=True)) for values in by_network]

    def _noise_scales(self) -> Tensor:
        return self.stack.weights["log_noise"][:, 0].double().exp() * self._data.target_std

    def _for_networks(self, by_stream: Tensor) -> Tensor:
        """Networks that all have one stream share its batch; otherwise each gets a copy of its own."""
        return by_stream.index_select(0, self._stream_of_network) if self._are_streams_shared else by_stream

    def _prediction_noise(self) -> Tensor:
        """By the trial's seed alone, as in an exported model."""
        size = self.stack.network.prediction_noise_size()
        seeds = [member.settings["seed"] for member in self.members for _ in self.folds]
        noise = {seed: prediction_noise(seed, size) for seed in set(seeds)}
        stacked = torch.stack([noise[seed] for seed in (seeds if len(noise) > 1 else noise)])
        return stacked.to(self._data.device, self.arithmetic.dtype)
