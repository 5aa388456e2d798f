"""How settings, metrics and numbers are spelled for a reader."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ans_tune.jobs import Params, Value
from ans_tune.search.ranking import SCORE_WORDS

METHOD_LABELS = {"none": "No regulariser", "dropout": "Dropout", "ans": "ANS", "depth": "Depth process"}

_SETTING_LABELS = {
    "ans.alpha": "ANS α",
    "ans.beta": "ANS β",
    "depth.alpha": "depth α",
    "depth.beta": "depth β",
    "depth.truncation": "truncation K",
    "depth.structure_lr": "structure learning rate",
    "width": "width M",
    "lr": "learning rate",
}


class MetricLabel(NamedTuple):
    """`better` is None for a metric that describes a trial and does not score it.

    `decimals` is None for one in the target's units, which is shown to so many significant digits instead.
    """

    title: str
    better: Literal["higher", "lower"] | None = None
    decimals: int | None = 3


METRIC_LABELS = {
    "accuracy": MetricLabel("Accuracy", "higher"),
    "ece": MetricLabel("ECE", "lower"),
    "nll": MetricLabel("NLL", "lower"),
    "brier": MetricLabel("Brier score", "lower"),
    "confidence": MetricLabel("Mean confidence"),
    "rmse": MetricLabel("RMSE", "lower", None),
    "calibration_error": MetricLabel("Calibration error", "lower"),
    "log_likelihood": MetricLabel("Log-likelihood", "higher"),
    "noise": MetricLabel("Learned noise", None, None),
    "train_rmse": MetricLabel("Training RMSE", "lower", None),
    "train_loss": MetricLabel("Training loss", "lower"),
    "train_accuracy": MetricLabel("Training accuracy", "higher"),
    "seconds": MetricLabel("Seconds per epoch", "lower"),
    "forgetting": MetricLabel("Forgetting", "lower"),
    "gates_open": MetricLabel("Share of open gates"),
    "depth": MetricLabel("Inferred depth", decimals=2),
    "depth_likely": MetricLabel("Layers at least half active", decimals=1),
    "depth_nonempty": MetricLabel("Expected non-empty layers", decimals=2),
}


def metric_title(name: str) -> str:
    return METRIC_LABELS[name].title


def metric_words(name: str) -> str:
    """The metric's title as it is written inside a sentence."""
    return SCORE_WORDS.get(name) or METRIC_LABELS[name].title


def spell_score(value: float, name: str, decimals: int = 4) -> str:
    in_own_units = METRIC_LABELS[name].decimals is None
    return spell_value(float(value), decimals + 1) if in_own_units else f"{value:.{decimals}f}"


def setting_label(name: str) -> str:
    return _SETTING_LABELS.get(name, name.replace("_", " ").replace(".", " "))


def spell_value(value: Value, digits: int = 3) -> str:
    if not isinstance(value, float):
        return str(value).lower()
    # The second format writes 1e+03 as 1000.
    return f"{float(f'{value:.{digits}g}'):.12g}"


def spell_apart(values: Sequence[Value], digits: int) -> list[str]:
    """The values, with as many more digits as it takes to tell them apart."""
    while len(set(words := [spell_value(value, digits) for value in values])) < len(values) and digits < 12:
        digits += 1
    return words


def spell_params(params: Params) -> list[str]:
    return [f"{setting_label(name)} = {spell_value(value)}" for name, value in params.items()]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)
