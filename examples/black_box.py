"""Tune a scikit-learn model. The function never asks for epochs: it is called once, and returns its score."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import ans_tune

inputs, targets = load_breast_cancer(return_X_y=True)


def objective(trial: ans_tune.RunningTrial) -> float:
    model = make_pipeline(StandardScaler(), SVC(**trial.params))
    return cross_val_score(model, inputs, targets, scoring="f1", cv=3).mean()


if __name__ == "__main__":
    space = {
        "C": {"low": 0.01, "high": 100, "log": True},
        "kernel": ["linear", "rbf", "poly"],
        "degree": {"low": 2, "high": 4, "when": {"kernel": "poly"}},
        "class_weight": [None, "balanced"],
    }
    study = {"name": "svm", "function": objective, "objectives": {"f1": "maximize"}, "trials": 20}
    print(ans_tune.run(study | {"space": space}).best)
