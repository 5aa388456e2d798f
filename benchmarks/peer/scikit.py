"""scikit-learn's models, tuned by random search on every core for a given time, then refitted on all rows."""

import os
import time
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import loguniform, randint, uniform
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold, ParameterSampler, StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

PEERS = {
    "boosting": {
        "learning_rate": loguniform(0.02, 0.3),
        "max_iter": randint(50, 600),
        "max_leaf_nodes": randint(4, 64),
        "min_samples_leaf": randint(2, 40),
        "l2_regularization": loguniform(1e-4, 10),
        "max_features": uniform(0.3, 0.7),
    },
    "mlp": {
        "hidden_layer_sizes": [(width,) * layers for width in (32, 64, 128) for layers in (1, 2, 3)],
        "alpha": loguniform(1e-5, 10),
        "learning_rate_init": loguniform(3e-4, 2e-2),
        "batch_size": [32, 64, 200],
        "max_iter": [100, 200, 400],
    },
}
FOLDS = 3


def build(peer: str, classes: bool, settings: dict):
    if peer == "boosting":
        kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
        return kind(random_state=0, **settings)
    network = make_pipeline(
        StandardScaler(), (MLPClassifier if classes else MLPRegressor)(random_state=0, **settings)
    )
    return network if classes else TransformedTargetRegressor(network, transformer=StandardScaler())


def search(peer: str, inputs, targets, classes: bool, deadline: float, seed: int) -> list[tuple[float, dict]]:
    """A setting that has begun by the deadline may finish."""
    warnings.simplefilter("ignore")
    folds = (StratifiedKFold if classes else KFold)(FOLDS, shuffle=True, random_state=0)
    scoring, tried = "neg_log_loss" if classes else "neg_mean_squared_error", []
    for settings in ParameterSampler(PEERS[peer], 100_000, random_state=seed):
        if time.time() > deadline:
            break
        scores = cross_val_score(build(peer, classes, settings), inputs, targets, cv=folds, scoring=scoring)
        tried.append((np.nan_to_num(scores.mean(), nan=-np.inf), settings))
    return tried


def tune_and_predict(
    peer: str, train: pd.DataFrame, test: pd.DataFrame, classes: bool, seconds: float
) -> np.ndarray:
    inputs, targets, cores = train.iloc[:, :-1].to_numpy(), train.iloc[:, -1].to_numpy(), os.cpu_count()
    deadline = time.time() + seconds
    searches = Parallel(cores)(
        delayed(search)(peer, inputs, targets, classes, deadline, seed) for seed in range(cores)
    )
    _, settings = max((entry for tried in searches for entry in tried), key=lambda entry: entry[0])
    with warnings.catch_warnings(action="ignore"):
        model = build(peer, classes, settings).fit(inputs, targets)
    return (model.predict_proba if classes else model.predict)(test.iloc[:, :-1].to_numpy())
