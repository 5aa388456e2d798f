"""Find the most accurate random forest that answers within a time and fits in a size."""

import time

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import ans_tune

inputs, held_inputs, targets, held_targets = train_test_split(*load_digits(return_X_y=True), random_state=0)


def objective(trial: ans_tune.RunningTrial) -> dict[str, float]:
    forest = RandomForestClassifier(**trial.params, random_state=trial.seed).fit(inputs, targets)
    started = time.process_time()
    forest.predict(held_inputs[:1])
    return {
        "latency_ms": 1000 * (time.process_time() - started),
        "nodes": sum(tree.tree_.node_count for tree in forest.estimators_),
        "accuracy": forest.score(held_inputs, held_targets),
    }


if __name__ == "__main__":
    study = {
        "name": "small-forest",
        "function": objective,
        "objectives": {"accuracy": "maximize"},
        "constraints": {"latency_ms": {"max": 50}, "nodes": {"max": 3000}},
        "trials": 20,
        "space": {"n_estimators": {"low": 2, "high": 50, "log": True}, "max_depth": {"low": 2, "high": 12}},
    }
    print(ans_tune.run(study).best)
