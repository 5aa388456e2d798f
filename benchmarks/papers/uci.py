"""UCI regression on the standard splits, with a set's splits as the members of one stack.

Gal's protocol: in each split, the candidates train on four fifths of its training rows. The last fifth chooses one,
and fits its predictive variance. That one then trains on all the training rows, and is scored on the test rows.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize, stats

from ans_tune.jobs import Job, JobTrial
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.sources.regression_sets import read_uci
from ans_tune.spec.reader import read_study
from ans_tune.training.device import DeviceData, flushing_denormals
from ans_tune.training.folds import Folds
from ans_tune.training.learner import Learner

SPLITS = dict.fromkeys(("boston", "concrete", "energy", "kin8nm", "naval", "power"), 20)
SPLITS |= {"protein": 5, "wine-red": 20, "yacht": 20}
MOST_ROWS_IN_ONE_BATCH = 1500
# Each candidate has its steps, and what it changes in the preset `depth-uci`.
OF_SMALL_SETS = [(150, {"weight_decay": 1}), (800, {"weight_decay": 0.3})]
OF_LARGE_SETS = [(2500, {"batch_size": 256, "lr": 0.01, "weight_decay": decay}) for decay in (0.01, 0.1)]

Parts = list[tuple[Split, Split]]
"""For each split, the rows to train on and those to predict."""


class Predicted(NamedTuple):
    """In the target's units. `spread` is the variance among the draws, without the learned noise."""

    mean: np.ndarray
    spread: np.ndarray
    truth: np.ndarray

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self.mean - self.truth) ** 2)))

    def log_likelihood(self, variance: np.ndarray) -> float:
        """`variance` holds the logs of a constant, and of a multiple of the spread."""
        noise, multiple = np.exp(variance)
        return float(stats.norm.logpdf(self.truth, self.mean, np.sqrt(noise + multiple * self.spread)).mean())

    def fitted_variance(self) -> np.ndarray:
        start = np.log([self.rmse**2 / 2, self.rmse**2 / 2 / self.spread.mean()])
        return optimize.minimize(lambda own: -self.log_likelihood(own), start, method="Nelder-Mead").x


class SeparateFolds(Folds):
    """Each fold has a run of rows to itself: first `rows` to train on, and then those that it holds out."""

    def __init__(self, count: int, rows: int, held_out: int) -> None:
        runs = torch.arange(count * (rows + held_out)).view(count, -1)
        self.count, self.rows = count, rows
        self.training, self.held_out = list(runs[:, :rows]), runs[:, rows:]


def standardised(train: Split, held_out: Split) -> Split:
    """Both in one, by the training rows' statistics."""

    def joined(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        own = own.astype(np.float64)
        return (np.concatenate([own, other]) - own.mean(0)) / np.where(np.ptp(own, 0), own.std(0), 1)

    inputs, labels = map(joined, train, held_out)
    return Split(inputs.astype(np.float32), labels)


def predict(settings: dict, steps: int, parts: Parts) -> list[Predicted]:
    """Trains one network for each of the parts, all in one stack."""
    rows = Split(*map(np.concatenate, zip(*(standardised(*part) for part in parts), strict=True)))
    features = rows.inputs.shape[1]
    dataset = Dataset(rows, rows, rows, 0, np.zeros(features), np.ones(features))
    data = DeviceData(dataset, torch.device("cpu"))
    data.folds = SeparateFolds(len(parts), *(split.rows for split in parts[0]))
    data.fold_count, data.rows = data.folds.count, data.folds.rows
    member = JobTrial(0, settings | {"passes": 1})
    epochs = round(steps / max(1, data.rows // settings["batch_size"]))
    learner = Learner([member], Job((member,), epochs, epochs, "mlp", stack=True), data)
    with flushing_denormals():
        for _ in range(epochs):
            list(learner.train_epoch())
    examined = learner.examine()
    means, deviations = examined.predictions[:, 0].numpy()
    return [
        Predicted(
            mean * train.labels.std() + train.labels.mean(),
            (deviation**2 - record["noise"] ** 2).clip(1e-12) * train.labels.var(),
            held_out.labels,
        )
        for (train, held_out), mean, deviation, record in zip(
            parts, means, deviations, examined.records[0], strict=True
        )
    ]


def without_a_fifth(train: Split, seed: int) -> tuple[Split, Split]:
    fifth, rest = np.split(np.random.RandomState(seed).permutation(train.rows), [train.rows // 5])
    return train.take(rest), train.take(fifth)


def scores(candidates: list[tuple[int, dict]], parts: Parts) -> list[dict]:
    inner = [without_a_fifth(train, seed) for seed, (train, _) in enumerate(parts)]
    validated = [predict(settings, steps, inner) for steps, settings in candidates]
    chosen = np.argmin([[one.rmse for one in own] for own in validated], axis=0)
    found = {}
    for choice in np.unique(chosen):
        (steps, settings), splits = candidates[choice], np.flatnonzero(chosen == choice)
        for split, tested in zip(splits, predict(settings, steps, [parts[i] for i in splits]), strict=True):
            likelihood = tested.log_likelihood(validated[choice][split].fitted_variance())
            found[split] = {"rmse": tested.rmse, "log_likelihood": likelihood, "steps": steps}
    return [found[split] for split in sorted(found)]


def settings_of(method: str, changes: dict) -> dict:
    space = read_study("depth-uci", changes | {"method": method}).search_space
    return space.settings(next(space.points()))


def run(name: str) -> dict:
    sources = (read_uci(f"uci-{name}", split).splits for split in range(SPLITS[name]))
    parts = [(source["train"], source["test"]) for source in sources]
    plans = OF_SMALL_SETS if parts[0][0].rows <= MOST_ROWS_IN_ONE_BATCH else OF_LARGE_SETS
    return {"candidates": len(plans)} | {
        method: scores([(steps, settings_of(method, changes)) for steps, changes in plans], parts)
        for method in ("depth", "dropout")
    }
