"""Fits plain scikit-learn models on train.csv, and prints each one's NLL or RMSE on test.csv, as JSON.

    python shapes_peers.py classification|regression

The linear ones choose their penalty by cross-validation, and the others have nearly all their defaults.
"""

import json
import sys
import warnings

import numpy as np
import pandas as pd
from sklearn import dummy, ensemble, linear_model, naive_bayes, neighbors, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

# With more, these would take many minutes, or more memory than there is.
MOST_CLASSES_FOR_TREES, MOST_CLASSES_FOR_A_SEARCH, MOST_ROWS_FOR_AN_SVM = 100, 10, 5000


def classifiers(rows: int, columns: int, classes: int) -> dict:
    searched = {"cv": 3, "scoring": "neg_log_loss"}
    models = {
        "constant": dummy.DummyClassifier(),
        "logistic": linear_model.LogisticRegression(),
        "LDA": LinearDiscriminantAnalysis(),
        "shrunk LDA": LinearDiscriminantAnalysis("lsqr", "auto"),
        "QDA": QuadraticDiscriminantAnalysis(reg_param=0.01),
        "naive Bayes": naive_bayes.GaussianNB(),
        "neighbours": neighbors.KNeighborsClassifier(min(50, rows // 4)),
    }
    if classes <= MOST_CLASSES_FOR_TREES:
        models["forest"] = ensemble.RandomForestClassifier(min_samples_leaf=2, random_state=0)
        models["extra trees"] = ensemble.ExtraTreesClassifier(random_state=0)
    if classes <= MOST_CLASSES_FOR_A_SEARCH:
        models["boosting"] = ensemble.HistGradientBoostingClassifier(early_stopping=True, random_state=0)
        models["logistic, searched"] = linear_model.LogisticRegressionCV(
            Cs=np.logspace(-4, 1, 11), **searched
        )
        if classes == 2 and columns > rows / 10:
            models["logistic, L1"] = linear_model.LogisticRegressionCV(
                Cs=np.logspace(-2, 1, 10), l1_ratios=[1], solver="liblinear", random_state=0, **searched
            )
        if rows <= MOST_ROWS_FOR_AN_SVM and columns < rows / 10:
            models["SVM"] = CalibratedClassifierCV(svm.SVC(), cv=3, ensemble=False)
    return models


def regressors(rows: int) -> dict:
    return {
        "constant": dummy.DummyRegressor(),
        "least squares": linear_model.LinearRegression(),
        "ridge": linear_model.RidgeCV(np.logspace(-4, 4, 17)),
        "lasso": linear_model.LassoCV(),
        "Huber": linear_model.HuberRegressor(),
        "neighbours": neighbors.KNeighborsRegressor(min(10, rows // 4)),
        "forest": ensemble.RandomForestRegressor(max_features=0.33, random_state=0),
        "extra trees": ensemble.ExtraTreesRegressor(random_state=0),
        "boosting": ensemble.HistGradientBoostingRegressor(random_state=0),
        "SVM": TransformedTargetRegressor(svm.SVR(), transformer=StandardScaler()),
    }


def losses(train: pd.DataFrame, test: pd.DataFrame, classes: bool) -> dict[str, float]:
    """Categories are flags to a logistic regression, and their target's mean to all else."""
    target, truth = train.iloc[:, -1].to_numpy(), test.iloc[:, -1].to_numpy()
    words = list(train.iloc[:, :-1].select_dtypes(exclude="number"))

    def encoded(encoder) -> tuple:
        numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
        steps = make_column_transformer((encoder, words), remainder=numbers)
        return steps.fit_transform(train.iloc[:, :-1], target), steps.transform(test.iloc[:, :-1])

    means = encoded(make_pipeline(TargetEncoder(), StandardScaler()))
    flags = encoded(OneHotEncoder(handle_unknown="ignore")) if words else means
    models = classifiers(*means[0].shape, len(set(target))) if classes else regressors(len(train))
    found = {}
    for name, model in models.items():
        seen, unseen = flags if name.startswith("logistic") else means
        try:
            model.fit(seen, target)
        except ValueError:  # QDA refuses a class with fewer rows than columns.
            continue
        if classes:
            right = model.predict_proba(unseen)[np.arange(len(truth)), model.classes_.searchsorted(truth)]
            found[name] = float(-np.log(right.clip(1e-12)).mean())
        else:
            found[name] = float(np.sqrt(np.mean((model.predict(unseen) - truth) ** 2)))
    return {name: loss for name, loss in found.items() if np.isfinite(loss)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        json.dumps(losses(pd.read_csv("train.csv"), pd.read_csv("test.csv"), sys.argv[1] == "classification"))
    )
