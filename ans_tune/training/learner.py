"""The training step and the validation pass of one stack."""

import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ans_tune.catalog.backbones import BACKBONES, backbone_of
from ans_tune.catalog.methods import BASELINES
from ans_tune.jobs import Checkpoint, Job, Member, Metrics
from ans_tune.methods.base import Blueprint, Method
from ans_tune.methods.baselines import Baselines
from ans_tune.methods.plugins import find_method
from ans_tune.scoring import classification, regression
from ans_tune.training import snapshot
from ans_tune.training.continual import TaskMemory
from ans_tune.training.device import Arithmetic, DeviceData
from ans_tune.training.failures import is_out_of_memory
from ans_tune.training.feed import Feed, prediction_noise, random_stream
from ans_tune.training.losses import step_noise_size, training_losses
from ans_tune.training.optimisers import schedule_factors
from ans_tune.training.stack import Stack


def rows_per_pass(model: object, passes_per_row: int, *, on_gpu: bool = False) -> int:
    backbone = backbone_of(model)
    return max(8, (backbone.gpu_passes if on_gpu else backbone.cpu_passes) // passes_per_row)


def build_network(member: Member, model: str, data: DeviceData, arithmetic: Arithmetic) -> Method:
    settings = member.settings
    blueprint = Blueprint(model, data.shape, data.classes or 1, data.rows, settings)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings["seed"])
        network = find_method(settings["method"])(blueprint)
    if any(map(settings.get, BASELINES)):
        network.baselines = Baselines(settings)
    # A user's network may `view` its maps, which fails where they lie channels last.
    layout = torch.channels_last if model in BACKBONES else torch.contiguous_format
    return network.to(arithmetic.device, arithmetic.dtype, memory_format=layout)  # type: ignore[call-overload]


