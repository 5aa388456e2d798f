"""Follow a study in TensorBoard: `pip install 'ans-tune[tensorboard]'`, run this, and `tensorboard --logdir runs`."""

from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier

import ans_tune

inputs, targets = load_digits(return_X_y=True)


def train(trial: ans_tune.RunningTrial) -> None:
    model = SGDClassifier(alpha=trial.params["alpha"], random_state=trial.seed)
    for _ in trial.epochs():
        model.partial_fit(inputs[:1400], targets[:1400], classes=range(10))
        trial.report(accuracy=model.score(inputs[1400:], targets[1400:]))


if __name__ == "__main__":
    study = {
        "name": "tracked",
        "function": train,
        "objectives": ["accuracy"],
        "epochs": 9,
        "trials": 8,
        "space": {"alpha": {"low": 1e-5, "high": 10.0, "log": True}},
        "log_to": ["tensorboard"],  # Or "mlflow", or "wandb", or several.
    }
    print(ans_tune.run(study).best)
