"""Runs a job of trials that are no networks. Each is fitted at once, which counts as its only epoch."""

import importlib
import time
import traceback
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch

from ans_tune.catalog.families import is_network
from ans_tune.classical.problem import Clock, Fit, Problem
from ans_tune.classical.selection import seen_by
from ans_tune.jobs import (
    Checkpoint,
    Emit,
    EpochResult,
    Job,
    JobTrial,
    JobUpdate,
    Metrics,
    Trainer,
    divergence,
)
from ans_tune.models.classical import ClassicalModel
from ans_tune.scoring import classification, regression
from ans_tune.scoring.measures import scores_of
from ans_tune.sources.dataset import Dataset
from ans_tune.training import snapshot
from ans_tune.training.failures import describe_failure, is_out_of_memory

# The training rows that are scored again, to show how far a model overfits.
_TRAINING_SAMPLE = 500
_LEAST_NOISE = 1e-6


class FamilyTrainer:
    """Hands a job of networks on to their trainer."""

    def __init__(self, dataset: Dataset, networks: Trainer) -> None:
        self._dataset, self._networks = dataset, networks

    def train(self, job: Job, emit: Emit, on_step: Callable[[], None]) -> None:
        if is_network(job.members[0].settings):
            self._networks.train(job, emit, on_step)
            return
        for report in run_job(job, self._problem, on_step):
            emit(report)

    def observe(self, report: JobUpdate) -> None:
        """Every family's steps already show that it is alive."""

    @cached_property
    def _problem(self) -> Problem:
        return Problem(self._dataset)


def run_job(job: Job, problem: Problem, on_step: Callable[[], None] = lambda: None) -> Iterator[JobUpdate]:
    clock = Clock(job.seconds, on_step)
    for member in job.members:
        try:
            report = _train(member, problem, clock)
        except Exception as error:
            yield JobUpdate(
                finished=True,
                error=describe_failure(error),
                lacked_memory=is_out_of_memory(error),
                traceback=traceback.format_exc(),
            )
            return
        report.finished = member is job.members[-1]
        yield report


def _train(member: JobTrial, problem: Problem, clock: Clock) -> JobUpdate:
    # Each family's library takes a second to import, and most studies need none.
    family = importlib.import_module(f"ans_tune.classical.{member.settings['method']}")
    started, number = time.perf_counter(), member.number
    own, features = seen_by(member.settings["method"], problem)
    fit = family.fit(own, member.settings, clock)
    if features:
        fit = fit._replace(models=[model | {"features": np.array(features)} for model in fit.models])
    if not np.isfinite(fit.held_out).all():
        return JobUpdate(diverged={number: divergence("a prediction is not finite", 1)})
    noise = 1.0
    if not problem.classes:
        noise = max(problem.loss(fit.held_out) ** 0.5, _LEAST_NOISE)
        fit = fit._replace(models=[model | {"log_noise": np.log([noise])} for model in fit.models])
    held_out = _in_units(problem, torch.from_numpy(fit.held_out), noise)
    metrics = _scores(problem, held_out) | _training_scores(problem, fit, member.settings["method"], noise)
    checkpoint = _checkpoint(fit, held_out)
    metrics["seconds"] = time.perf_counter() - started
    return JobUpdate([EpochResult(number, 1, metrics)], {number: checkpoint}, completed={number: metrics})


def _in_units(problem: Problem, predicted: torch.Tensor, noise: float) -> torch.Tensor:
    """Probabilities, or the means and the standard deviations in the target's units."""
    if problem.classes:
        return predicted
    mean, std = problem.dataset.target_mean, problem.dataset.target_std
    return torch.cat([predicted * std + mean, torch.full_like(predicted, noise * std)], 1)


def _scores(problem: Problem, held_out: torch.Tensor) -> Metrics:
    labels = torch.tensor(problem.dataset.validation.labels)
    weights = torch.tensor(problem.validation.weights) if problem.dataset.weights else None
    if problem.classes:
        scores = classification.summarise_rows(classification.row_scores(held_out, labels), weights)
    else:
        rows = regression.row_scores(held_out[None, :, 0], held_out[:1, 1:], labels)
        scores = regression.summarise_rows(rows, weights) | {"noise": held_out[0, 1]}
    predicted, dataset = (held_out if problem.classes else held_out[:, 0]).numpy(), problem.dataset
    asked = scores_of(
        dataset.asked, predicted, labels.numpy(), dataset.weights.get("validation"), dataset.positive
    )
    return {name: float(score) for name, score in scores.items()} | asked


def _training_scores(problem: Problem, fit: Fit, method: str, noise: float) -> Metrics:
    seen = problem.folds[0].seen
    rows = seen[:: max(1, len(seen) // _TRAINING_SAMPLE)]
    inputs, targets = (torch.from_numpy(array[rows]) for array in problem.train[:2])
    outputs = ClassicalModel(method, fit.models[0], problem.classes)(inputs)[None]
    if problem.classes:
        loss, accuracy = classification.training_fit(outputs.clamp(min=1e-12).log(), targets)
        return {"train_loss": float(loss), "train_accuracy": float(accuracy)}
    loss, error = regression.training_fit(outputs, torch.tensor(noise).log(), targets)
    return {"train_loss": float(loss), "train_rmse": float(error.sqrt()) * problem.dataset.target_std}


def _checkpoint(fit: Fit, held_out: torch.Tensor) -> Checkpoint:
    weights = [{name: torch.from_numpy(array) for name, array in model.items()} for model in fit.models]
    return snapshot.write(snapshot.State(weights, [{}] * len(weights), [{}] * len(weights), held_out), 1)
