"""Made-up tables of unusual shapes, for `shapes.py`. Each function gives the inputs and the target of so many rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

TEST_ROWS = 10_000


class Shape(NamedTuple):
    make: Callable
    rows: int
    classes: bool


SHAPES: dict[str, Shape] = {}


def shape(rows: int, *, classes: bool = True) -> Callable:
    def listed(make: Callable) -> Callable:
        SHAPES[make.__name__] = Shape(make, rows, classes)
        return make

    return listed


def tables(name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training and the test rows, with the target last."""
    make, rows, classes = SHAPES[name]
    inputs, target = make(np.random.default_rng([seed, *name.encode()]), rows + TEST_ROWS)
    table = pd.DataFrame(inputs).add_prefix("x").round(5)
    table = table.assign(y=[f"c{one}" for one in target] if classes else target)
    train, test = table[:rows], table[rows:]
    return train, test[test["y"].isin(train["y"]) | (not classes)].reset_index(drop=True)


def drawn(random, logits):
    """Classes, from their logits or from the log odds of the second."""
    logits = np.c_[np.zeros(len(logits)), logits] if logits.ndim == 1 else logits
    return (logits + random.gumbel(size=logits.shape)).argmax(1)


def correlated(random, rows, columns, factors, own=0.3):
    shared = random.normal(size=(rows, factors)) @ random.normal(size=(factors, columns)) / factors**0.5
    return shared + own * random.normal(size=(rows, columns))


def friedman(x):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


@shape(20_000)
def many_classes(random, rows):
    labels = random.integers(500, size=rows)
    return 1.15 * random.normal(size=(500, 20))[labels] + random.normal(size=(rows, 20)), labels


@shape(6000)
def many_curved_classes(random, rows):
    """Each of 60 classes is three clusters."""
    cluster = random.integers(180, size=rows)
    return 1.6 * random.normal(size=(180, 8))[cluster] + random.normal(size=(rows, 8)), cluster % 60


@shape(3000)
def unlike_covariances(random, rows):
    labels, mixing = random.integers(6, size=rows), np.eye(12) + 0.13 * random.normal(size=(6, 12, 12))
    return np.einsum("ri,rij->rj", random.normal(size=(rows, 12)), mixing[labels]), labels


@shape(80)
def few_rows(random, rows):
    x = random.normal(size=(rows, 8))
    return x, drawn(random, x @ random.normal(0, 0.7, 8))


@shape(300)
def wide(random, rows):
    """Ten of 1,000 columns matter."""
    x = random.normal(size=(rows, 1000))
    return x, drawn(random, x[:, :10].sum(1))


@shape(400)
def wide_and_faint(random, rows):
    """All of 800 columns matter a little."""
    labels = random.integers(3, size=rows)
    return 0.09 * random.normal(size=(3, 800))[labels] + random.normal(size=(rows, 800)), labels


@shape(3000)
def sparse_counts(random, rows):
    labels = random.integers(4, size=rows)
    rates = random.gamma(0.5, 0.06, 400) * np.exp(random.normal(0, 0.55, (4, 400)))
    return random.poisson(rates[labels]), labels


@shape(20_000)
def rare_positives(random, rows):
    x = random.normal(size=(rows, 15))
    return x, drawn(random, -6 + x[:, :4].sum(1) * 0.8 + 0.5 * x[:, 4] * x[:, 5])


@shape(4000)
def rare_classes(random, rows):
    shares = 1 / np.arange(1, 31) ** 1.7
    labels = random.choice(30, rows, p=shares / shares.sum())
    return 0.8 * random.normal(size=(30, 12))[labels] + random.normal(size=(rows, 12)), labels


@shape(15_000)
def many_categories(random, rows):
    x, logits = pd.DataFrame(random.normal(size=(rows, 3))), 0
    for count in (2000, 300, 40):
        codes = random.integers(count, size=rows)
        x[len(x.columns)], logits = [f"k{one}" for one in codes], logits + random.normal(size=count)[codes]
    return x, drawn(random, logits + x[0].to_numpy())


@shape(4000)
def pure_interactions(random, rows):
    x = random.normal(size=(rows, 12))
    return x, drawn(random, 2.5 * np.sign(x[:, :3].prod(1)))


@shape(3000)
def heavy_tails(random, rows):
    x = random.standard_t(1.2, (rows, 10))
    return x, drawn(random, np.arcsinh(x) @ random.normal(0, 0.6, 10))


@shape(1000)
def no_signal(random, rows):
    return random.normal(size=(rows, 30)), random.choice(3, rows, p=[0.6, 0.3, 0.1])


@shape(3000)
def spirals(random, rows):
    labels, turn = random.integers(3, size=rows), random.uniform(0.5, 13, rows)
    angle = turn + labels * 2 * np.pi / 3
    return np.c_[turn * np.cos(angle), turn * np.sin(angle)] + random.normal(0, 0.55, (rows, 2)), labels


@shape(4000)
def gaps_and_rules(random, rows):
    x = random.normal(size=(rows, 14))
    is_gap = random.random(x.shape) < 0.25
    logits = 2.5 * (x[:, 0] > 0.4) * (x[:, 1] < 0) - 2 * (x[:, 2] > 1) + 1.5 * is_gap[:, 3] - 0.5
    return np.where(is_gap, np.nan, x), drawn(random, logits)


@shape(2000, classes=False)
def nearly_exact_line(random, rows):
    x = correlated(random, rows, 30, 4, own=0.05)
    return x, x @ random.normal(size=30) + random.normal(0, 0.02, rows)


@shape(60, classes=False)
def few_rows_of_amounts(random, rows):
    x = correlated(random, rows, 10, 5)
    return x, x @ random.normal(0, 0.4, 10) + random.normal(size=rows)


@shape(250, classes=False)
def wide_amounts(random, rows):
    x = random.normal(size=(rows, 800))
    return x, x[:, :8] @ random.uniform(0.5, 2, 8) + random.normal(size=rows)


@shape(1500, classes=False)
def smooth_surface(random, rows):
    x = random.random((rows, 10))
    return x, friedman(x) + random.normal(0, 0.5, rows)


@shape(3000, classes=False)
def products_and_ratios(random, rows):
    x = np.exp(random.normal(0, 0.4, (rows, 8)))
    return x, x[:, 0] * x[:, 1] - 2 * x[:, 2] / x[:, 3] + 2 * (x[:, 4] > x[:, 5]) + random.normal(
        0, 0.4, rows
    )


@shape(2000, classes=False)
def heavy_tailed_noise(random, rows):
    x = random.normal(size=(rows, 20))
    return x, x @ random.normal(size=20) + random.standard_t(2.2, rows)


@shape(500, classes=False)
def no_signal_in_amounts(random, rows):
    return random.normal(size=(rows, 40)), random.normal(size=rows)
