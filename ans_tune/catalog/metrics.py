"""What a trial records each epoch. `ans_tune.scoring` computes the scores."""

from typing import Literal, NamedTuple, get_args

from ans_tune.catalog.tasks import Task


class Metric(NamedTuple):
    """`better` is None for a metric that describes a trial and does not score it.

    `decimals` is None for one in the target's units, which is shown to so many significant digits instead.
    `scores` is the task for which it can be an objective. One that is `on_request` is recorded only by a study
    that names it in `objectives` or `select`.
    """

    title: str
    better: Literal["higher", "lower"] | None = None
    decimals: int | None = 3
    scores: Task | None = None
    in_a_sentence: str | None = None
    on_request: bool = False

    @property
    def words(self) -> str:
        return self.in_a_sentence or self.title


METRICS = {
    "accuracy": Metric("Accuracy", "higher", 3, "classification", "accuracy"),
    "ece": Metric("ECE", "lower", 3, "classification"),
    "nll": Metric("NLL", "lower", 3, "classification"),
    "brier": Metric("Brier score", "lower", 3, "classification"),
    "auc": Metric("AUC", "higher", 3, "classification", on_request=True),
    "average_precision": Metric(
        "Average precision", "higher", 3, "classification", "average precision", True
    ),
    "f1": Metric("F1", "higher", 3, "classification", on_request=True),
    "balanced_accuracy": Metric(
        "Balanced accuracy", "higher", 3, "classification", "balanced accuracy", True
    ),
    "confidence": Metric("Mean confidence"),
    "rmse": Metric("RMSE", "lower", None, "regression"),
    "calibration_error": Metric("Calibration error", "lower", 3, "regression", "calibration error"),
    "log_likelihood": Metric("Log-likelihood", "higher", 3, "regression", "log-likelihood"),
    "mae": Metric("MAE", "lower", None, "regression", on_request=True),
    "r2": Metric("R²", "higher", 3, "regression", on_request=True),
    "noise": Metric("Learned noise", None, None),
    "train_rmse": Metric("Training RMSE", "lower", None),
    "train_loss": Metric("Training loss", "lower"),
    "train_accuracy": Metric("Training accuracy", "higher"),
    "seconds": Metric("Seconds per epoch", "lower"),
    "kept_epoch": Metric("Kept epoch", decimals=0),
    "forgetting": Metric("Forgetting", "lower"),
    "gates_open": Metric("Share of open gates"),
    "depth": Metric("Inferred depth", decimals=2),
    "depth_likely": Metric("Layers at least half active", decimals=1),
    "depth_nonempty": Metric("Expected non-empty layers", decimals=2),
}
ALL_SCORES: dict[Task, tuple[str, ...]] = {
    task: tuple(name for name, metric in METRICS.items() if metric.scores == task) for task in get_args(Task)
}
SCORES = {
    task: tuple(name for name in names if not METRICS[name].on_request) for task, names in ALL_SCORES.items()
}
"""Those that every study records. The first two of each are its headline, and its default objectives."""
MAXIMISED = tuple(name for name, metric in METRICS.items() if metric.scores and metric.better == "higher")
MINIMISED = tuple(name for name, metric in METRICS.items() if metric.scores and metric.better == "lower")


def metric_named(name: str) -> Metric:
    """One that a user's function reports goes by its name, and has no better end."""
    return METRICS.get(name) or Metric(name, decimals=None)