class Learner:
    """Trains members of one shape from one epoch. Nothing is read from the device until `evaluate`."""

    def __init__(self, members: list[Member], job: Job, data: DeviceData) -> None:
        self.members, self.epoch = members, members[0].epochs_done
        self.arithmetic = Arithmetic.choose(data.device, job.precision, regresses=not data.classes)
        if self.arithmetic.on_gpu:
            self.arithmetic.configure_kernels()
        self.losses: Callable[..., Tensor] = training_losses
        self.replay: Callable[[], None] | None = None
        self.replay_gradients: Callable[[], None] | None = None
        self.stream = torch.cuda.Stream() if self.arithmetic.on_gpu else None
        self.draws_random_numbers = False
        self.breaks_rules = False
        self._validates_in_large_batches = self.arithmetic.on_gpu
        self._job, self._data = job, data
        settings = members[0].settings
        networks = [build_network(member, job.model, data, self.arithmetic) for member in members]

        seeds = [member.settings["seed"] for member in members]
        self._seeds = list(dict.fromkeys(seeds))
        self._seed_of_member = torch.tensor([self._seeds.index(seed) for seed in seeds], device=data.device)
        self._batch_size = batch_size = min(settings["batch_size"], data.rows)
        noise_size = step_noise_size(networks[0], batch_size)
        self._feed = Feed(
            data,
            self.arithmetic,
            self._seeds,
            batch_size,
            noise_size,
            settings["augment"],
            settings["passes"],
        )

        each_settings = [member.settings for member in members]
        self.stack = Stack(networks, each_settings, self._feed.steps)
        self._task_epochs = job.epochs // data.tasks
        self._memory = TaskMemory(self.stack, each_settings, data.tasks) if data.tasks > 1 else None
        self.totals = self.arithmetic.zeros(len(members), 3)
        if checkpoints := [member.checkpoint for member in members if member.checkpoint]:
            snapshot.restore_members(self.stack, checkpoints)

    @property
    def steps_to_come(self) -> int:
        return (self._job.until - self.epoch) * self._feed.steps

    def step(self) -> None:
        (self.replay_gradients or self.find_gradients)()
        if self._memory:
            self._memory.pull()
        self.stack.descend()

    def find_gradients(self) -> None:
        batch = [self._for_members(part) for part in self._feed.next_batch()]
        with self.arithmetic.autocast():
            losses = self.stack.each(self.losses, *batch)
        self.stack.differentiate(losses[:, 0])
        self.totals += losses.detach()

    def train_epoch(self) -> Iterator[None]:
        """Take the next epoch's steps, yielding after each so that learners can take turns."""
        for _ in self._prepare_steps(self.epoch + 1):
            (self.replay or self.step)()
            yield
        self.epoch += 1
        if self.breaks_rules:
            self.stack.follow_buffers()
        if self._memory and self.epoch % self._task_epochs == 0:
            self._memory.end_task(self._batch_size, self._feed.steps)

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
        """Each member's scores, from every validation row, unaugmented and without autocast."""
        passes = self.stack.size * self.stack.network.prediction_draws
        if self._validates_in_large_batches and not rows_per_batch:
            try:
                return self._evaluate(rows_per_pass(self._job.model, passes, on_gpu=True))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self._validates_in_large_batches = False
        return self._evaluate(rows_per_batch or rows_per_pass(self._job.model, passes))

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
    def _evaluate(self, rows: int) -> list[Metrics]:
        data, stack, network = self._data, self.stack, self.stack.network
        network.eval()
        structures = network.trim_structures(
            stack.each(type(network).draw_structure, self._prediction_noise())
        )
        scores, gauges, count = [], [], data.classes or 1
        for inputs, labels in zip(
            data.validation_inputs.split(rows), data.validation_labels.split(rows), strict=True
        ):
            standardised = data.standardise(inputs.to(data.device), self.arithmetic.dtype)
            outputs = stack.each(type(network).examine, standardised[None], structures)
            scores.append(self._row_scores(outputs[..., :count], labels.to(data.device)))
            gauges.append(outputs[:, 0, :, count:])
        row_scores = torch.cat(scores, -1)
        columns = self._summarise(row_scores)
        by_member = zip(*(column.tolist() for column in columns.values()), strict=True)
        results = [dict(zip(columns, values, strict=True)) for values in by_member]
        extras = [network.describe(stack.weights, torch.cat(gauges, 1).double().mean(1))]
        if self._memory:
            extras.append(self._memory.scores((self.epoch - 1) // self._task_epochs, correct=row_scores[1]))
        for extra in extras:
            results = [own | more for own, more in zip(results, extra, strict=True)]
        return results

    def checkpoints(self, indices: list[int]) -> list[Checkpoint]:
        return snapshot.save_members(
            self.stack, indices, self.epoch, with_optimiser=self.epoch < self._job.epochs
        )

    def _row_scores(self, outputs: Tensor, labels: Tensor) -> Tensor:
        if self._data.classes:
            return classification.row_scores(classification.probabilities(outputs), labels)
        means = outputs[..., 0].double() * self._data.target_std + self._data.target_mean
        return regression.row_scores(means, self._noise_scales()[:, None, None], labels)

    def _summarise(self, scores: Tensor) -> dict[str, Tensor]:
        _, loss, score = self.totals.T.double() / self._feed.steps
        if self._data.classes:
            return classification.summarise_rows(scores) | {"train_loss": loss, "train_accuracy": score}
        own = {
            "train_loss": loss,
            "train_rmse": score.sqrt() * self._data.target_std,
            "noise": self._noise_scales(),
        }
        return regression.summarise_rows(scores) | own

    def _noise_scales(self) -> Tensor:
        return self.stack.weights["log_noise"][:, 0].double().exp() * self._data.target_std

    def _for_members(self, by_seed: Tensor) -> Tensor:
        """Members that all have one seed share its batch; otherwise each gets a copy of its own."""
        return by_seed if len(by_seed) == 1 else by_seed.index_select(0, self._seed_of_member)

    def _prediction_noise(self) -> Tensor:
        size = self.stack.network.prediction_noise_size()
        noise = torch.stack([prediction_noise(seed, size) for seed in self._seeds])
        return self._for_members(noise.to(self._data.device, self.arithmetic.dtype))
