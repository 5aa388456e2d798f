"""Whether a small table holds more than a linear model finds. If not, long training only learns its noise."""

import warnings

from ans_tune.sources.dataset import Dataset

# More rows seldom overfit within `auto`'s time, and these limits keep the probe short.
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS, _MOST_CLASSES = 10, 4000, 200_000, 20


def is_nearly_linear(dataset: Dataset) -> bool:
    """Whether a linear model predicts the training rows as well as a forest does, over five folds."""
    inputs, labels = dataset.train
    if inputs.ndim != 2 or inputs.size > _MOST_CELLS or dataset.classes > _MOST_CLASSES:
        return False
    if not _FEWEST_ROWS <= len(labels) <= _MOST_ROWS:
        return False

    from sklearn import ensemble, linear_model
    from sklearn.model_selection import KFold, cross_val_score

    if dataset.classes:
        linear, forest, scoring = linear_model.LogisticRegression(), ensemble.ExtraTreesClassifier, "accuracy"
    else:
        linear, forest, scoring = (
            linear_model.RidgeCV(),
            ensemble.ExtraTreesRegressor,
            "neg_mean_squared_error",
        )
    inputs, folds = (inputs - dataset.mean) / dataset.std, KFold(5, shuffle=True, random_state=0)
    # A fold that is left with one class scores NaN, with a warning, and the answer is then no.
    with warnings.catch_warnings(action="ignore"):
        of_linear, of_forest = (
            cross_val_score(model, inputs, labels, cv=folds, scoring=scoring).mean()
            for model in (linear, forest(30, max_features="sqrt", random_state=0))
        )
    return bool(of_linear >= of_forest)
